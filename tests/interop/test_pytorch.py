"""PyTorch and NumPy files, judged by torch, NumPy, transformers and Lightning."""

import argparse
import collections
import json
import os
import pickle
import random
import struct
import zipfile

import numpy as np
import pytest
import pytorch_lightning as lightning
import torch
import transformers
from safetensors.torch import load_file
from torch import nn

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2]
OTHERS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.uint16, torch.bool, torch.complex64]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def saved(path, value, **options):
    torch.save(value, path, **options)
    return path


def export(ingot, source, *flags):
    """The tensors of a conversion, and all that it said."""
    out = ingot.scratch / "out.safetensors"
    done = ingot.run("convert", source, "-o", out, "--force", *flags)
    return {name: tensor.clone() for name, tensor in load_file(out).items()}, done.stdout + done.stderr


def bits(tensor):
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    return tensor.dtype, tuple(tensor.shape), dense.reshape(-1).view(torch.uint8).numpy().tobytes()


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        assert bits(ours[name]) == bits(tensor), name


def network():
    return nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.Flatten(), nn.Linear(12, 4))


def trained_optimizer(model):
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(2, 2, 4, 4)).sum().backward()
    optimizer.step()
    return optimizer


def llama(**options):
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=96, **sizes, **options)).eval()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_every_type_in_every_protocol_and_container(ingot, tmp_path, protocol, zipped):
    tensors = {str(dtype): (torch.rand(3, 5) * 100).to(dtype) for dtype in FLOATS + OTHERS}
    tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 4), "größe": nn.Parameter(torch.randn(2))}
    tensors["marked"] = torch.randn(3)
    tensors["marked"].note = "an attribute"
    path = saved(tmp_path / "a.pt", tensors, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    assert_same(export(ingot, path)[0], tensors)


def random_view(choose):
    dtype = choose.choice([torch.uint8, torch.float16, torch.float32, torch.int64])
    view = (torch.rand([choose.randint(1, 7) for _ in range(choose.randint(1, 4))]) * 200).to(dtype)
    for _ in range(3):
        axis = choose.randrange(view.dim())
        view = choose.choice(
            [
                view.permute(choose.sample(range(view.dim()), view.dim())),
                view[(slice(None),) * axis + (slice(choose.randrange(view.shape[axis]), None, choose.randint(1, 3)),)],
                view.unsqueeze(axis).expand(*view.shape[:axis], 3, *view.shape[axis:]),
                view.unfold(axis, min(2, view.shape[axis]), 1),
            ]
        )
    return view


def test_views_give_their_logical_values(ingot, tmp_path):
    choose = random.Random(1)
    large, complexes = torch.randn(1500, 1100), torch.randn(4, 3, dtype=torch.complex64)
    views = {str(number): random_view(choose) for number in range(300)} | {
        "transposed": large.T,
        "columns": large[:, 3:700],
        "one column": large[:, 5],
        "stepped": large[::2, ::3],
        "expanded": large[0].expand(2000, 1100),
        "channels last": torch.randn(40, 50, 30, 30).half().to(memory_format=torch.channels_last),
        "conjugate": complexes.conj(),
        "negated": complexes.clone().conj().imag,
    }
    assert_same(export(ingot, saved(tmp_path / "views.pth", views))[0], views)


def rezipped(source, path, change=lambda name, data: data, **options):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w", **options) as new:
        for name in old.namelist():
            if (data := change(name, old.read(name))) is not None:
                new.writestr(name, data)
    return path


def test_deflated_zip64_and_big_endian_archives(ingot, tmp_path, monkeypatch):
    tensors = {"w": torch.randn(600, 500), "t": torch.randn(3, 4).T}
    plain = saved(tmp_path / "plain.pt", tensors)

    def swap(name, data):
        if name.endswith("byteorder"):
            return b"big"
        return np.frombuffer(data, "u4").byteswap().tobytes() if "/data/" in name else data

    paths = [rezipped(plain, tmp_path / "deflated.pt", compression=zipfile.ZIP_DEFLATED)]
    paths.append(rezipped(plain, tmp_path / "big.pt", swap))
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 1)
        paths.append(rezipped(plain, tmp_path / "zip64.pt"))
    for path in paths:
        assert_same(export(ingot, path)[0], torch.load(path))


