"""GGUF from a model folder and back, judged by llama.cpp, the gguf package and transformers."""

import json
import shutil

import gguf
import llama_cpp
import numpy as np
import peft
import pytest
import tiny_decoders
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

pytestmark = llama_cpp.needed

PROMPT = "Ingot opens a checkpoint at once, shows what is in it, and exports a file that works in 2 runtimes."
MIXES = [
    "q8_0",
    "q6_k",
    "q5_k_m",
    "q5_k_s",
    "q5_1",
    "q5_0",
    "q4_1",
    "q4_k_m",
    "q4_k_s",
    "q4_0",
    "iq4_nl",
    "iq4_xs",
    "q3_k_l",
    "q3_k_m",
    "q3_k_s",
    "q2_k",
    "tq2_0",
    "tq1_0",
]


def outputs_of(model, ids):
    with torch.no_grad():
        result = model(torch.tensor([ids]))
    return (result.logits[0, -1] if "logits" in result else result.last_hidden_state[0].mean(0)).numpy()


def types_in(path):
    return {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}


def relative_error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """A Llama whose rows take every type, with layers enough for every rule of the mixes."""
    folder = tmp_path_factory.mktemp("wide")
    sizes = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 16, "num_key_value_heads": 1}
    tiny_decoders.save_model(folder, "mistral", head_dim=64, **sizes)
    return folder


@pytest.mark.parametrize("family", tiny_decoders.FAMILIES)
def test_each_family_runs_in_llama_cpp_and_comes_back(ingot, tmp_path, family):
    model, tokenizer = tiny_decoders.save_model(tmp_path / "model", family)
    out = tmp_path / "model.gguf"
    ingot.run("convert", tmp_path / "model", "-o", out)
    # llama.cpp puts SentencePiece's space after an added token too, and its WordPiece keeps unknown letters apart.
    kind = tiny_decoders.FAMILIES[family][1]
    texts = [PROMPT, *tiny_decoders.AWKWARD] if kind != "wordpiece" else [PROMPT, tiny_decoders.AWKWARD[0], "Café 模型"]
    texts += ["a<tool>b <|turn|> c</s>"] if kind != "wordpiece" else []
    for text in [" ".join(texts)] if kind != "wordpiece" else texts:
        assert llama_cpp.tokenize(out, text) == tokenizer.encode(text).ids
    ids = tokenizer.encode(PROMPT).ids
    expected = outputs_of(model, ids)
    run = llama_cpp.embedding if family == "bert" else llama_cpp.last_logits
    # llama.cpp takes GELU from a table of f16.
    assert relative_error(run(out, PROMPT), expected) < 5e-3

    back = tmp_path / "back"
    ingot.run("convert", out, "-o", back)
    maker = transformers.AutoModel if family == "bert" else transformers.AutoModelForCausalLM
    restored = maker.from_pretrained(back, attn_implementation="eager")
    assert relative_error(outputs_of(restored, ids), expected) < 1e-4
    assert tokenizers.Tokenizer.from_file(str(back / "tokenizer.json")).encode(PROMPT).ids == ids
    if family != "gemma3, other scale":
        pairs = ingot.json("diff", tmp_path / "model", out, status=None)
        assert [name for name in pairs["only_in_a"] if "pooler" not in name] == []
        assert max(row["max_abs_error"] for row in pairs["tensors"]) < 1e-6


def test_each_mix_has_the_types_of_llama_quantize(ingot, tmp_path, wide):
    full, ours, theirs = tmp_path / "full.gguf", tmp_path / "ours.gguf", tmp_path / "theirs.gguf"
    ingot.run("convert", wide, "--quantize", "F16", "-o", full)
    for mix in MIXES:
        report = ingot.json("convert", wide, "--quantize", mix.upper(), "-o", ours, "--force")
        llama_cpp.run("llama-quantize", full, theirs, mix, 1)
        assert types_in(ours) == types_in(theirs), mix
        assert report["output_bytes"] == ours.stat().st_size
        file_type = [ingot.json("info", path)["metadata"]["general.file_type"] for path in (ours, theirs)]
        assert file_type[0] == file_type[1]


