"""What the scripts that go through every family of models share."""

import gc
import json
import os
import resource
import signal
import subprocess
import traceback
from pathlib import Path

from built import CLI

# One scheme for the first layer, and another for the rest.
MIX = [{"quantize": "int4:g32:asym"}, {"quantize": "int8", "only": ["*.0.*"], "except": ["*.[1-9].*"]}]


class RefusalError(Exception):
    pass


def export(source, out, *flags):
    """Ingot's report, with what it told the user as "said". Flags that are dicts become a recipe's rules."""
    if rules := [flag for flag in flags if isinstance(flag, dict)]:
        recipe = Path(f"{out}.json")
        recipe.write_text(json.dumps({"ingot_recipe": 1, "rules": rules}))
        flags = ["--recipe", recipe, *(flag for flag in flags if not isinstance(flag, dict))]
    command = [CLI, "convert", source, *flags, "-o", out, "--force", "--json", "--threads", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 2:
        raise RefusalError(done.stderr.strip())
    done.check_returncode()
    return json.loads(done.stdout) | {"said": done.stderr}


def apart(work, *args, cpu_seconds=20):
    """Does the work in a child process, which has the imports for free and may crash. Returns its JSON, or None."""
    gc.freeze()
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
            with os.fdopen(writer, "w") as pipe:
                json.dump(work(*args), pipe)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        answer = pipe.read()
    os.waitpid(child, 0)
    return json.loads(answer) if answer else None


def brief(error):
    where = traceback.extract_tb(error.__traceback__)[-1]
    return " ".join(f"{type(error).__name__} in {Path(where.filename).name}:{where.lineno}: {error}".split())[:240]