def test_a_file_past_4_gib(ingot, tmp_path):
    with torch.serialization.skip_data():  # Leaves holes where the values would be.
        path = saved(tmp_path / "huge.pt", {"huge": torch.empty(2**32 + 8, dtype=torch.uint8), "last": torch.ones(4)})
    with zipfile.ZipFile(path) as archive, path.open("r+b") as file:
        start = archive.getinfo("huge/data/1").header_offset
        file.seek(start + 26)
        file.seek(start + 30 + sum(struct.unpack("<HH", file.read(4))))
        file.write(np.float32([1, 2, 3, 4]).tobytes())
    assert ingot.tensors("info", path)["huge"]["bytes"] == 2**32 + 8
    assert ingot.values(path, "last").tolist() == [1, 2, 3, 4]
    path.unlink()


def test_a_training_checkpoint_opens_as_a_tree_and_exports_the_model(ingot, tmp_path):
    model = network()
    optimizer = trained_optimizer(model).state_dict()
    state = {f"module._orig_mod.{name}": tensor for name, tensor in model.state_dict().items()}
    scalars = {"epoch": 7, "best": np.float64(0.25), "args": argparse.Namespace(lr=0.1, sizes=[1, 2], name="run")}
    extras = {"loss": torch.tensor(1.0), "rng": torch.get_rng_state(), "history": np.arange(200.0) * 3}
    path = saved(tmp_path / "last.pth", {"model": state, "optimizer": optimizer, **scalars, **extras})
    report = ingot.json("info", path)
    assert {"model.module._orig_mod.0.weight", "optimizer.state.0.exp_avg"} < {row["name"] for row in report["tensors"]}
    expected = {"epoch": "7", "best": "0.25", "args.lr": "0.1", "args.sizes": "[1, 2]", "args.name": "run"}
    assert expected.items() < report["metadata"].items()
    assert report["metadata"]["optimizer.param_groups.0.betas"] == "[0.9, 0.999]"
    assert (ingot.values(path, "history") == extras["history"]).all()

    tensors, said = export(ingot, path)
    assert_same(tensors, model.state_dict())
    assert "Left out" in said and "optimizer" in said
    assert export(ingot, path, "--weights", "all")[0].keys() == ingot.tensors("info", path).keys()
    assert "one of model, all" in ingot.refusal("convert", path, "--weights", "ema", "--dry-run")


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = network()
        self.stride = torch.tensor([8.0])
        self.names = {0: "cat"}
        self.register_buffer("grid", torch.ones(2), persistent=False)


def test_whole_modules_as_ultralytics_saves_them(ingot, tmp_path):
    model, average = Detector(), Detector().half()
    path = saved(tmp_path / "best.pt", {"model": model, "ema": average, "optimizer": None})
    tensors, said = export(ingot, path)
    assert_same(tensors, average.state_dict())
    assert "Took the weights in ema" in said and "--weights model" in said
    assert_same(export(ingot, path, "--weights", "model")[0], model.state_dict())
    assert ingot.json("info", path)["metadata"]["ema.names.0"] == "cat"
    for zipped in (True, False):
        path = saved(tmp_path / "whole.pt", model, _use_new_zipfile_serialization=zipped)
        assert_same(export(ingot, path)[0], model.state_dict())


def test_no_part_of_a_model_is_lost_by_default(ingot, tmp_path):
    first, second = network(), network()
    parts = {"encoder": first.state_dict(), "decoder": second.state_dict()}
    tensors, said = export(ingot, saved(tmp_path / "a.pt", parts | {"opt": trained_optimizer(network()).state_dict()}))
    assert_same(tensors, nn.ModuleDict({"encoder": first, "decoder": second}).state_dict())
    assert "--weights encoder" in said
    without_buffers = {name: parameter.data for name, parameter in second.named_parameters()}
    path = saved(tmp_path / "b.pt", {"state_dict": first.state_dict(), "ema": without_buffers})
    assert_same(export(ingot, path)[0], first.state_dict())


