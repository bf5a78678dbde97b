"""PEFT adapters: a merged model must give the outputs of the base model with the adapter on it."""

import copy
import json

import bitsandbytes
import peft
import pytest
import tiny_decoders
import torch
import transformers
from safetensors.torch import load_file, save_file

TOKENS = torch.tensor([[1, 5, 9, 17, 3, 40, 2]])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def llama(**options):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=50, **sizes, **options))


def tied():
    return llama(tie_word_embeddings=True)


def gpt2():
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=50, n_embd=24, n_layer=2, n_head=2))


def biased():
    return llama(attention_bias=True)


def trained(model, folder, **settings):
    """The model with an adapter whose every parameter has moved, saved in the folder."""
    adapted = peft.get_peft_model(copy.deepcopy(model), peft.LoraConfig(**{"r": 4, "lora_alpha": 12} | settings))
    with torch.no_grad():
        for parameter in adapted.parameters():
            parameter += torch.randn_like(parameter) * 0.05 * parameter.requires_grad
    adapted.save_pretrained(folder)
    return adapted.eval()


def logits(model):
    with torch.no_grad():
        return model.eval()(TOKENS).logits


def loaded(folder, kind=transformers.AutoModelForCausalLM):
    model, report = kind.from_pretrained(folder, output_loading_info=True)
    assert not report["missing_keys"] and not report["mismatched_keys"]
    return model


def assert_close(ours, theirs):
    torch.testing.assert_close(logits(ours), logits(theirs), rtol=0, atol=2e-5)


