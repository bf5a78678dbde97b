"""What `cmake --install` leaves, in a prefix with a space in its name."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from built import CLI
from handmade import normal, read, write


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my prefix")
    run("cmake", "--install", CLI.parents[1], "--prefix", folder)
    return folder


def test_the_desktop_files_are_valid(prefix):
    entry = prefix / "share/applications/ingot.desktop"
    assert run("desktop-file-validate", entry) == ""
    assert f'Exec="{prefix}/bin/ingot" %F' in entry.read_text()
    command = ["appstreamcli", "validate", "--no-net", *(prefix / "share/metainfo").iterdir()]
    report = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    # Ingot has no home page, which AppStream 1.0 began to warn of.
    faults = [line for line in report.splitlines() if line[:2] in ("E:", "W:") and "url-homepage-missing" not in line]
    assert "Validation" in report
    assert faults == []


@pytest.mark.parametrize(
    ("name", "is_ours"),
    [
        *((name, True) for name in ("a.safetensors", "a.onnx", "model.safetensors.index.json")),
        *((name, True) for name in ("a.safetensors.zst", "a.onnx.zst", "a.ingot")),
        *((name, True) for name in ("a.gguf", "a.pt", "a.pth", "a.ckpt", "pytorch_model.bin")),
        *((name, False) for name in ("config.json", "a.tar.zst", "a.zst")),
    ],
)
def test_only_models_open_in_ingot(prefix, tmp_path, name, is_ours):
    (tmp_path / name).write_text("{}")
    environment = os.environ | {"XDG_DATA_HOME": str(prefix / "share")}
    kind = run("gio", "info", "-a", "standard::content-type", tmp_path / name, env=environment).split()[-1]
    assert (f"{kind};" in (prefix / "share/applications/ingot.desktop").read_text()) == is_ours


def test_the_cli_needs_no_qt(prefix):
    assert "Qt" not in run("ldd", prefix / "bin/ingot-cli")
    assert "bf16" in run(prefix / "bin/ingot-cli", "dtypes", env={})


@pytest.mark.parametrize(
    ("words", "expected"), [("conv", "convert"), ("convert --qu", "--quantize"), ("convert --cast bf", "bf16")]
)
def test_the_shell_completes(prefix, words, expected):
    typed = f"COMP_WORDS=(x {words}); COMP_CWORD={len(words.split())}"
    script = f'source "$1"; {typed}; _ingot_cli "$2"; echo "${{COMPREPLY[@]}}"'
    completion = prefix / "share/bash-completion/completions/ingot-cli"
    assert run("bash", "-c", script, "bash", completion, prefix / "bin/ingot-cli").split() == [expected]


def test_the_documented_example_builds_against_the_library(prefix, tmp_path):
    page = (Path(__file__).parents[2] / "docs/library.md").read_text()
    for language, name in (("cmake", "CMakeLists.txt"), ("cpp", "halve.cpp")):
        (tmp_path / name).write_text(re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    run(tmp_path / "build/halve", write(tmp_path / "in.safetensors", {"w": normal(4)}), tmp_path / "out.safetensors")
    assert str(read(tmp_path / "out.safetensors")["w"].dtype) == "bfloat16"
