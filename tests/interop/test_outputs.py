"""Running a model: --eval against transformers, and what --fit tuned makes of that."""

import json
import os
import shutil

import llama_cpp
import numpy as np
import pytest
import tiny_decoders
import torch
import transformers
from safetensors.torch import load_file

RUNNABLE = [family for family in tiny_decoders.FAMILIES if family != "bert"]
TEXT = "\n".join([*tiny_decoders.AWKWARD, "e\u0301 a<tool>b", *tiny_decoders.CORPUS])[:1800]


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "text.txt"
    path.write_bytes(TEXT.encode())
    return path


def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, attn_implementation="eager")


def save_uneven_model(folder, family):
    """Tuning gains nothing where all inputs are alike, so this one has loud and quiet channels, as trained ones do."""
    model, tokenizer = tiny_decoders.save_model(folder, family)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith(("layernorm.weight", "ln_1.weight", "ln_2.weight")):
                parameter[::16] += 4
            # Gemma 4 has no attention scale but this gain, and without one any change at all moves its attention.
            if family == "gemma4" and name.endswith("k_norm.weight"):
                parameter *= len(parameter) ** -0.5
    model.save_pretrained(folder)
    return model, tokenizer


def outputs_by_transformers(before, after, ids):
    divergences, same, losses = [], [], ([], [])
    for window in torch.tensor(ids).split(512):
        with torch.no_grad():
            a, b = (model(window[None]).logits[0].double().log_softmax(-1) for model in (before, after))
        divergences.append((a.exp() * (a - b)).sum(-1))
        same.append(a.argmax(-1) == b.argmax(-1))
        for loss, logs in zip(losses, (a, b), strict=True):
            loss.append(-logs[:-1].gather(1, window[1:, None]))
    return {
        "tokens": len(ids),
        "kl": torch.cat(divergences).mean().item(),
        "same_top": torch.cat(same).double().mean().item(),
        "perplexity_before": torch.cat(losses[0]).mean().exp().item(),
        "perplexity_after": torch.cat(losses[1]).mean().exp().item(),
    }


def assert_agree(outputs, expected, within=2e-3):
    assert outputs["tokens"] == expected["tokens"] > 512
    assert {key: outputs[key] for key in expected} == pytest.approx(expected, rel=within)


@pytest.mark.parametrize("family", RUNNABLE)
def test_each_family_runs_as_in_transformers_from_a_folder_and_from_a_gguf(ingot, tmp_path, family):
    model, tokenizer = tiny_decoders.save_model(tmp_path / "model", family)
    other = shutil.copytree(tmp_path / "model", tmp_path / "other")
    changed = load(other)
    with torch.no_grad():
        for parameter in changed.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.01)
    changed.save_pretrained(other)
    # A Prepend normalizer would put a space after the added token too, which transformers' own class does not.
    sample = TEXT.replace("<tool>", "") if tiny_decoders.FAMILIES[family][1].startswith("spm") else TEXT
    (tmp_path / "text.txt").write_bytes(sample.encode())
    expected = outputs_by_transformers(model, changed, tokenizer.encode(sample).ids)
    for name in ("model", "other"):
        ingot.run("convert", tmp_path / name, "-o", tmp_path / f"{name}.gguf")
    for a, b in (("model", "other"), ("model.gguf", "other"), ("model", "other.gguf")):
        report = ingot.json("diff", tmp_path / a, tmp_path / b, "--eval-text", tmp_path / "text.txt", status=1)
        assert_agree(report["outputs"], expected)


def test_a_sliding_window_and_stacked_experts_are_followed(ingot, tmp_path, text):
    model, tokenizer = tiny_decoders.save_model(tmp_path, "mistral", sliding_window=16)
    expected = outputs_by_transformers(model, model, tokenizer.encode(TEXT).ids)
    assert_agree(ingot.json("diff", tmp_path, tmp_path, "--eval-text", text)["outputs"], expected)
    model, tokenizer = tiny_decoders.save_model(tmp_path, "qwen3_moe")
    model.save_pretrained(tmp_path, save_original_format=False)
    assert "model.layers.0.mlp.experts.gate_up_proj" in load_file(tmp_path / "model.safetensors")
    expected = outputs_by_transformers(model, model, tokenizer.encode(TEXT).ids)
    assert_agree(ingot.json("diff", tmp_path, tmp_path, "--eval-text", text)["outputs"], expected)