@pytest.mark.parametrize("mix", ["tq1_0", "tq2_0"])
def test_a_ternary_model_loses_nothing(ingot, tmp_path, mix):
    model, tokenizer = tiny_decoders.save_model(tmp_path / "m", "qwen3", hidden_size=256, intermediate_size=256)
    weight = model.model.layers[0].mlp.up_proj.weight
    with torch.no_grad():
        for layer in model.model.layers.modules():
            if isinstance(layer, torch.nn.Linear) and layer.in_features == 256:
                layer.weight.copy_(torch.randint_like(layer.weight, -1, 2) * 0.046875)
    model.save_pretrained(tmp_path / "m")
    out = tmp_path / "m.gguf"
    ingot.run("convert", tmp_path / "m", "--quantize", mix, "--only", "*_proj*", "--keep", "*o_proj*", "-o", out)
    stored = next(t for t in gguf.GGUFReader(out).tensors if t.name == "blk.0.ffn_up.weight")
    assert stored.tensor_type.name == mix.upper()
    assert np.array_equal(gguf.dequantize(stored.data, stored.tensor_type), weight.detach().numpy())
    # llama.cpp rounds the activations to 8 bits.
    assert relative_error(llama_cpp.last_logits(out, PROMPT), outputs_of(model, tokenizer.encode(PROMPT).ids)) < 0.05


def test_the_preview_is_of_what_gguf_decodes(ingot, tmp_path, wide):
    name = "model.layers.0.mlp.up_proj.weight"
    previewed = ingot.tensors("convert", wide, "--quantize", "q4_k_m", "--dry-run")[name]
    ingot.run("convert", wide, "--quantize", "q4_k_m", "-o", tmp_path / "m.gguf")
    stored = next(t for t in gguf.GGUFReader(tmp_path / "m.gguf").tensors if t.name == previewed["written_as"])
    values, source = gguf.dequantize(stored.data, stored.tensor_type), load_file(wide / "model.safetensors")[name]
    assert previewed["sqnr_db"] == pytest.approx(-20 * np.log10(relative_error(values, source.numpy())), abs=1e-3)


@pytest.mark.parametrize("form", ["gguf", "dat"])
def test_an_importance_matrix_lowers_the_weighted_error(ingot, tmp_path, wide, form):
    full, text, matrix = tmp_path / "full.gguf", tmp_path / "text.txt", tmp_path / f"matrix.{form}"
    ingot.run("convert", wide, "-o", full)
    text.write_text("\n".join(tiny_decoders.CORPUS))
    flags = ["--output-format", form, "-c", 32, "--chunks", 1, "-t", 1, "--no-ppl"]
    llama_cpp.run("llama-imatrix", "-m", full, "-f", text, "-o", matrix, *flags)
    ingot.run("convert", wide, "--quantize", "q4_0", "--imatrix", matrix, "-o", tmp_path / "with.gguf")
    ingot.run("convert", wide, "--quantize", "q4_0", "-o", tmp_path / "without.gguf")
    llama_cpp.run("llama-quantize", "--imatrix", matrix, full, tmp_path / "theirs.gguf", "q4_0", 1)
    assert types_in(tmp_path / "with.gguf") == types_in(tmp_path / "theirs.gguf")

    llama_cpp.run("llama-imatrix", "-m", full, "--in-file", matrix, "-o", tmp_path / "sums.gguf")
    name = "blk.5.ffn_down.weight"
    weights = ingot.values(tmp_path / "sums.gguf", f"{name}.in_sum2")
    source = ingot.values(full, name)
    errors = [((ingot.values(tmp_path / f"{x}.gguf", name) - source) ** 2 * weights).sum() for x in ("with", "without")]
    assert errors[0] < 0.97 * errors[1]


def test_split_parts_run_and_open_as_one(ingot, tmp_path, wide):
    ingot.run("convert", wide, "--quantize", "q8_0", "-o", tmp_path / "whole.gguf")
    ingot.run("convert", wide, "--quantize", "q8_0", "--shard-size", "3MB", "-o", tmp_path / "m.gguf")
    parts = sorted(tmp_path.glob("m-*-of-*.gguf"))
    assert len(parts) == 3
    assert np.array_equal(
        llama_cpp.last_logits(parts[0], PROMPT), llama_cpp.last_logits(tmp_path / "whole.gguf", PROMPT)
    )
    ingot.run("convert", parts[1], "-o", tmp_path / "joined.gguf")
    assert (tmp_path / "joined.gguf").read_bytes() == (tmp_path / "whole.gguf").read_bytes()
    assert "--force" in ingot.refusal(
        "convert", wide, "--quantize", "q8_0", "--shard-size", "3MB", "-o", tmp_path / "m.gguf"
    )
    parts[2].unlink()
    assert parts[2].name in ingot.refusal("convert", parts[0], "-o", tmp_path / "short.gguf")


