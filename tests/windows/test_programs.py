"""The Windows programs pass the C++ tests, write what the Linux ones write, and lose nothing when they are stopped."""

import json
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
import tiny_decoders
import tiny_image_models
import torch
from built import CLI
from onnx import helper, numpy_helper
from safetensors.numpy import save_file
from wine import BUILD

GGML = re.findall(r"^ +(i?q\d\w+|mxfp4_moe) ", subprocess.check_output([CLI, "convert", "-h"], text=True), re.M)
SCHEMES = ["int8", "int8:g32:asym", "fp8", "fp8:tensor", "fp8:block128", "int4", "int4:g32:asym", "nvfp4", "mxfp4"]
EXPORTS = [
    *(f"convert qwen2 -o m.gguf --quantize {scheme}" for scheme in GGML),
    *(f"convert qwen2 -o m --quantize {scheme} --fit {fit}" for scheme in SCHEMES for fit in ("minmax", "search")),
    *(f"convert qwen2 -o m --cast {dtype}" for dtype in ("f16", "bf16", "f64", "f8e4m3fn", "f8e5m2")),
    *(f"convert {family} -o m.gguf --cast f16" for family in ("llama", "mixtral", "qwen2")),
    *(f"convert flux -o m.safetensors --for comfyui --quantize {scheme}" for scheme in ("fp8", "mxfp8", "nvfp4")),
    "convert flux -o m.gguf --for comfyui-gguf --quantize q4_k",
    *(f"convert m.onnx -o m.onnx --quantize {scheme}" for scheme in ("int8", "int4", "int8 --compute")),
    "convert m.onnx -o m.onnx --cast f16 --compute",
    "convert qwen2 -o m.gguf --budget 800KB",
    "convert qwen2 -o m --shard-size 1MB --leave-out notes/old",
    "convert m.gguf -o m --for transformers",
    "convert m.pt -o m.safetensors --cast i32 --clamp",
    "convert m.pt -o m.safetensors --cast bf16 --keep *",
    "extract m.pt a\\b -o m.npy",
    "pack qwen2 -o m.ingot",
    "pack m.onnx -o m.onnx.zst",
    "unpack stream.safetensors.zst -o m.safetensors",
]


def files_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def normal(*shape):
    return np.random.default_rng(shape).normal(0, 0.02, shape).astype(np.float32)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "mes modèles 模型"
    tiny_decoders.save_model(folder / "qwen2", "qwen2", hidden_size=256, intermediate_size=512)
    for name in ("notes/old/a.txt", "notes/é/b.txt"):
        (folder / "qwen2" / name).parent.mkdir(parents=True)
        (folder / "qwen2" / name).write_text(name)
    for family in ("llama", "mixtral"):
        tiny_decoders.save_model(folder / family, family)
    tiny_image_models.denoiser("Flux").save_pretrained(folder / "flux")
    torch.save({"a\\b": torch.tensor(normal(8, 8)), "ids": torch.tensor([-(2**63), 5, 2**63 - 1])}, folder / "m.pt")
    subprocess.run([CLI, "convert", "qwen2", "-o", "m.gguf", "--quantize", "q4_k_m"], cwd=folder, check=True)
    subprocess.run(["zstd", "-q", "qwen2/model.safetensors", "-o", "stream.safetensors.zst"], cwd=folder, check=True)

    ends = [[helper.make_tensor_value_info(name, 1, [1, 512])] for name in "xy"]
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    graph = helper.make_graph(nodes, "g", *ends, [numpy_helper.from_array(normal(512, 512), "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="données.bin")
    return folder


@pytest.mark.parametrize("tests", ["core-tests", "ui-tests"])
def test_the_cpp_tests_pass(wine, tests):
    program = BUILD / f"bin/{tests}.exe"
    printed = wine.run(program, "--gtest_brief=1", cwd=Path(__file__).parents[1], variables={"RC_PARAMS": "seed=1"})
    assert "PASSED" in printed


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_is_the_linux_one(wine, cli, models, tmp_path, export):
    def arguments(system):
        words = export.split()
        (tmp_path / system).mkdir()
        words[words.index("-o") + 1] = f"{tmp_path / system}/{words[words.index('-o') + 1]}"
        return words

    subprocess.run([CLI, *arguments("linux")], cwd=models, check=True)
    wine.run(cli, *arguments("windows"), cwd=models)
    assert files_of(tmp_path / "windows") == files_of(tmp_path / "linux") != {}


def test_other_drives_and_network_paths_work(wine, cli, models, tmp_path):
    devices = wine.drive.parent / "dosdevices"
    (devices / "m:").symlink_to(models)
    (devices / "unc/nas").mkdir(parents=True)
    (devices / "unc/nas/share").symlink_to(tmp_path)
    deep = ["x" * 100] * 3
    wine.run(cli, "convert", r"M:\qwen2", "-o", "\\".join([r"\\nas\share", *deep]))
    assert files_of(tmp_path.joinpath(*deep)).keys() == files_of(models / "qwen2").keys()
    wine.run(cli, "diff", "\\".join([r"\\nas\share", *deep]), "m:qwen2")
    assert "never replaced" in wine.run(cli, "convert", r"M:\qwen2", "-o", r"m:\QWEN2", "--force", status=2)
    assert "模型" in wine.run(cli, "info", r"M:\模型.gguf", status=2)


def test_a_cache_without_links_opens(wine, cli, tmp_path):
    cached = tmp_path / "models--someone--tiny"
    (cached / "snapshots/abc").mkdir(parents=True)
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("abc")
    save_file({"w": normal(2, 2)}, cached / "snapshots/abc/model.safetensors")
    assert json.loads(wine.run(cli, "info", cached, "--json"))["tensors"][0]["name"] == "w"


def test_a_recipe_comes_through_a_pipe(wine, cli, models, tmp_path):
    recipe = json.dumps({"ingot_recipe": 1, "rules": [{"cast": "f16"}]}) + "\r\n"
    wine.run(cli, "convert", models / "m.pt", "-o", tmp_path / "m.safetensors", "--recipe", "-", given=recipe)
    assert b"F16" in (tmp_path / "m.safetensors").read_bytes()


@pytest.mark.parametrize("output", ["m.safetensors", "m/"])
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_export_loses_nothing(wine, cli, tmp_path, output, stop):
    source, out = tmp_path / "source.safetensors", tmp_path / "out"
    save_file({f"layers.{i}.q_proj.weight": normal(2048, 2048) for i in range(16)}, source)
    command = [cli, "--threads", 1, "convert", source, "-o", f"{out}/{output}", "--force"]
    wine.run(*command, "--cast", "bf16")
    earlier, original = files_of(out), source.read_bytes()

    process = wine.start(*command, "--quantize", "nvfp4", "--fit", "search")
    while not any(out.rglob("*.partial")):
        assert process.poll() is None
        time.sleep(0.001)
    process.send_signal(stop)
    assert process.wait() != 0
    left = files_of(out)
    assert {name: content for name, content in left.items() if ".ingot-" not in name} == earlier
    assert (left == earlier) == (stop == signal.SIGINT)
    assert source.read_bytes() == original

    wine.run(*command, "--cast", "bf16")
    assert files_of(out) == earlier