EVERY = {"target_modules": "all-linear"}
ENDS = ["embed_tokens", "lm_head"]
CASES = {
    "plain": (llama, EVERY),
    "rsLoRA": (llama, EVERY | {"use_rslora": True}),
    "DoRA": (llama, EVERY | {"use_dora": True}),
    "patterns": (
        llama,
        EVERY
        | {
            "rank_pattern": {"q_proj": 7},
            "alpha_pattern": {r"layers\.1\..*_proj": 3, "^model.layers.0.mlp.up_proj": 40},
        },
    ),
    "embeddings": (llama, {"target_modules": ENDS}),
    "DoRA embeddings": (llama, {"target_modules": ENDS, "use_dora": True}),
    "saved modules": (llama, {"modules_to_save": [*ENDS, "norm"]}),
    "tied, the embedding alone": (tied, {"target_modules": ["embed_tokens"]}),
    "tied, the head alone": (tied, {"target_modules": ["lm_head"]}),
    "tied, a saved head": (tied, {"modules_to_save": ["lm_head"]}),
    "tied, both saved": (tied, {"modules_to_save": ENDS}),
    "kept tied": (tied, {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "kept tied, saved": (tied, {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    "tokens": (tied, {"trainable_token_indices": [9, 3]}),
    "biases": (biased, {"bias": "all"}),
    "a bias for B": (biased, {"lora_bias": True}),
    "Conv1D": (gpt2, {"target_modules": ["c_attn", "c_proj", "c_fc"], "lora_bias": True}),
    "Conv1D and DoRA": (gpt2, {"target_modules": ["c_attn", "c_proj", "lm_head"], "use_dora": True}),
}


@pytest.mark.parametrize("case", CASES)
def test_merging_gives_peft_s_outputs(ingot, tmp_path, case):
    make, settings = CASES[case]
    base = make()
    base.save_pretrained(tmp_path / "base")
    adapted = trained(base, tmp_path / "adapter", **settings)
    assert (logits(adapted) - logits(base)).abs().max() > 0.005
    ingot.run("convert", tmp_path / "base", "--merge", tmp_path / "adapter", "-o", tmp_path / "out")
    assert_close(loaded(tmp_path / "out"), adapted)
    if case.startswith("kept tied"):
        assert "lm_head.weight" not in load_file(tmp_path / "out/model.safetensors")


@pytest.fixture
def pair(tmp_path):
    """A saved base model, and the same with a saved adapter."""
    base = llama()
    base.save_pretrained(tmp_path / "base")
    base.name_or_path = str(tmp_path / "base")
    return base, trained(base, tmp_path / "adapter", **EVERY)


def test_an_adapter_opens_as_what_it_is(ingot, tmp_path, pair):
    adapter = tmp_path / "adapter"
    report = ingot.json("info", adapter)
    facts = dict(next(table for table in report["tables"] if table["title"] == "Adapter")["rows"])
    assert (facts["rank"], facts["alpha"], facts["base model"]) == ("4", "12", str(tmp_path / "base"))
    stored = load_file(adapter / "adapter_model.safetensors")
    assert report["parameters"] == sum(tensor.numel() for tensor in stored.values())
    name = "base_model.model.model.layers.1.mlp.down_proj"
    change = torch.tensor(ingot.values(adapter, f"{name}.delta"))
    torch.testing.assert_close(change, pair[1].get_submodule(name).get_delta_weight("default"))
    assert ingot.tensors("info", adapter, "--raw").keys() == stored.keys()
    ingot.run("convert", adapter, "--cast", "bf16", "-o", tmp_path / "copy")
    assert load_file(tmp_path / "copy/adapter_model.safetensors").keys() == stored.keys()
    assert (tmp_path / "copy/adapter_config.json").exists()


def test_several_adapters_at_their_strengths(ingot, tmp_path, pair):
    base, adapted = pair
    trained(base, tmp_path / "second", r=2)
    adapted.load_adapter(tmp_path / "second", "second")
    adapted.base_model.set_adapter(["default", "second"])
    for layer in adapted.modules():
        if isinstance(layer, peft.tuners.lora.LoraLayer):
            layer.set_scale("default", 0.5)
            layer.set_scale("second", -2)
    merges = ["--merge", tmp_path / "adapter", "--strength", "0.5", "--merge", tmp_path / "second", "--strength=-2"]
    ingot.run("convert", tmp_path / "base", *merges, "-o", tmp_path / "out")
    assert_close(loaded(tmp_path / "out"), adapted)


def test_pickled_files_and_names_without_their_root(ingot, tmp_path):
    base = gpt2()
    base.config.architectures = ["GPT2LMHeadModel"]
    base.config.save_pretrained(tmp_path / "base")
    adapted = trained(base, tmp_path / "unused", target_modules=["c_proj", "wte"])
    adapted.save_pretrained(tmp_path / "adapter", safe_serialization=False)
    for state in (base.transformer.state_dict(), base.state_dict()):
        torch.save(state, tmp_path / "base/pytorch_model.bin")
        ingot.run("convert", tmp_path / "base", "--merge", tmp_path / "adapter", "-o", tmp_path / "out", "--force")
        assert_close(loaded(tmp_path / "out"), adapted)


def test_a_grown_vocabulary_comes_with_its_tokenizer(ingot, tmp_path):
    base = tied()
    base.save_pretrained(tmp_path / "base")
    base.resize_token_embeddings(58, mean_resizing=False)
    adapted = trained(base, tmp_path / "adapter")
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=True)
    for folder in ("base", "adapter"):
        (tmp_path / folder / "tokenizer_config.json").write_text(json.dumps({"from": folder}))
    ingot.run("convert", tmp_path / "base", "--merge", tmp_path / "adapter", "-o", tmp_path / "out")
    assert_close(loaded(tmp_path / "out"), adapted)
    assert "adapter" in (tmp_path / "out/tokenizer_config.json").read_text()


@pytest.mark.parametrize(("task", "of"), [("SEQ_CLS", "Sequence"), ("TOKEN_CLS", "Token")])
def test_a_classifier_gets_its_new_head(ingot, tmp_path, task, of):
    tied().save_pretrained(tmp_path / "base")
    kind = getattr(transformers, f"AutoModelFor{of}Classification")
    base = kind.from_pretrained(tmp_path / "base", num_labels=3)
    adapted = trained(base, tmp_path / "adapter", task_type=task, bias="all")
    ingot.run("convert", tmp_path / "base", "--merge", tmp_path / "adapter", "-o", tmp_path / "out")
    merged = loaded(tmp_path / "out", kind)
    assert merged.config.architectures == [f"LlamaFor{of}Classification"]
    assert_close(merged, adapted)


def test_merging_and_quantizing_in_one_pass_equals_two(ingot, tmp_path, pair):
    base, merge, int4 = tmp_path / "base", ["--merge", tmp_path / "adapter"], ["--quantize", "int4:g32"]
    ingot.run("convert", base, *merge, *int4, "-o", tmp_path / "one", "--threads=1")
    ingot.run("convert", base, *merge, "-o", tmp_path / "merged")
    ingot.run("convert", tmp_path / "merged", *int4, "-o", tmp_path / "two")
    assert (tmp_path / "one/model.safetensors").read_bytes() == (tmp_path / "two/model.safetensors").read_bytes()


@pytest.mark.parametrize("targets", ["all-linear", ["q_proj"]])
def test_a_quantized_base(ingot, tmp_path, targets):
    llama().save_pretrained(tmp_path / "float")
    ingot.run("convert", tmp_path / "float", "--quantize", "int4:g32", "-o", tmp_path / "base")
    ingot.run("convert", tmp_path / "base", "--cast", "f32", "-o", tmp_path / "decoded")
    adapted = trained(loaded(tmp_path / "decoded"), tmp_path / "adapter", target_modules=targets)
    merge = ["convert", tmp_path / "base", "--merge", tmp_path / "adapter"]
    ingot.run(*merge, "-o", tmp_path / "out")
    assert_close(loaded(tmp_path / "out"), adapted)
    ingot.run(*merge, "--quantize", "int8", "-o", tmp_path / "again")
    effect = (logits(adapted) - logits(loaded(tmp_path / "decoded"))).norm()
    assert (logits(loaded(tmp_path / "again")) - logits(adapted)).norm() < effect / 3


def test_an_adapter_on_some_layers_of_a_bitsandbytes_model(ingot, tmp_path):
    llama().save_pretrained(tmp_path / "float")
    settings = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    base = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "float", quantization_config=settings)
    base.save_pretrained(tmp_path / "base")
    decoded = loaded(tmp_path / "float")
    for name, weight in base.named_parameters():
        if isinstance(weight, bitsandbytes.nn.Params4bit):
            decoded.get_parameter(name).data = bitsandbytes.functional.dequantize_4bit(weight.data, weight.quant_state)
    adapted = trained(decoded, tmp_path / "adapter")
    ingot.run("convert", tmp_path / "base", "--merge", tmp_path / "adapter", "-o", tmp_path / "out")
    assert_close(loaded(tmp_path / "out"), adapted)


def test_merging_into_a_gguf_equals_merging_into_its_source(ingot, tmp_path):
    tiny_decoders.save_model(tmp_path / "base", "mistral")
    trained(loaded(tmp_path / "base"), tmp_path / "adapter", **EVERY)
    ingot.run("convert", tmp_path / "base", "--cast", "f32", "-o", tmp_path / "base.gguf")
    for source, out in (("base", "one.gguf"), ("base.gguf", "two.gguf")):
        merge = ["--merge", tmp_path / "adapter", "--quantize", "q8_0"]
        ingot.run("convert", tmp_path / source, *merge, "-o", tmp_path / out)
    name = "blk.0.attn_q.weight"
    one, two, base = (ingot.values(tmp_path / f"{each}.gguf", name) for each in ("one", "two", "base"))
    assert abs(one - two).max() < abs(one - base).max() / 10


def edit_config(folder, **changes):
    path = folder / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_first_alpha_pattern_in_the_file_counts(ingot, tmp_path, pair):
    edit_config(tmp_path / "adapter", alpha_pattern={"v_proj": 1, ".*_proj": 30}, fan_in_fan_out=True)
    ingot.run("convert", tmp_path / "base", "--merge", tmp_path / "adapter", "-o", tmp_path / "out")
    assert_close(loaded(tmp_path / "out"), peft.PeftModel.from_pretrained(pair[0], tmp_path / "adapter"))


def test_what_cannot_be_merged_whole_is_refused(ingot, tmp_path, pair):
    adapter, out = tmp_path / "adapter", tmp_path / "out"
    weights = adapter / "adapter_model.safetensors"
    stored = {name: tensor.clone() for name, tensor in load_file(weights).items()}
    config = (adapter / "adapter_config.json").read_text()

    def refusal(tensors=stored, **changes):
        save_file(tensors, weights)
        (adapter / "adapter_config.json").write_text(config)
        edit_config(adapter, **changes)
        said = ingot.refusal("convert", tmp_path / "base", "--merge", adapter, "-o", out)
        assert not out.exists()
        return said

    first = next(iter(stored))
    assert "layers.7.mlp.down_proj.lora_A" in refusal({k.replace("layers.1", "layers.7"): v for k, v in stored.items()})
    assert "extra.weight" in refusal(stored | {"extra.weight": torch.ones(1)})
    assert "lacks its matrix A" in refusal({name: tensor for name, tensor in stored.items() if name != first})
    assert "does not fit" in refusal(stored | {first: torch.ones(4, 5)})
    assert "NaN" in refusal(stored | {first: stored[first] * torch.nan})
    assert "pissa" in refusal(init_lora_weights="pissa")
    assert "activated" in refusal(alora_invocation_tokens=[1])
    assert "layer_replication" in refusal(layer_replication=[[0, 2]])
    assert "IA3" in refusal(peft_type="IA3")
    assert "not a number" in refusal(lora_alpha="12")
    (adapter / "adapter_config.json").unlink()
    assert "adapter_config.json is missing" in ingot.refusal(
        "convert", tmp_path / "base", "--merge", adapter, "-o", out
    )
    assert "is not an adapter" in ingot.refusal("convert", tmp_path / "base", "--merge", tmp_path / "base", "-o", out)


def test_an_export_never_replaces_the_adapter(ingot, tmp_path, pair):
    weights = tmp_path / "adapter/adapter_model.safetensors"
    before = weights.read_bytes()
    ingot.refusal("convert", tmp_path / "base", "--merge", tmp_path / "adapter", "-o", weights, "--force")
    assert weights.read_bytes() == before