@pytest.mark.parametrize(
    ("family", "scheme"),
    [("llama", "int4:g32"), ("gemma3", "int4:g32:asym"), ("phi3", "int8"), ("mixtral", "int4:g32"), ("qwen3", "fp8")],
)
def test_tuning_does_less_damage_and_the_preview_is_of_the_export(ingot, tmp_path, text, family, scheme):
    model, tokenizer = save_uneven_model(tmp_path / "model", family)
    convert = ("convert", tmp_path / "model", "--quantize", scheme, "--eval-text", text)
    plain = ingot.json(*convert, "--dry-run")
    previewed = ingot.json(*convert, "--fit", "tuned", "--dry-run")
    written = ingot.json(*convert, "--fit", "tuned", "-o", tmp_path / "out", "--threads", 1)
    assert written["outputs"] == previewed["outputs"]
    assert written["output_bytes"] == plain["output_bytes"]
    assert previewed["outputs"]["kl"] < (1 if scheme == "fp8" else 0.8) * plain["outputs"]["kl"]
    norm = next(row for row in previewed["tensors"] if row["name"].endswith("0.input_layernorm.weight"))
    assert "balanced" in norm["note"]
    assert norm["max_abs_error"] > 0
    sample = text.read_bytes().decode()
    if family not in ("phi3", "mixtral"):
        expected = outputs_by_transformers(model, load(tmp_path / "out"), tokenizer.encode(sample).ids)
        assert_agree(previewed["outputs"], expected, 0.05)


def test_tuned_bytes_do_not_depend_on_the_threads_and_kept_tensors_stay(ingot, tmp_path):
    tiny_decoders.save_model(tmp_path / "model", "qwen3")
    kept = ["model.layers.0.post_attention_layernorm.weight", "model.layers.1.self_attn.o_proj.weight"]
    flags = ["--quantize", "int4:g32", "--fit", "tuned", *(f"--keep={name}" for name in kept)]
    for threads in (1, os.cpu_count()):
        ingot.run("convert", tmp_path / "model", *flags, "--threads", threads, "-o", tmp_path / str(threads), "--force")
    ingot.run("diff", tmp_path / "1", tmp_path / str(os.cpu_count()))
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("model", "1"))
    assert all(torch.equal(before[name], after[name]) for name in kept)


@llama_cpp.needed
@pytest.mark.parametrize("family", ["llama", "qwen2_moe", "gemma2", "qwen3_5", "gemma4", "gpt_oss", "gpt2"])
def test_a_tuned_gguf_is_closer_in_llama_cpp(ingot, tmp_path, family):
    save_uneven_model(tmp_path / "model", family)
    ingot.run("convert", tmp_path / "model", "-o", tmp_path / "full.gguf")
    llama_cpp.save_logits(
        tmp_path / "full.gguf", tiny_decoders.ROOT / "core/run/evaluation.txt", tmp_path / "logits", 4
    )
    divergences = {}
    # Only the layers, since an embedding has no inputs to tune it by. From a GGUF, the experts come stacked.
    flags = ["--quantize", "q5_0", "--only", "*.[0-9].*", "-o", tmp_path / "m.gguf", "--force"]
    for source, fit in (("model", "search"), ("model", "tuned"), ("full.gguf", "tuned")):
        ingot.run("convert", tmp_path / source, "--fit", fit, *flags)
        divergences[source, fit] = llama_cpp.divergence(tmp_path / "m.gguf", tmp_path / "logits")
    assert max(divergences["model", "tuned"], divergences["full.gguf", "tuned"]) < 0.85 * divergences["model", "search"]


def test_a_tuned_budget_beats_a_plain_one(ingot, tmp_path, text):
    tiny_decoders.save_model(tmp_path, "llama")
    flags = ("convert", tmp_path, "--for", "llama.cpp", "--budget", "150KB", "--dry-run", "--eval-text", text)
    plain, tuned = ingot.json(*flags), ingot.json(*flags, "--fit", "tuned")
    assert tuned["output_bytes"] <= 150_000
    assert tuned["outputs"]["kl"] < 0.8 * plain["outputs"]["kl"]


def test_what_cannot_be_run_is_refused_before_anything_is_written(ingot, tmp_path):
    tiny_decoders.save_model(tmp_path / "bert", "bert")
    out = tmp_path / "out.gguf"
    assert "bert" in ingot.refusal("convert", tmp_path / "bert", "--quantize", "q8_0", "--eval", "-o", out)
    assert "bert" in ingot.refusal("convert", tmp_path / "bert", "--quantize", "q8_0", "--fit", "tuned", "-o", out)
    folder = tmp_path / "model"
    tiny_decoders.save_model(folder, "llama")
    tune = ("convert", folder, "--quantize", "q8_0", "--fit", "tuned", "-o", out, "--calibration-text", tmp_path / "t")
    for content, cause in ((b"caf\xe9", "UTF-8"), (b"Too short.", "at least"), (b"a" * (2**20 + 1), "limit")):
        (tmp_path / "t").write_bytes(content)
        assert cause in ingot.refusal(*tune)
    config = json.loads((folder / "config.json").read_text())
    for change, cause in (({"hidden_act": "gelu"}, "hidden_act"), ({"rope_parameters": {"rope_type": "new"}}, "rope")):
        (folder / "config.json").write_text(json.dumps(config | change))
        assert cause in ingot.refusal("diff", folder, folder, "--eval")
    assert not out.exists()


def test_the_two_built_in_texts_share_no_phrase():
    def phrases(name):
        words = (tiny_decoders.ROOT / "core/run" / name).read_text().lower().split()
        return set(map(tuple, np.lib.stride_tricks.sliding_window_view(words, 5)))

    assert phrases("calibration.txt") & phrases("evaluation.txt") == set()