def test_a_budget_gives_any_tensor_any_type_and_its_recipe_repeats_it(ingot, tmp_path, wide):
    out, recipe = tmp_path / "m.gguf", tmp_path / "plan.json"
    ingot.run("convert", wide, "--budget", "3.2MB", "-o", out, "--save-recipe", recipe)
    assert 3.1e6 < out.stat().st_size <= 3.2e6
    assert types_in(out)["token_embd.weight"] != "F32"
    assert np.isfinite(llama_cpp.last_logits(out, PROMPT)).all()
    ingot.run("convert", wide, "--recipe", recipe, "-o", tmp_path / "again.gguf")
    assert (tmp_path / "again.gguf").read_bytes() == out.read_bytes()


def test_quantized_experts_and_quantized_sources_run(ingot, tmp_path):
    model, tokenizer = tiny_decoders.save_model(tmp_path / "model", "mixtral")
    expected = outputs_of(model, tokenizer.encode(PROMPT).ids)
    ingot.run("convert", tmp_path / "model", "--quantize", "int8", "-o", tmp_path / "int8")
    ingot.run("convert", tmp_path / "model", "-o", tmp_path / "f32.gguf")
    for source in ("model", "int8", "f32.gguf"):
        ingot.run("convert", tmp_path / source, "--quantize", "q8_0", "-o", tmp_path / "q8.gguf", "--force")
        assert types_in(tmp_path / "q8.gguf")["blk.1.ffn_up_exps.weight"] == "Q8_0"
        assert relative_error(llama_cpp.last_logits(tmp_path / "q8.gguf", PROMPT), expected) < 0.1


def test_a_multimodal_model_gives_its_text_part_and_says_so(ingot, tmp_path):
    folder = tmp_path / "model"
    tiny_decoders.save_model(folder, "gemma3")
    ingot.run("convert", folder, "-o", tmp_path / "text.gguf")
    tensors = {f"language_model.{name}": value for name, value in load_file(folder / "model.safetensors").items()}
    save_file(tensors | {"vision_tower.patch.weight": torch.ones(4, 32)}, folder / "model.safetensors")
    text_config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": text_config}))
    assert "text model only" in ingot.run("convert", folder, "-o", tmp_path / "both.gguf").stderr
    assert (tmp_path / "both.gguf").read_bytes() == (tmp_path / "text.gguf").read_bytes()


def test_what_llama_cpp_would_misread_is_refused_by_name(ingot, tmp_path):
    tiny_decoders.save_model(tmp_path / "model", "qwen3")

    def refusal(change, *flags):
        folder = shutil.copytree(tmp_path / "model", tmp_path / "changed", dirs_exist_ok=True)
        change(folder)
        message = ingot.refusal("convert", folder, "-o", tmp_path / "m.gguf", *flags)
        assert not (tmp_path / "m.gguf").exists()
        return message

    def edit_tensors(edit):
        return lambda folder: save_file(edit(load_file(folder / "model.safetensors")), folder / "model.safetensors")

    assert "olmo" in refusal(lambda folder: edit_json(folder / "config.json", model_type="olmo"))
    assert "not valid JSON" in refusal(lambda folder: (folder / "config.json").write_text('{"model_type": "llama",}'))
    assert "hidden_act" in refusal(lambda folder: edit_json(folder / "config.json", hidden_act="relu"))
    assert "Whitespace" in refusal(
        lambda folder: edit_json(folder / "tokenizer.json", pre_tokenizer={"type": "Whitespace"})
    )
    assert "tokenizer.json" in refusal(lambda folder: (folder / "tokenizer.json").unlink())
    assert "q4_k_m" in refusal(lambda _: None, "--quantize", "int4")
    lost = "model.layers.1.mlp.up_proj.weight"
    assert lost in refusal(edit_tensors(lambda tensors: {k: v for k, v in tensors.items() if k != lost}))
    for kind in ("model.norm", "down_proj"):
        assert kind in refusal(
            edit_tensors(lambda tensors, kind=kind: {k: tensors[k] for k in tensors if kind not in k})
        )
    assert "blk.1." in refusal(lambda _: None, "--drop", "*layers.1.*")
    assert "score.weight" in refusal(edit_tensors(lambda tensors: tensors | {"score.weight": torch.ones(2, 64)}))
    ingot.run("convert", tmp_path / "changed", "--drop", "score.weight", "-o", tmp_path / "m.gguf")


def test_a_nan_keeps_its_tensor_from_quantizing(ingot, tmp_path):
    tiny_decoders.save_model(tmp_path, "qwen3")
    tensors = load_file(tmp_path / "model.safetensors")
    tensors["model.layers.0.mlp.up_proj.weight"][3, 3] = torch.nan
    save_file(tensors, tmp_path / "model.safetensors")
    assert "NaN" in ingot.run("convert", tmp_path, "--quantize", "q4_0", "-o", tmp_path / "m.gguf").stderr
    types = types_in(tmp_path / "m.gguf")
    assert (types["blk.0.ffn_up.weight"], types["blk.1.ffn_up.weight"]) == ("F32", "Q4_0")