class Regression(lightning.LightningModule):
    def __init__(self, rate=0.01):
        super().__init__()
        self.save_hyperparameters()
        self.model = nn.Linear(4, 1)

    def training_step(self, batch):
        loss = self.model(batch).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.hparams.rate)


def test_lightning(ingot, tmp_path):
    keeper = lightning.callbacks.ModelCheckpoint(tmp_path, monitor="loss")
    batches = torch.utils.data.DataLoader(torch.randn(6, 4), batch_size=2)
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    lightning.Trainer(max_epochs=1, callbacks=[keeper], **quiet).fit(Regression(), batches)
    assert_same(export(ingot, keeper.best_model_path)[0], torch.load(keeper.best_model_path)["state_dict"])
    metadata = ingot.json("info", keeper.best_model_path)["metadata"]
    assert (metadata["global_step"], metadata["hyper_parameters.rate"]) == ("3", "0.01")


def test_the_files_of_transformers_trainer(ingot, tmp_path):
    settings = transformers.TrainingArguments(tmp_path, max_steps=1, save_steps=1, use_cpu=True, disable_tqdm=True)
    rows = [{"input_ids": [1, 2, 3], "labels": [1, 2, 3]}] * 2
    transformers.Trainer(llama(), settings, train_dataset=rows).train()
    folder = tmp_path / "checkpoint-1"
    states = torch.load(folder / "optimizer.pt")["state"]
    expected = {f"state.{index}.{key}": value for index, state in states.items() for key, value in state.items()}
    assert_same(export(ingot, folder / "optimizer.pt")[0], expected)
    random_state = torch.load(folder / "rng_state.pth", weights_only=False)
    assert (ingot.values(folder / "rng_state.pth", "numpy.1") == random_state["numpy"][1]).all()
    assert ingot.json("info", folder / "training_args.bin")["metadata"]["max_steps"] == "1"
    done = ingot.run("convert", folder, "-o", tmp_path / "out")
    assert "optimizer.pt" in done.stdout + done.stderr
    assert {path.suffix for path in (tmp_path / "out").iterdir()} == {".json", ".safetensors"}


def bin_folder(folder, model, shards=1):
    """As transformers 4 saved them, with tied weights in one shard."""
    model.config.save_pretrained(folder)
    state = model.state_dict()
    if shards == 1:
        return saved(folder / "pytorch_model.bin", state).parent
    places = {name: f"pytorch_model-0000{2 if '.layers.1.' in name else 1}-of-00002.bin" for name in state}
    for shard in set(places.values()):
        torch.save({name: state[name] for name in state if places[name] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"metadata": {}, "weight_map": places}))
    return folder


def weights_in(folder):
    return {name: tensor for path in folder.glob("*.safetensors") for name, tensor in load_file(path).items()}


@pytest.mark.parametrize("shards", [1, 2])
def test_a_bin_folder_converts_and_quantizes_like_any_other(ingot, tmp_path, shards):
    model = llama(tie_word_embeddings=True)
    model.save_pretrained(tmp_path / "safe")
    folder = bin_folder(tmp_path / "bin", model, shards)
    assert ingot.json("info", folder)["parameters"] == model.num_parameters()
    for flags in ([], ["--quantize", "int4:g32"]):
        for source in ("safe", "bin"):
            ingot.run("convert", tmp_path / source, "-o", tmp_path / f"{source}-out", "--force", *flags)
        out = tmp_path / "bin-out"
        assert_same(weights_in(out), weights_in(tmp_path / "safe-out"))
        assert not [path for path in out.iterdir() if ".bin" in path.name]
        ours, theirs = (transformers.AutoModelForCausalLM.from_pretrained(p) for p in (out, tmp_path / "safe-out"))
        assert torch.equal(ours(torch.tensor([[1, 2, 3]])).logits, theirs(torch.tensor([[1, 2, 3]])).logits)


