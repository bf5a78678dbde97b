"""What transformers makes of our exports."""

import json

import pytest
import tiny_models
import torch
import transformers
from handmade import config_of
from safetensors.torch import load_file

SCHEMES = [
    "int8",
    "int8:g32:asym",
    "fp8",
    "fp8:tensor",
    "fp8:block128",
    "int4",
    "int4:g32:asym",
    "int4:channel",
    "nvfp4",
    "mxfp4",
]
SIZES = {
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": 64,
}
TOKENS = torch.arange(12)[None]


def save(kind, folder, **config):
    torch.manual_seed(0)
    kind(kind.config_class(**config)).to(torch.bfloat16).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llama")
    return save(transformers.LlamaForCausalLM, folder, **SIZES, num_key_value_heads=2, tie_word_embeddings=True)


def assert_loads_as_ingot_reads(ingot, kind, folder, may_lack=()):
    """Nothing is missing or unexpected, and every weight equals the one that Ingot decodes."""
    ingot.run("convert", folder, "--cast", "bf16", "-o", ingot.scratch / "plain", "--force")
    assert "quantization_config" not in config_of(ingot.scratch / "plain")
    plain = kind.from_pretrained(ingot.scratch / "plain")
    model, report = kind.from_pretrained(folder, output_loading_info=True)
    assert not [key for keys in report.values() for key in keys if not key.startswith(may_lack)]
    model(TOKENS)  # The first call unpacks a mix of schemes.
    loaded = model.state_dict()
    for name, expected in plain.state_dict().items():
        assert name.startswith(may_lack) or torch.equal(loaded[name], expected), name