@pytest.mark.parametrize(("family", "changes"), [("gpt_oss", {}), ("qwen2_moe", {"tie_word_embeddings": True})])
def test_a_budget_counts_the_tensors_that_gguf_adds(ingot, tmp_path, family, changes):
    tiny_decoders.save_model(tmp_path / "model", family, **changes)
    budget = ingot.json("convert", tmp_path / "model", "--quantize", "q5_0", "--dry-run")["output_bytes"]
    ingot.run("convert", tmp_path / "model", "--budget", budget, "-o", tmp_path / "m.gguf")
    assert 0.95 * budget < (tmp_path / "m.gguf").stat().st_size <= budget
    assert np.isfinite(llama_cpp.last_logits(tmp_path / "m.gguf", PROMPT)).all()


def test_a_ropes_own_gain_comes_back_and_a_stray_key_changes_nothing(ingot, tmp_path):
    tiny_decoders.save_model(tmp_path / "model", "qwen2")
    config = tmp_path / "model/config.json"
    rope = json.loads(config.read_text())["rope_parameters"] | {"attention_factor": 2.0}
    edit_json(config, rope_parameters=rope, layer_norm_epsilon=1e-5)
    ingot.run("convert", tmp_path / "model", "-o", tmp_path / "m.gguf")
    ingot.run("convert", tmp_path / "m.gguf", "-o", tmp_path / "back")
    before, after = (transformers.AutoModelForCausalLM.from_pretrained(tmp_path / name) for name in ("model", "back"))
    assert relative_error(outputs_of(after, list(range(40))), outputs_of(before, list(range(40)))) < 1e-4
    assert ingot.json("diff", tmp_path / "model", tmp_path / "m.gguf", "--eval", status=None)["outputs"]["kl"] < 1e-6


def test_what_llama_quantize_spares_in_other_families_is_spared(ingot, tmp_path):
    spared = ["blk.0.time_mix_first.weight", "blk.0.time_mix_w1.weight", "altup_proj.weight"]
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "rwkv6")
    for name in [*spared, "blk.0.time_mix_value.weight"]:
        writer.add_tensor(name, np.ones((4, 64), np.float32))
    for write in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
        writer.close,
    ):
        write()
    ingot.run("convert", tmp_path / "m.gguf", "--quantize", "q8_0", "-o", tmp_path / "q.gguf")
    assert types_in(tmp_path / "q.gguf") == dict.fromkeys(spared, "F32") | {"blk.0.time_mix_value.weight": "Q8_0"}


def test_merging_into_a_gguf_of_experts_keeps_its_metadata(ingot, tmp_path):
    model, _ = tiny_decoders.save_model(tmp_path / "model", "gpt_oss")
    ingot.run("convert", tmp_path / "model", "--set-metadata", "general.license=mit", "-o", tmp_path / "m.gguf")
    settings = peft.LoraConfig(r=2, target_modules=["k_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(model, settings)
    adapted.save_pretrained(tmp_path / "lora")
    ingot.run("convert", tmp_path / "m.gguf", "--merge", tmp_path / "lora", "-o", tmp_path / "merged.gguf")
    assert ingot.json("info", tmp_path / "merged.gguf")["metadata"]["general.license"] == "mit"
    expected = outputs_of(adapted, llama_cpp.tokenize(tmp_path / "m.gguf", PROMPT))
    assert relative_error(llama_cpp.last_logits(tmp_path / "merged.gguf", PROMPT), expected) < 5e-3


def test_keep_and_fit_apply_to_a_recipes_rules(ingot, tmp_path):
    tiny_decoders.save_model(tmp_path, "llama")
    recipe = tmp_path / "plan.json"
    ingot.run("convert", tmp_path, "--quantize", "q8_0", "--save-recipe", recipe, "--dry-run")
    ingot.run("convert", tmp_path, "--recipe", recipe, "--cast", "f16", "--keep", "*o_proj*", "-o", tmp_path / "m.gguf")
    types = types_in(tmp_path / "m.gguf")
    assert (types["blk.0.attn_output.weight"], types["blk.0.attn_q.weight"]) == ("F32", "Q8_0")
    tuned = ingot.json("convert", tmp_path, "--recipe", recipe, "--fit", "tuned", "--dry-run")
    assert any("balanced" in (row["note"] or "") for row in tuned["tensors"])
    assert "--quantize" in ingot.refusal("convert", tmp_path, "--fit", "tuned", "--dry-run")