@pytest.mark.parametrize(
    "make",
    [
        lambda: transformers.T5ForConditionalGeneration(transformers.T5Config(d_model=8, d_ff=8, d_kv=4, num_layers=1)),
        lambda: transformers.BertForMaskedLM(transformers.BertConfig(hidden_size=12, intermediate_size=8)),
        lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=12, n_layer=1)),
    ],
)
def test_tied_weights_are_exported_as_transformers_saves_them(ingot, tmp_path, make):
    model = make()
    model.save_pretrained(tmp_path / "safe")
    ingot.run("convert", bin_folder(tmp_path / "bin", model), "-o", tmp_path / "out")
    assert_same(weights_in(tmp_path / "out"), weights_in(tmp_path / "safe"))


def test_other_shared_weights_count_once_and_keep_both_names(ingot, tmp_path):
    layer = nn.Linear(3, 3)
    state = nn.Sequential(layer, layer).state_dict()
    path = saved(tmp_path / "shared.pt", state)
    assert ingot.json("info", path)["parameters"] == 12
    assert_same(export(ingot, path)[0], state)


@pytest.mark.parametrize("packed", ["ingot", "zst"])
def test_pack_and_unpack(ingot, tmp_path, packed):
    tensors = {"w": torch.randn(300, 400).bfloat16(), "t": torch.randn(40, 30).T}
    path = saved(tmp_path / "a.pt", tensors)
    ingot.run("pack", path, "-o", tmp_path / f"a.pt.{packed}")
    assert_same(export(ingot, tmp_path / f"a.pt.{packed}")[0], tensors)
    ingot.run("unpack", tmp_path / f"a.pt.{packed}", "-o", tmp_path / "b.pt")
    assert (tmp_path / "b.pt").read_bytes() == path.read_bytes()

    folder = bin_folder(tmp_path / "bin", llama(), 2)
    ingot.run("pack", folder, "-o", tmp_path / "packed")
    assert (tmp_path / "packed/pytorch_model-00001-of-00002.bin.ingot").exists()
    ingot.run("diff", folder, tmp_path / "packed")
    ingot.run("unpack", tmp_path / "packed", "-o", tmp_path / "back")
    contents = [{path.name: path.read_bytes() for path in each.iterdir()} for each in (folder, tmp_path / "back")]
    assert contents[0] == contents[1]


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_a_pickle_that_would_make_a_folder_makes_none(ingot, tmp_path):
    made = tmp_path / "made"
    content = {"w": torch.ones(2), "extra": MakesFolder(made)}
    paths = [saved(tmp_path / f"{z}.pt", content, _use_new_zipfile_serialization=z) for z in (True, False)]
    for protocol in range(6):
        paths.append(tmp_path / f"{protocol}.ckpt")
        paths[-1].write_bytes(pickle.dumps(MakesFolder(made), protocol))
    for path in paths:
        warnings = [row for row in ingot.json("check", path, status=1)["findings"] if row["severity"] == "warning"]
        assert len(warnings) == 1 and "posix.mkdir" in warnings[0]["message"]
    assert_same(export(ingot, paths[0])[0], {"w": content["w"]})
    (tmp_path / "broken.pt").write_bytes(pickle.dumps(MakesFolder(made), 2)[:-1] + b"\xff")
    assert "posix.mkdir" in ingot.refusal("check", tmp_path / "broken.pt")
    assert not made.exists()
    torch.load(paths[0], weights_only=False)
    assert made.exists()


def test_the_safe_list_is_torch_s(ingot, tmp_path):
    safe = set(torch._weights_only_unpickler._get_allowed_globals())
    candidates = (
        safe | {f"torch.{name}" for name in dir(torch)} | {f"torch._utils.{name}" for name in dir(torch._utils)}
    )
    imports = b"".join(b"c%s\n%s\n" % tuple(name.encode().rsplit(b".", 1)) for name in candidates)
    (tmp_path / "a.pt").write_bytes(b"\x80\x02" + imports + b".")
    found = {row["severity"]: row["message"] for row in ingot.json("check", tmp_path / "a.pt", status=1)["findings"]}
    assert {word.rstrip(",") for word in found["info"].split()} & candidates == safe | ({"torch.load"} & candidates)
    assert "safe to load" not in found["info"]  # Its other imports are not.
    assert "collections.OrderedDict" in ingot.run("check", saved(tmp_path / "b.pt", network().state_dict())).stdout


