"""Shards, caches and pipelines: what opens, and what an export of a folder holds."""

import hashlib
import json
import os
import re
import resource
import subprocess

import numpy as np
import onnx
import pytest
from built import CLI
from handmade import config_of, files_of, normal, read, write, write_folder
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store
from onnx_support import build

INDEX = "model.safetensors.index.json"


def shard_name(number, count=2):
    return f"model-{number:05}-of-{count:05}.safetensors"


def write_index(folder, weight_map):
    (folder / INDEX).write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": weight_map}))


@pytest.fixture
def sharded(tmp_path):
    folder = tmp_path / "model"
    write(folder / shard_name(1), {"a.weight": normal(8, 8), "b.weight": normal(8)}, {"format": "pt"})
    write(folder / shard_name(2), {"c.weight": normal(8, 4)}, {"format": "pt"})
    write_index(folder, {"a.weight": shard_name(1), "b.weight": shard_name(1), "c.weight": shard_name(2)})
    (folder / "config.json").write_text('{"model_type": "x", "torch_dtype": "float32", "limit": [0, Infinity]}')
    (folder / "tokenizer.json").write_text("{}")
    return folder


def test_a_folder_in_gives_a_folder_out(ingot, sharded, tmp_path):
    for name in (
        "pytorch_model.bin",
        "tf_model.h5",
        "onnx/model.onnx",
        ".git/HEAD",
        "2_Dense/pytorch_model.bin",
        "training_args.bin",
    ):
        (sharded / name).parent.mkdir(exist_ok=True)
        (sharded / name).write_text("x")
    out = tmp_path / "out"
    ingot.run("convert", sharded / INDEX, "--cast", "bf16", "-o", out)
    weights = {shard_name(1), shard_name(2), INDEX}
    assert files_of(out).keys() == weights | {
        "config.json",
        "tokenizer.json",
        "2_Dense/pytorch_model.bin",
        "training_args.bin",
    }
    assert config_of(out) == {"model_type": "x", "torch_dtype": "bfloat16", "limit": [0, float("inf")]}
    assert json.loads((out / INDEX).read_text())["metadata"]["total_size"] == 104 * 2
    planned = ingot.json("convert", sharded, "--cast", "bf16", "--dry-run")
    assert planned["output_bytes"] == sum(map(len, files_of(out).values()))
    assert planned["output_bytes"] - planned["companion_bytes"] == sum((out / name).stat().st_size for name in weights)


def test_force_leaves_nothing_stale_and_deletes_nothing_else(ingot, sharded, tmp_path):
    out = tmp_path / "out"
    ingot.run("convert", sharded, "-o", out, "--shard-size", "1GB")
    mine = {"notes/todo.txt": b"mine", "lora.safetensors": b"mine too"}
    (out / "notes").mkdir()
    for name, content in mine.items():
        (out / name).write_bytes(content)
    (out / "link").symlink_to("nowhere")
    assert "--force" in ingot.refusal("convert", sharded, "-o", out)
    for size, weights in (("1", [*(shard_name(i, 3) for i in (1, 2, 3)), INDEX]), ("1MiB", ["model.safetensors"])):
        ingot.run("convert", sharded, "-o", out, "--shard-size", size, "--force")
        assert files_of(out).keys() == {*weights, *mine, "config.json", "tokenizer.json"}
        assert files_of(out).items() > mine.items()
        ingot.run("diff", sharded, out)
    assert os.readlink(out / "link") == "nowhere"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "out"]


def test_the_source_is_never_replaced(ingot, sharded, tmp_path):
    (sharded / "1_Pooling").mkdir()
    (sharded / "1_Pooling/config.json").write_text("{}")
    before = files_of(sharded)
    (tmp_path / "link").symlink_to(sharded)
    (tmp_path / "link.safetensors").symlink_to(sharded / shard_name(1))
    for out in (
        sharded,
        tmp_path,
        tmp_path / "link",
        sharded / shard_name(2),
        tmp_path / "link.safetensors",
        sharded / "x/..",
        sharded / "1_Pooling",
    ):
        assert "never replaced" in ingot.refusal("convert", sharded, "--cast", "f16", "-o", out, "--force")
    shard = sharded / shard_name(1)
    assert "never replaced" in ingot.refusal("convert", shard, "-o", sharded, "--force")
    assert "never replaced" in ingot.refusal("extract", shard, "a.weight", "-o", shard, "--force")
    assert files_of(sharded) == before


def test_an_export_inside_its_source_is_the_same_twice(ingot, sharded):
    ingot.run("convert", sharded, "-o", sharded / "half", "--cast", "f16")
    first = files_of(sharded / "half")
    ingot.run("convert", sharded, "-o", sharded / "half", "--cast", "f16", "--force")
    assert files_of(sharded / "half") == first