@pytest.mark.parametrize("fit", ["minmax", "search"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_loads_as_previewed(ingot, llama, tmp_path, scheme, fit):
    flags = ["--quantize", scheme, "--fit", fit]
    previewed = ingot.tensors("convert", llama, *flags, "--dry-run")
    assert sum(row["to"] != "bf16" for row in previewed.values()) == 14
    ingot.run("convert", llama, *flags, "-o", tmp_path)
    assert_loads_as_ingot_reads(ingot, transformers.LlamaForCausalLM, tmp_path)
    for row in ingot.json("diff", llama, tmp_path, status=1)["tensors"]:
        assert row["max_abs_error"] == previewed[row["name"]]["max_abs_error"]


def test_schemes_mix_in_sharded_output_under_any_prefix(ingot, llama, tmp_path):
    rules = [
        {"quantize": "int4:g32"},
        {"quantize": "fp8", "only": ["*.0.self_attn.*"]},
        {"quantize": "nvfp4", "only": ["*.1.mlp.*"]},
        {"action": "keep", "only": ["*.0.mlp.down_proj.*"]},
    ]
    (tmp_path / "plan.json").write_text(json.dumps({"ingot_recipe": 1, "rules": rules}))
    ingot.run("convert", llama, "--recipe", tmp_path / "plan.json", "--shard-size", "200kB", "-o", tmp_path / "out")
    assert_loads_as_ingot_reads(ingot, transformers.LlamaForCausalLM, tmp_path / "out")
    assert_loads_as_ingot_reads(ingot, transformers.LlamaModel, tmp_path / "out")


def test_quantized_output_can_be_quantized_further(ingot, llama, tmp_path):
    ingot.run("convert", llama, "--quantize", "int8", "-o", tmp_path / "a")
    ingot.run("convert", tmp_path / "a", "--quantize", "int4", "--only", "*.mlp.*", "-o", tmp_path / "b")
    assert {row.get("scheme") for row in ingot.tensors("info", tmp_path / "b").values()} == {None, "int8", "int4:g128"}
    assert_loads_as_ingot_reads(ingot, transformers.LlamaForCausalLM, tmp_path / "b")


def test_a_fused_group_is_converted_together_with_one_global_scale(ingot, llama, tmp_path):
    flags = ["--quantize", "nvfp4", "--only", "*.0.self_attn.q_proj.weight", "-o", tmp_path]
    rows = ingot.tensors("convert", llama, *flags)
    assert "q_proj" in rows["model.layers.0.self_attn.v_proj.weight"]["note"]
    scales = [float(part) for name, part in load_file(tmp_path / "model.safetensors").items() if "global" in name]
    assert len(scales) == 3
    assert len(set(scales)) == 1
    assert_loads_as_ingot_reads(ingot, transformers.LlamaForCausalLM, tmp_path)


def test_a_bert_loads_for_any_task(ingot, tmp_path):
    source = save(transformers.BertForMaskedLM, tmp_path / "bert", **SIZES)
    ingot.run("convert", source, "--quantize", "int4", "--keep", "*.1.output.dense.*", "-o", tmp_path / "out")
    assert_loads_as_ingot_reads(ingot, transformers.BertForMaskedLM, tmp_path / "out")
    assert_loads_as_ingot_reads(ingot, transformers.BertModel, tmp_path / "out", may_lack=("pooler", "cls"))


@pytest.mark.parametrize(
    ("scheme", "suits_experts"), [("int4", True), ("fp8", True), ("nvfp4", False), ("int4:asym", False)]
)
def test_experts_take_only_what_loads_rightly(ingot, tmp_path, scheme, suits_experts):
    source = save(
        transformers.MixtralForCausalLM, tmp_path / "moe", **SIZES, num_key_value_heads=2, num_local_experts=2
    )
    rows = ingot.tensors("convert", source, "--quantize", scheme, "-o", tmp_path / "out")
    assert rows["model.layers.0.block_sparse_moe.gate.weight"]["kept"] == "a router"
    assert (rows["model.layers.0.block_sparse_moe.experts.1.w2.weight"]["kept"] is None) == suits_experts
    assert_loads_as_ingot_reads(ingot, transformers.MixtralForCausalLM, tmp_path / "out")


def test_conv1d_is_refused_and_can_still_be_cast(ingot, tmp_path):
    source = save(transformers.GPT2LMHeadModel, tmp_path / "gpt2", n_embd=128, n_layer=1, n_head=2, vocab_size=64)
    assert "Conv1D" in ingot.refusal("convert", source, "--quantize", "int8", "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    ingot.run("convert", source, "--cast", "f16", "-o", tmp_path / "out")
    assert transformers.GPT2LMHeadModel.from_pretrained(tmp_path / "out").dtype == torch.float16


def test_a_budget_gives_a_model_that_loads(ingot, llama, tmp_path):
    ingot.run("convert", llama, "--budget", "800kB", "-o", tmp_path)
    assert 720_000 <= (tmp_path / "model.safetensors").stat().st_size <= 800_000
    assert_loads_as_ingot_reads(ingot, transformers.LlamaForCausalLM, tmp_path)


def tiny(family, folder):
    model, inputs = tiny_models.build(family, folder)
    return type(model), inputs


def assert_works_as_ingot_reads(ingot, kind, folder, use):
    """What a user calls first gives what it gives on the weights that Ingot decodes."""
    ingot.run("convert", folder, "--cast", "f32", "-o", ingot.scratch / "plain", "--force")
    outputs, expected = (use(kind.from_pretrained(path)) for path in (folder, ingot.scratch / "plain"))
    # compressed-tensors unpacks nvfp4 through bf16.
    assert (outputs - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize(
    ("family", "scheme"),
    [
        ("whisper", "int4"),
        ("t5", "fp8"),
        ("t5", "int8"),
        ("dinov3_vit", "int8"),
        ("nomic_bert", "int4"),
        ("llama", "nvfp4"),
        ("llama", "mxfp4"),
    ],
)
def test_an_f32_model_does_its_usual_job(ingot, tmp_path, family, scheme):
    kind, inputs = tiny(family, tmp_path / "in")
    assert "unchecked" not in ingot.run("convert", tmp_path / "in", "--quantize", scheme, "-o", tmp_path / "out").stderr
    assert_works_as_ingot_reads(ingot, kind, tmp_path / "out", lambda model: tiny_models.use(model, inputs))


@pytest.mark.parametrize("flags", [["--quantize", "int8"], ["--budget", "1MB"], ["--recipe", "mix.json"]])
def test_a_sentence_transformer_works_without_a_call_of_the_whole_model(ingot, tmp_path, monkeypatch, flags):
    source = save(transformers.BertModel, tmp_path / "in", **SIZES, max_position_embeddings=16)
    (source / "modules.json").write_text("[]")
    monkeypatch.chdir(tmp_path)
    rules = [{"quantize": "int4"}, {"quantize": "int8", "only": ["*.0.*"]}]
    (tmp_path / "mix.json").write_text(json.dumps({"ingot_recipe": 1, "rules": rules}))
    ingot.run("convert", source, *flags, "-o", tmp_path / "out")
    assert len(config_of(tmp_path / "out")["quantization_config"]["config_groups"]) == 1
    assert_works_as_ingot_reads(
        ingot, transformers.BertModel, tmp_path / "out", lambda model: model.forward(TOKENS)[0].float()
    )


def test_a_second_scheme_for_a_model_that_takes_one_leaves_the_first_plain(ingot, tmp_path):
    kind, inputs = tiny("whisper", tmp_path / "in")
    ingot.run("convert", tmp_path / "in", "--quantize", "int8", "-o", tmp_path / "a")
    rows = ingot.tensors("convert", tmp_path / "a", "--quantize", "int4", "--only", "*.fc1.*", "-o", tmp_path / "b")
    assert "only one scheme" in rows["model.encoder.layers.0.fc2.weight"]["note"]
    assert_works_as_ingot_reads(ingot, kind, tmp_path / "b", lambda model: tiny_models.use(model, inputs))


@pytest.mark.parametrize("experts", ["int8", "int4:g32:asym"])
def test_shared_experts_may_differ_from_the_routed_ones(ingot, tmp_path, experts):
    kind, inputs = tiny("deepseek_v3", tmp_path / "in")
    rules = [
        {"quantize": "int4:g32:asym"},
        {"quantize": "int4:g64", "only": ["*.shared_experts.*"]},
        {"quantize": experts, "only": ["*.experts.*"]},
    ]
    (tmp_path / "plan.json").write_text(json.dumps({"ingot_recipe": 1, "rules": rules}))
    ingot.run("convert", tmp_path / "in", "--recipe", tmp_path / "plan.json", "-o", tmp_path / "out")
    assert_works_as_ingot_reads(ingot, kind, tmp_path / "out", lambda model: tiny_models.use(model, inputs))


@pytest.mark.parametrize("family", ["dinov2", "llama4_text", "gpt2"])
def test_a_refusal_names_a_cast_that_works(ingot, tmp_path, family):
    kind, inputs = tiny(family, tmp_path / "in")
    config = config_of(tmp_path / "in")
    (tmp_path / "in/config.json").write_text(json.dumps({key: config[key] for key in config if key != "dtype"}))
    assert "a cast to f16 or fp8 works" in ingot.refusal("convert", tmp_path / "in", "--quantize", "fp8", "--dry-run")
    rows = ingot.tensors("convert", tmp_path / "in", "--cast", "fp8", "-o", tmp_path / "out")
    assert {row["to"] for name, row in rows.items() if "norm" in name or "ln_" in name or "bias" in name} == {"f32"}
    assert "f8e4m3fn" in {row["to"] for row in rows.values()}
    assert_works_as_ingot_reads(ingot, kind, tmp_path / "out", lambda model: tiny_models.use(model, inputs))


def test_a_resnet_is_not_cast_to_fp8(ingot, tmp_path):
    source = save(transformers.ResNetModel, tmp_path / "in", hidden_sizes=[16], depths=[1], embedding_size=8)
    assert "f16 works" in ingot.run("convert", source, "--cast", "fp8", "-o", tmp_path / "out").stderr
    ingot.run("diff", source, tmp_path / "out")