def test_what_cannot_be_read_is_named_and_never_guessed(ingot, tmp_path):
    odd = {
        "sparse": torch.eye(3).to_sparse(),
        "rows": torch.eye(4).to_sparse_csr(),
        "meta": torch.ones(2, device="meta"),
    }
    path = saved(tmp_path / "odd.pt", odd | {"w": torch.ones(2)})
    rows = ingot.tensors("info", path)
    assert [rows[name]["shape"] for name in odd] == [[3, 3], [4, 4], [2]]
    assert "to_dense()" in ingot.refusal("convert", path, "-o", tmp_path / "out.safetensors")
    assert export(ingot, path, *(flag for name in odd for flag in ("--drop", name)))[0].keys() == {"w"}


def test_damage_is_named(ingot, tmp_path):
    tensors = {"a": torch.randn(2000), "b": torch.randn(2000)}
    whole = saved(tmp_path / "whole.pt", tensors)
    (tmp_path / "cut.pt").write_bytes(whole.read_bytes()[:9000])
    assert "cut.pt" in (said := ingot.refusal("info", tmp_path / "cut.pt")) and "unfinished download" in said
    legacy = saved(tmp_path / "legacy.pt", tensors, _use_new_zipfile_serialization=False)
    legacy.write_bytes(legacy.read_bytes()[:-10])
    assert "past the end" in ingot.run("check", legacy, status=1).stdout
    lacking = rezipped(whole, tmp_path / "lacking.pt", lambda name, data: None if name.endswith("data/1") else data)
    assert "b: the file lacks its values" in ingot.run("check", lacking, status=1).stdout
    flipped = bytearray(rezipped(whole, tmp_path / "flipped.pt", compression=zipfile.ZIP_DEFLATED).read_bytes())
    flipped[5000] ^= 1
    (tmp_path / "flipped.pt").write_bytes(flipped)
    assert "is damaged" in ingot.refusal("convert", tmp_path / "flipped.pt", "-o", tmp_path / "out.safetensors")


def test_limits_and_cycles(ingot, tmp_path):
    def nested(depth, width):
        value = torch.ones(1)
        for _ in range(depth):
            value = [value] * width
        return value

    assert "100 deep" in ingot.refusal("info", saved(tmp_path / "deep.pt", nested(101, 1)))
    assert "limit" in ingot.refusal("info", saved(tmp_path / "shared.pt", nested(60, 2)))
    (tmp_path / "many.pt").write_bytes(b"\x80\x02" + b"N" * 3_000_001 + b".")
    assert "3,000,000 objects" in ingot.refusal("info", tmp_path / "many.pt")
    assert "limit" in ingot.run("check", saved(tmp_path / "a.pt", torch.ones(1).expand(2**40)), status=1).stdout
    loop = collections.OrderedDict(w=torch.ones(1), a={"b": torch.ones(2)})
    loop |= {"self": loop, "a.b": torch.ones(3)}
    assert ingot.tensors("info", saved(tmp_path / "loop.pt", loop)).keys() == {"w", "a.b", "a.b#2"}


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpy(ingot, tmp_path, save):
    values = np.random.default_rng(0).normal(size=(70, 300)) * 50
    types = ["<f2", "<f4", ">f4", "<f8", ">i2", "i1", "<i8", ">c8", "?"]
    arrays = {code: values.astype(code) for code in types}
    arrays |= {"fortran": np.asfortranarray(values), "scalar": np.float32(3), "empty": np.zeros((0, 2))}
    save(tmp_path / "a.npz", **arrays)
    native = {name: torch.tensor(np.array(a, a.dtype.newbyteorder("="))) for name, a in arrays.items()}
    assert_same(export(ingot, tmp_path / "a.npz")[0], native)
    for version in [(1, 0), (2, 0), (3, 0)]:
        with (tmp_path / "a.npy").open("wb") as file:
            np.lib.format.write_array(file, arrays["fortran"], version)
        assert (ingot.values(tmp_path / "a.npy", "tensor") == values).all()
    np.save(tmp_path / "objects.npy", np.array([MakesFolder(tmp_path / "made")]))
    assert "never loads" in ingot.run("check", tmp_path / "objects.npy", status=1).stdout
    assert not (tmp_path / "made").exists()
