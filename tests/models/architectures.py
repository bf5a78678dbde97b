"""Exports a tiny model of each family in transformers under every scheme and cast, and uses it: generate() or a forward
pass. Its weights must be the original's within the scheme's error, and its outputs those of the original's own code
on the same weights. The lists in core/family/checked_families.h come from this.

Usage: architectures.py FOLDER [FAMILY...]. FOLDER keeps the models and the verdicts, so that a second run repeats
only what was wrong, or else the named families."""

import collections
import functools
import gc
import json
import logging
import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DEACTIVATE_ASYNC_LOAD": "1"}

import tiny_models
import torch
import transformers
from compressed_tensors.quantization import disable_quantization
from sweep import MIX, RefusalError, apart, brief, export

LISTS = Path(__file__).parents[2] / "core/family/checked_families.h"
FINE = {None, "refused"}
# The flags, and the most relative error that any tensor may have.
PLANS = {
    "int8": (["--quantize", "int8"], 0.02),
    "fp8": (["--quantize", "fp8"], 0.04),
    "fp8:tensor": (["--quantize", "fp8:tensor"], 0.04),
    "fp8:block128": (["--quantize", "fp8:block128"], 0.04),
    "int4": (["--quantize", "int4", "--cast", "bf16"], 0.2),
    "int4:asym, in part": (["--quantize", "int4:asym", "--keep", "*.1.*"], 0.2),
    "nvfp4": (["--quantize", "nvfp4"], 0.2),
    "mxfp4": (["--quantize", "mxfp4"], 0.2),
    "a mix": (MIX, 0.2),
    "to f16": (["--cast", "f16"], 0.01),
    "to bf16": (["--cast", "bf16"], 0.01),
    "to fp8": (["--cast", "fp8"], 0.6),
}


class Subject:
    def __init__(self, folder):
        self.folder = folder
        self.inputs = torch.load(folder / "inputs.pt")
        self.kind = getattr(transformers, tiny_models.classes()[folder.name])
        self.plain = functools.cache(lambda dtype: self.kind.from_pretrained(folder, dtype=dtype))
        _, report = self.kind.from_pretrained(folder, output_loading_info=True)
        if any(report.values()):
            raise ValueError("transformers does not load its own save")
        self.weights = {name: weight.clone() for name, weight in self.plain(torch.float32).state_dict().items()}

    def run(self, model):
        """The outputs, or else what went wrong."""
        try:
            return tiny_models.use(model, self.inputs).nan_to_num(0, 0, 0).double()
        except Exception as error:
            return brief(error)

    def fault_in_weights(self, model, most_error, held_in_f32):
        loaded = model.state_dict()
        for name, original in self.weights.items():
            if name not in loaded:
                return f"{name} is still packed"
            must_be_exact = model.dtype == torch.bfloat16 and name in held_in_f32
            allowed = 0 if must_be_exact else most_error * original.float().norm() + 1e-4
            if (loaded[name].float() - original.float()).norm() > allowed:
                return f"{name} has other values"
        return None

    def fault_in(self, out, flags, most_error):
        try:
            export(self.folder, out, *flags)
        except RefusalError as refusal:
            return (
                "refused" if re.search("nothing can be quantized|matches no tensor", str(refusal)) else brief(refusal)
            )
        model, report = self.kind.from_pretrained(out, output_loading_info=True)
        if stray := [key for keys in report.values() for key in keys]:
            return f"not loaded: {stray[0]}"
        held_in_f32 = {name for name, weight in model.state_dict().items() if weight.dtype == torch.float32}
        outputs = self.run(model)
        if hasattr(model.config, "quantization_config") and not isinstance(outputs, str):
            # In a mix, fp8 layers round their inputs too, which the plain model cannot copy.
            model.apply(disable_quantization)
            outputs = self.run(model)
        if fault := self.fault_in_weights(model, most_error, held_in_f32):
            return fault
        loaded, plain = model.state_dict(), self.plain(model.dtype)
        plain.load_state_dict({name: loaded[name] for name in self.weights}, assign=True)
        expected = self.run(plain)
        if isinstance(outputs, str):
            # Some families do not run in 16 bits even when they are not converted.
            return None if outputs == expected and model.dtype != torch.float32 else outputs
        return None if (outputs - expected).norm() <= 1e-4 * expected.norm() else "other outputs"


def check(folder, known):
    """The fault under each plan: None, "refused", or what went wrong. Only plans not known to be right are run."""
    gc.disable()
    try:
        if not (folder / "inputs.pt").exists():
            torch.save(tiny_models.build(folder.name, folder)[1], folder / "inputs.pt")
        subject = Subject(folder)
    except Exception as error:
        return {"unbuilt": brief(error)}
    faults = {name: fault for name, fault in known.items() if fault in FINE}
    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in PLANS if name not in faults]:
            try:
                faults[name] = subject.fault_in(Path(scratch) / f"{len(faults)}", *PLANS[name])
            except Exception as error:
                faults[name] = brief(error)
    return faults


def verdict_on(faults):
    if "unbuilt" in faults:
        return "without a tiny model"
    if set(faults.values()) - FINE:
        return "wrong"
    return "right under casts, and refused under schemes" if faults["int8"] else "right"


def main():
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    logging.disable()
    root, named = Path(sys.argv[1]), sys.argv[2:]
    root.mkdir(exist_ok=True)
    check(root / "llama", {})  # Leaves the lazy imports done.
    verdicts = collections.defaultdict(set)
    for family in named or tiny_models.classes():
        kept = root / f"{family}.json"
        faults = json.loads(kept.read_text()) if kept.exists() and not named else {}
        if not faults or verdict_on(faults) == "wrong":
            faults = apart(check, root / family, faults) or {"unbuilt": "it crashed, or took too long"}
            kept.write_text(json.dumps(faults))
        verdicts[verdict_on(faults)].add(family)
        if verdict_on(faults) == "wrong":
            print(family, {name: fault for name, fault in faults.items() if fault}, flush=True)
    print(", ".join(f"{len(families)} {verdict}" for verdict, families in verdicts.items()))

    listed = set(re.search(r"checkedFamilies =([^;]*)", LISTS.read_text())[1].replace('"', " ").split())
    right = {family for verdict, families in verdicts.items() if verdict.startswith("right") for family in families}
    unproven = (listed & set(named) if named else listed) - right
    print("Listed as checked, but not right:", *sorted(unproven), "\nRight, but not listed:", *sorted(right - listed))
    return 1 if unproven or verdicts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
