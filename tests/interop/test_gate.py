"""No command replaces or shadows a file that the source or another model reads, even with --force."""

import json
import shutil

import onnx
import pytest
from handmade import files_of, normal, write, write_folder
from onnx_support import build


def save_onnx(path, seed=0, data="model.onnx.data"):
    (path.parent / data).parent.mkdir(parents=True, exist_ok=True)
    model = build("(float[1, 64] x) => (float[1, 64] y) { y = MatMul(x, w) }", w=normal(64, 64, seed=seed))
    onnx.save(model, path, save_as_external_data=True, location=data)
    return path


@pytest.fixture
def zoo(ingot, tmp_path):
    """A folder of models of every kind, of which `m` is the usual source."""
    weights = {"a.weight": normal(8, 8), "b.weight": normal(8, 8)}
    for name in ("m", "other", "m/2_Dense", "pipeline/unet"):
        write_folder(tmp_path / name, weights, model_type="x")
    for name in ("m/tokenizer.json", "m/notes.md", "m/1_Pooling/config.json", "pipeline/tokenizer/vocab.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    (tmp_path / "m/modules.json").write_text(json.dumps([{"path": path} for path in ("", "1_Pooling", "2_Dense")]))
    (tmp_path / "pipeline/model_index.json").write_text(json.dumps({"unet": ["a", "b"], "tokenizer": ["a", "b"]}))
    ingot.run("convert", tmp_path / "other", "--shard-size", 1, "-o", tmp_path / "sharded")
    write(tmp_path / "loose.safetensors", weights)
    write(tmp_path / "unnamed", weights)
    write(tmp_path / "lora/adapter_model.safetensors", weights)
    save_onnx(tmp_path / "net/net.onnx", data="data/w.npy")
    save_onnx(tmp_path / "flat.onnx", data="weights")
    (tmp_path / "torch").mkdir()
    for name in ("config.json", "pytorch_model.bin"):
        (tmp_path / "torch" / name).write_text("{}")
    return tmp_path


SIDE_FILES = {
    "recipe": lambda source, out: ["convert", source, "--dry-run", "--save-recipe", out],
    "table": lambda source, out: ["info", source, "--csv", out],
    "array": lambda source, out: ["extract", source, "a.weight", "-o", out],
}


@pytest.mark.parametrize("command", SIDE_FILES.values(), ids=SIDE_FILES)
def test_a_side_file_harms_no_model(ingot, zoo, command):
    before = files_of(zoo)
    for name in (
        "m/tokenizer.json",
        "m/config.json",
        "m/notes.md",
        "m/1_Pooling/config.json",
        "m/2_Dense/model.safetensors",
        "other/config.json",
        "loose.safetensors",
        "unnamed",
        "weights",
        "net/data/w.npy",
        "sharded/model.safetensors.index.json",
        "pipeline/tokenizer/vocab.json",
        "torch/pytorch_model.bin",
    ):
        assert "never replaced" in ingot.refusal(*command(zoo / "m", zoo / name), "--force"), name
    for name in ("m/added_tokens.json", "other/adapter_config.json"):
        assert "loaders would take it" in ingot.refusal(*command(zoo / "m", zoo / name), "--force"), name
    assert files_of(zoo) == before


@pytest.mark.parametrize("command", SIDE_FILES.values(), ids=SIDE_FILES)
def test_a_side_file_replaces_its_own_kind_and_what_no_model_reads(ingot, zoo, command):
    (zoo / "old.txt").write_text("old")
    for name in ("m/mine.json", "m/mine.json", "old.txt"):
        ingot.run(*command(zoo / "m", zoo / name), "--force")
    assert (zoo / "old.txt").read_bytes() == (zoo / "m/mine.json").read_bytes()
    assert "exists already" in ingot.refusal(*command(zoo / "m", zoo / "old.txt"))


@pytest.mark.parametrize(
    ("source", "out", "cause"),
    [
        ("sharded", "sharded/model.safetensors", "loaded in place of"),
        ("sharded", "sharded/model.safetensors.ingot", "loaded in place of"),
        ("m", "sharded/model.safetensors", "loaded in place of"),
        ("m", "m/consolidated.safetensors", "loaded in place of"),
        ("m", "torch/model.safetensors", "loaded in place of"),
        ("m", "sharded/model-00001-of-00002.safetensors", "read by another model"),
        ("m", "m/2_Dense", "part of the model"),
        ("m", "m/2_Dense/model.safetensors", "part of the model"),
        ("m", "pipeline/tokenizer", "part of the model"),
        ("m", "lora", "another kind of model"),
        ("lora", "other", "another kind of model"),
        ("loose.safetensors", "m/tokenizer.json", "belongs to the model"),
        ("loose.safetensors", "weights", "read by another model"),
    ],
)
def test_an_export_harms_no_other_model(ingot, zoo, source, out, cause):
    before = files_of(zoo)
    assert cause in ingot.refusal("convert", zoo / source, "--cast", "f16", "-o", zoo / out, "--force")
    assert files_of(zoo) == before


def test_an_export_may_replace_the_model_that_is_named(ingot, zoo):
    for out in ("other/model.safetensors", "loose.safetensors", "pipeline/unet", "torch", "m/model-half.safetensors"):
        ingot.run("convert", zoo / "m", "--cast", "f16", "-o", zoo / out, "--force")
        assert {row["dtype"] for row in ingot.tensors("info", zoo / out).values()} == {"f16"}


def test_a_link_leads_no_file_out_of_the_folder(ingot, zoo):
    (zoo / "out").mkdir()
    (zoo / "out/unet").symlink_to(zoo / "other")
    assert "in the way" in ingot.refusal("convert", zoo / "pipeline", "-o", zoo / "out", "--force")


@pytest.mark.parametrize("verb", ["pack", "unpack"])
def test_data_that_two_models_share_is_not_replaced(ingot, tmp_path, verb):
    a, b = (save_onnx(tmp_path / f"{seed}/model.onnx", seed) for seed in (1, 2))
    form = ".ingot" * (verb == "pack")
    if verb == "unpack":
        for model in (a, b):
            ingot.run("pack", model, "-o", model.with_suffix(".onnx.ingot"))
        a, b = a.with_suffix(".onnx.ingot"), b.with_suffix(".onnx.ingot")
    v1, latest = (tmp_path / f"out/{name}.onnx{form}" for name in ("v1", "latest"))
    ingot.run(verb, a, "-o", v1)
    ingot.run(verb, a, "-o", latest)
    refusal = ingot.refusal(verb, b, "-o", latest, "--force")
    assert v1.name in refusal
    assert "another folder" in refusal
    ingot.run("diff", a, v1)
    ingot.run("diff", a, latest)
    v1.unlink()
    ingot.run(verb, b, "-o", latest, "--force")
    ingot.run("diff", b, latest)


def test_data_in_another_form_does_not_shadow_a_models_own(ingot, tmp_path):
    a, b = (save_onnx(tmp_path / f"{seed}/model.onnx", seed) for seed in (1, 2))
    ingot.run("pack", a, "-o", tmp_path / "out/a.onnx.ingot")
    shutil.copy(a, tmp_path / "out/plain.onnx")
    ingot.run("pack", b, "-o", tmp_path / "packed/b.onnx.ingot")
    assert "in place of" in ingot.refusal("unpack", tmp_path / "packed/b.onnx.ingot", "-o", tmp_path / "out/b.onnx")
    ingot.run("diff", a, tmp_path / "out/plain.onnx")


def test_a_models_weights_pack_and_unpack_in_place(ingot, zoo):
    for plain in (zoo / "m/model.safetensors", zoo / "sharded/model-00001-of-00002.safetensors"):
        content, packed = plain.read_bytes(), plain.with_suffix(".safetensors.ingot")
        ingot.run("pack", plain, "-o", packed)
        plain.unlink()
        assert "in place of" in ingot.refusal("convert", packed, "--cast", "f16", "-o", plain)
        ingot.run("unpack", packed, "-o", plain)
        assert plain.read_bytes() == content


def test_a_recipe_goes_into_the_new_folder(ingot, zoo):
    for force in ([], ["--force"]):
        ingot.run(
            "convert", zoo / "m", "--cast", "f16", "--save-recipe", zoo / "new/plan.json", "-o", zoo / "new", *force
        )
    ingot.run("convert", zoo / "m", "--recipe", zoo / "new/plan.json", "-o", zoo / "again")
    ingot.run("diff", zoo / "new", zoo / "again")


def test_a_recipe_that_is_refused_stops_the_export_before_it_begins(ingot, zoo):
    for name in ("m/tokenizer.json", "new/config.json", "new"):
        ingot.refusal("convert", zoo / "m", "--save-recipe", zoo / name, "-o", zoo / "new", "--force")
        assert not (zoo / "new").exists()