@pytest.mark.parametrize("content", [None, b"version https://git-lfs.github.com/spec/v1\n"])
def test_an_absent_shard_is_named_with_its_tensors(ingot, sharded, tmp_path, content):
    (sharded / shard_name(2)).unlink()
    if content:
        (sharded / shard_name(2)).write_bytes(content)
    assert ingot.tensors("info", sharded).keys() == {"a.weight", "b.weight"}
    (finding,) = ingot.json("check", sharded, status=1)["findings"]
    assert shard_name(2) in finding["message"]
    assert "c.weight" in finding["message"]
    assert shard_name(2) in ingot.refusal("convert", sharded, "-o", tmp_path / "out")


def test_a_clean_copy_mends_an_index(ingot, sharded, tmp_path):
    write(sharded / shard_name(2), {"c.weight": normal(8, 4), "a.weight": normal(8, 8) + 1, "extra": normal(1)})
    write_index(sharded, {"a.weight": shard_name(1), "b.weight": shard_name(2), "c.weight": shard_name(2)})
    assert {row["tensor"] for row in ingot.json("check", sharded, status=1)["findings"]} == {
        "a.weight",
        "b.weight",
        "extra",
    }
    ingot.run("convert", sharded, "-o", tmp_path / "out")
    ingot.run("check", tmp_path / "out")
    assert np.array_equal(read(tmp_path / "out" / shard_name(1))["a.weight"], normal(8, 8))

    (sharded / INDEX).unlink()
    ingot.run("convert", sharded, "-o", tmp_path / "out", "--force")
    ingot.run("check", tmp_path / "out")


@pytest.mark.parametrize("name", ["../secret.safetensors", "{tmp}/secret.safetensors", "link.safetensors"])
def test_an_index_cannot_reach_outside(ingot, sharded, tmp_path, name):
    write(tmp_path / "secret.safetensors", {"secret": normal(1)})
    (sharded / "link.safetensors").symlink_to(tmp_path / "secret.safetensors")
    write_index(sharded, {"c.weight": shard_name(2), "secret": name.format(tmp=tmp_path)})
    assert "secret" not in ingot.tensors("info", sharded)
    assert "outside" in ingot.refusal("convert", sharded, "-o", tmp_path / "out")


@pytest.mark.parametrize("shares_blobs", [False, True])
def test_a_cache_exports_real_files(ingot, sharded, tmp_path, shares_blobs):
    cache = tmp_path / "models--owner--name"
    for folder in ("blobs", "refs", "snapshots/abc"):
        (cache / folder).mkdir(parents=True)
    (cache / "refs/main").write_text("abc")
    for number, path in enumerate(sharded.iterdir()):
        blob, content = cache / f"blobs/{number:040x}", path.read_bytes()
        blob.write_bytes(content)
        if shares_blobs:
            # What a download does with a file that came by Xet.
            digest = hashlib.sha256(content).hexdigest()
            assert publish_blob_to_shared_store(
                blob_path=str(blob), xet_hash=digest, cache_dir=tmp_path, expected_size=len(content)
            )
            assert blob.resolve().parent.parent == tmp_path / "blobs"
        (cache / "snapshots/abc" / path.name).symlink_to(f"../../blobs/{number:040x}")
    for source in (cache, cache / "snapshots/abc", cache / "snapshots/abc" / INDEX):
        ingot.run("convert", source, "-o", tmp_path / "out", "--force")
        assert files_of(tmp_path / "out").keys() == files_of(sharded).keys()
        assert not any(path.is_symlink() for path in (tmp_path / "out").iterdir())
        ingot.run("diff", sharded, tmp_path / "out")


def test_a_pipeline_has_components_and_variants(ingot, tmp_path):
    pipeline, out = tmp_path / "pipeline", tmp_path / "out"
    half = {"conv.weight": normal(4, 4, dtype=np.float16)}
    write(
        pipeline / "unet/diffusion_pytorch_model.safetensors",
        {"conv.weight": normal(4, 4)},
        {"format": "pt", "of": "unet"},
    )
    write(pipeline / "unet/diffusion_pytorch_model.fp16.safetensors", half)
    write(pipeline / "vae/diffusion_pytorch_model-00001-of-00001.fp16.safetensors", half)
    (pipeline / "vae/diffusion_pytorch_model.safetensors.fp16.index.json").write_text(
        json.dumps(
            {"metadata": {}, "weight_map": {"conv.weight": "diffusion_pytorch_model-00001-of-00001.fp16.safetensors"}}
        )
    )
    write_folder(pipeline / "text_encoder", {"conv.weight": normal(2)}, model_type="clip", dtype="float32")
    (pipeline / "safety_checker").mkdir()
    for name in ("model_index.json", "unet/diffusion_pytorch_model.bin", "safety_checker/tf_model.h5"):
        (pipeline / name).write_text("{}")

    listed = {name: row["dtype"] for name, row in ingot.tensors("info", pipeline).items()}
    assert listed == {"text_encoder/conv.weight": "f32", "unet/conv.weight": "f32", "vae/conv.weight": "f16"}
    ingot.run("convert", pipeline, "-o", out, "--cast", "bf16")
    assert files_of(out).keys() == files_of(pipeline).keys() - {"unet/diffusion_pytorch_model.bin"}
    assert {row["dtype"] for row in ingot.tensors("info", out).values()} == {"bf16"}
    assert config_of(out / "text_encoder")["dtype"] == "bfloat16"
    assert ingot.json("info", out / "text_encoder")["metadata"] == {"format": "pt"}


def test_json_with_a_byte_order_mark_opens(ingot, sharded):
    for name in (INDEX, "config.json"):
        (sharded / name).write_bytes(b"\xef\xbb\xbf" + (sharded / name).read_bytes() + b"\r\n")
    ingot.run("check", sharded)


def test_more_shards_than_open_files(ingot, tmp_path):
    source = write(tmp_path / "m.safetensors", {f"t{i}": np.float32([i]) for i in range(400)})
    ingot.run("convert", source, "-o", tmp_path / "split", "--shard-size", 4)
    assert len(list((tmp_path / "split").iterdir())) == 401
    subprocess.run(
        [CLI, "convert", tmp_path / "split", "-o", tmp_path / "merged.safetensors"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (300, 300)),
        check=True,
    )
    ingot.run("diff", source, tmp_path / "merged.safetensors")


def test_a_model_over_an_earlier_pipeline_is_the_one_that_opens(ingot, sharded, tmp_path):
    write(tmp_path / "out/unet/diffusion_pytorch_model.safetensors", {"old": normal(1)})
    (tmp_path / "out/model_index.json").write_text("{}")
    ingot.run("convert", sharded, "-o", tmp_path / "out", "--force")
    ingot.run("diff", sharded, tmp_path / "out")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")


def test_a_blob_of_another_cache_is_outside(ingot, sharded, tmp_path):
    snapshot, blob = tmp_path / "hub/models--a--b/snapshots/abc", tmp_path / f"blobs/ab/{'ab' * 32}"
    for folder in (snapshot.parent, blob.parent):
        folder.mkdir(parents=True)
    sharded.rename(snapshot)
    (snapshot / shard_name(2)).rename(blob)
    (snapshot / shard_name(2)).symlink_to(blob)
    assert "outside" in ingot.refusal("convert", snapshot, "-o", tmp_path / "out")


def test_training_state_and_earlier_exports_are_left_out_and_named(ingot, sharded, tmp_path):
    own = files_of(sharded).keys()
    for out in ("half", "exports/copy", "one-file.safetensors", "packed.safetensors.ingot"):
        ingot.run("convert", sharded, "--cast", "f16", "-o", sharded / out)
    training = ["optimizer.pt", "scheduler.pt", "rng_state_0.pth", "trainer_state.json", "training_args.bin"]
    touch(sharded, *training, "checkpoint-500/optimizer.pt", "checkpoint-500/tokenizer.json", "runs/a/events.out.1")
    write_folder(sharded / "speech_tokenizer", {"codes": normal(4)}, model_type="codec")
    write(sharded / "head.safetensors", {"head": normal(4)})
    parts = {"speech_tokenizer/model.safetensors", "speech_tokenizer/config.json", "head.safetensors"}

    notices = " ".join(ingot.json("convert", sharded, "-o", tmp_path / "out")["notices"])
    assert files_of(tmp_path / "out").keys() == own | parts
    for name in (*training, "checkpoint-500/", "runs/", "half/", "exports/copy/", "one-file", "packed.safetensors"):
        assert name in notices


def test_the_size_given_is_the_size_written(ingot, tmp_path):
    weights = {f"model.layers.{i}.mlp.down_proj.weight": normal(256, 256, seed=i) for i in range(8)}
    source = write_folder(tmp_path / "m", weights, model_type="llama")
    (source / "tokenizer.json").write_bytes(bytes(400_000))
    (source / "optimizer.pt").write_bytes(bytes(2_000_000))
    planned = ingot.json("convert", source, "--budget", "1MB", "--dry-run")
    written = ingot.json("convert", source, "--budget", "1MB", "-o", tmp_path / "out")
    size = sum(map(len, files_of(tmp_path / "out").values()))
    assert 900_000 < planned["output_bytes"] == written["output_bytes"] == size <= 1_000_000


def test_mistrals_own_file_does_not_stay_to_be_preferred(ingot, sharded, tmp_path):
    own, out = files_of(sharded).keys(), tmp_path / "out"
    for folder in (sharded, out):
        write(folder / "consolidated.safetensors", {"layers.0.attention.wq.weight": normal(8, 8)})
        touch(folder, "params.json", "tekken.json")
    (notice,) = ingot.json("convert", sharded, "--cast", "f16", "-o", out, "--force")["notices"]
    assert "consolidated.safetensors" in notice
    assert "params.json" in notice
    assert files_of(out).keys() == own | {"tekken.json"}


def test_a_model_in_mistrals_own_form_keeps_its_parameters(ingot, tmp_path):
    write(tmp_path / "m/consolidated.safetensors", {"w": normal(8, 8)})
    touch(tmp_path / "m", "params.json")
    ingot.run("convert", tmp_path / "m", "--cast", "f16", "-o", tmp_path / "out")
    assert files_of(tmp_path / "out").keys() == {"consolidated.safetensors", "params.json"}


def test_a_tokenizer_that_was_added_to_an_export_stays(ingot, sharded, tmp_path):
    (sharded / "tokenizer.json").unlink()
    touch(tmp_path / "out", "tokenizer.json")
    ingot.run("convert", sharded, "-o", tmp_path / "out", "--force")
    assert (tmp_path / "out/tokenizer.json").exists()


@pytest.mark.parametrize("name", ["net.onnx", "onnx/model.onnx"])
def test_a_folder_of_one_onnx_model_opens_and_packs_whole(ingot, tmp_path, name):
    folder = tmp_path / "m"
    touch(folder, "tokenizer.json", name)
    model = build("(float[1, 64] x) => (float[1, 64] y) { y = MatMul(x, w) }", w=normal(64, 64))
    onnx.save(model, folder / name, save_as_external_data=True, location="w.data")
    assert ingot.tensors("info", folder).keys() == {"w"}
    ingot.run("pack", folder, "-o", tmp_path / "packed")
    ingot.run("diff", folder, tmp_path / "packed")
    ingot.run("unpack", tmp_path / "packed", "-o", tmp_path / "back")
    assert files_of(tmp_path / "back") == files_of(folder)
    ingot.run("convert", folder, "--cast", "f16", "-o", (folder / name).with_name("half.onnx"))
    assert "several models" in ingot.refusal("info", folder)


def test_a_training_run_lists_its_checkpoints(ingot, tmp_path):
    for step in (500, 1000):
        write_folder(tmp_path / f"checkpoint-{step}", {"w": normal(2)}, model_type="x")
    assert re.search("checkpoint-1000.*checkpoint-500", ingot.refusal("info", tmp_path))


def test_an_export_beside_a_pipelines_part_does_not_join_it(ingot, tmp_path):
    pipeline = write_folder(tmp_path / "pipeline/unet", {"w": normal(2)}, model_type="x").parent
    (pipeline / "model_index.json").write_text('{"unet": ["diffusers", "UNet2DModel"]}')
    ingot.run("convert", pipeline / "unet", "--cast", "f16", "-o", pipeline / "unet-f16")
    assert ingot.tensors("info", pipeline).keys() == {"unet/w"}
    assert "unet-f16/" in ingot.run("convert", pipeline, "-o", tmp_path / "out").stderr


def test_the_user_chooses_which_other_files_go_along(ingot, sharded, tmp_path):
    for name in ("README.md", "optimizer.pt", "onnx/model.onnx", "pytorch_model.bin"):
        (sharded / name).parent.mkdir(exist_ok=True)
        (sharded / name).write_text(name)
    choices = ("--leave-out", "*.md", "--take-along", "onnx", "--take-along", "optimizer.pt")
    report = ingot.json("convert", sharded, "-o", tmp_path / "out", *choices, "--save-recipe", tmp_path / "r.json")
    ingot.run("convert", sharded, "-o", tmp_path / "again", "--recipe", tmp_path / "r.json")
    for out in (tmp_path / "out", tmp_path / "again"):
        assert (out / "onnx/model.onnx").read_text() == "onnx/model.onnx"
        assert (out / "optimizer.pt").exists() and not (out / "README.md").exists()
        assert sum(path.stat().st_size for path in out.rglob("*") if path.is_file()) == report["output_bytes"]
    assert "Left out (as you asked): README.md." in report["notices"]

    for flag, name, cause in (
        ("--leave-out", "config.json", "a runtime reads it"),
        ("--leave-out", shard_name(1), "a runtime reads it"),
        ("--take-along", "pytorch_model.bin", "in place of the converted weights"),
        ("--take-along", "../r.json", "matches none"),
    ):
        assert cause in ingot.refusal("convert", sharded, "-o", tmp_path / "refused", flag, name)
    assert not (tmp_path / "refused").exists()
