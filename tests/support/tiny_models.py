"""Tiny random models of the families in transformers, and what a user calls on each."""

import contextlib
import re

import torch
import transformers
from transformers.models.auto import CONFIG_MAPPING, modeling_auto

# A family is built as the first of these that it has a class for.
TASKS = (
    "SPEECH_SEQ_2_SEQ IMAGE_TEXT_TO_TEXT SEQ_TO_SEQ_CAUSAL_LM MASKED_LM CAUSAL_LM IMAGE_CLASSIFICATION CTC "
    "OBJECT_DETECTION"
)
WIDTH = 256
VOCABULARY = 384
MOST_PARAMETERS = 30_000_000

DEPTHS = r"(num|n)_(\w+_)?layers?|(en|de)coder_layers|depth|num_blocks"
COUNTS = {
    r"(\w+_)?vocab_size(_per_layer_input)?": VOCABULARY,
    r"(moe_)?num_(local_|routed_)?experts|n_routed_experts": 4,
    r"num_experts_per_tok(en)?|moe_k|moe_topk|top_k_experts|experts_per_token|zero_expert_num": 2,
    r"n_group|topk_group|first_k_dense_replace|num_dense_layers|(attn|expert)_layer_offset": 1,
    r"(attn|expert)_layer_period|full_attention_interval": 2,
    r"num_kv_shared_layers": 0,
}
WIDTHS = {
    r"(\w+_)?hidden_size|d_model|n_embd|(emb|embed|embedding|hidden|projection|model)_(dim|size)|dim": WIDTH,
    r"(\w+_)?(intermediate_(size|dim)(_mlp)?|ffn_dim|ff_dim|lora_rank)|d_ff|dff|n_inner|d_inner|mlp_dim": WIDTH,
    r"(\w+_)?(attention_heads|key_value_heads|kv_heads)|(num|n)_heads?|linear_num_\w+_heads": 2,
}

# What real configs have, and some default ones leave empty.
UNSET = {
    "num_experts_per_tok": 2,
    "top_k_experts": 2,
    "n_routed_experts": 4,
    "num_experts": 4,
    "n_shared_experts": 1,
    "moe_intermediate_size": WIDTH,
    "n_group": 1,
    "topk_group": 1,
    "pad_token_id": 0,
    "vocab_size": VOCABULARY,
    "num_key_value_heads": 2,
    "head_dim": WIDTH // 2,
}
# What no rule finds, by model_type.
SETTINGS = {
    "bamba": {"attn_layer_indices": [1]},
    "blip-2": {"image_token_index": 300},
    "blip_2_qformer": {"encoder_hidden_size": WIDTH},
    "falcon_h1": {"mamba_d_ssm": 2 * WIDTH, "mamba_n_heads": 8, "mamba_d_head": 64, "mamba_chunk_size": 8},
    "gemma4_text": {"enable_moe_block": True},
    "granitemoehybrid": {"layer_types": ["linear_attention", "full_attention"]},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "llama4_vision_model": {"vision_output_dim": WIDTH, "projector_input_dim": WIDTH, "projector_output_dim": WIDTH},
    "mimi": {"upsample_groups": WIDTH, "num_filters": 8, "num_quantizers": 2},
    "mimo_v2_flash": {"num_key_value_heads": 1},
    "recurrent_gemma": {"num_hidden_layers": 3, "lru_width": WIDTH},
    "whisper": {"max_source_positions": 32},
} | {
    f"{family}_text": {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [16, 24, 24]}}
    for family in ("glm4v", "glm_image", "glm_ocr")
}


def classes():
    """By model_type, the name of the class to build."""
    found = {}
    for mapping in [f"MODEL_FOR_{task}_MAPPING_NAMES" for task in TASKS.split()] + ["MODEL_MAPPING_NAMES"]:
        for family, name in getattr(modeling_auto, mapping).items():
            found.setdefault(family, name if isinstance(name, str) else name[0])
    return dict(sorted(found.items()))


def assign(config, key, value):
    with contextlib.suppress(Exception):
        setattr(config, key, value)


def shorten(config, depth):
    """Keeps the first layer of each kind, and at least two."""
    values = vars(config)
    assign(config, "per_layer_config", None)
    for key, layers in list(values.items()):
        if re.fullmatch(DEPTHS, key) and type(layers) is int and layers > depth:
            lists = {name: v for name, v in values.items() if isinstance(v, list | tuple) and len(v) == layers}
            kinds = [str([v[i] for name, v in lists.items() if "type" in name]) for i in range(layers)]
            kept = sorted({kinds.index(kind) for kind in kinds} | set(range(depth if len(set(kinds)) == 1 else 0)))
            assign(config, key, len(kept))
            if values.get("_out_features"):
                config._out_features = config._out_indices = None
            for name, value in lists.items():
                assign(config, name, [value[i] for i in kept])
    if isinstance(values.get("depths"), list | tuple):
        assign(config, "depths", [1] * len(config.depths))


def narrow(config):
    values = dict(vars(config))
    for key, value in values.items():
        for pattern, size in WIDTHS.items():
            if re.fullmatch(pattern, key) and type(value) is int and value > 0:
                assign(config, key, min(value, size) if size == 2 else size)
    # A head's width often follows from the model's.
    heads = values.get("num_attention_heads")
    if type(heads) is int and heads and values.get("head_dim") == (values.get("hidden_size") or 0) // heads:
        assign(config, "head_dim", WIDTH // 2)
    for count, width in (
        ("mamba_n_heads", "mamba_d_head"),
        ("num_heads", "head_dim"),
        ("n_mamba_heads", "mamba_headdim"),
    ):
        expansion = values.get("mamba_expand") or values.get("expand")
        if expansion and type(values.get(width)) is int and count in values:
            assign(config, count, expansion * WIDTH // values[width])


def shrink(config, narrows, depth):
    shorten(config, depth)
    if narrows:
        narrow(config)
    for key, value in list(vars(config).items()):
        if isinstance(value, transformers.PreTrainedConfig):
            shrink(value, narrows, depth)
        elif re.search(r"token_(id|index)$|(pad|bos|eos)_id$|padding_idx", key) and isinstance(value, int | list):
            if max(value if isinstance(value, list) else [value], default=0) >= VOCABULARY:
                assign(config, key, 100 + sum(map(ord, key)) % 280)
        elif key.endswith("suppress_tokens"):
            assign(config, key, None)
        elif key == "image_size" and type(value) is int and type(vars(config).get("patch_size")) is int:
            assign(config, key, min(value, 16 * config.patch_size))
        elif type(value) is int:
            for pattern, count in COUNTS.items():
                if re.fullmatch(pattern, key):
                    assign(config, key, min(value, count))
    for key, value in UNSET.items():
        if vars(config).get(key, 0) is None:
            assign(config, key, value)
    for key, value in SETTINGS.get(config.model_type, {}).items():
        assign(config, key, value)
    if config.is_encoder_decoder and getattr(config, "decoder_start_token_id", None) is None:
        assign(config, "decoder_start_token_id", 0)
    return config


def candidate_inputs(config):
    def setting(*keys, default):
        configs = [config, *(v for v in vars(config).values() if isinstance(v, transformers.PreTrainedConfig))]
        return next((vars(c)[key] for c in configs for key in keys if vars(c).get(key)), default)

    side = setting("image_size", default=128)
    side = [side, side] if isinstance(side, int) else list(side)[-2:]
    bins = setting("num_mel_bins", "input_feat_per_channel", "feature_projection_input_dim", default=80)
    text = {"input_ids": torch.arange(5, 13)[None]}
    image = {"pixel_values": torch.randn(1, setting("num_channels", default=3), *side)}
    return [
        text,
        image,
        text | image,
        {"input_values": torch.randn(1, 2000)},
        {"input_features": torch.randn(1, 64, bins)},
        {"input_features": torch.randn(1, bins, 2 * setting("max_source_positions", default=32))},
        {"input_values": torch.randn(1, 1, 2000)},
    ]


def numbers_in(output):
    if isinstance(output, torch.Tensor):
        return [output.flatten().float()] if output.is_floating_point() else []
    parts = output.values() if isinstance(output, dict) else output if isinstance(output, list | tuple) else []
    return [numbers for part in parts for numbers in numbers_in(part)]


@torch.no_grad()
def use(model, inputs):
    """The logits of two generated tokens or, from a model that does not generate, a forward pass's outputs."""
    inputs = {name: x.to(model.dtype) if x.is_floating_point() else x for name, x in inputs.items()}
    torch.manual_seed(0)
    if model.can_generate():
        options = {"max_new_tokens": 2, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
        return torch.cat(numbers_in(model.generate(**inputs, **options)["logits"]))
    return torch.cat(numbers_in(model(**inputs)))


def build(family, folder):
    """Saves a tiny f32 model, and returns it as loaded, with inputs that it takes. Raises if it cannot be shrunk."""
    kind = getattr(transformers, classes()[family])
    failures = []
    for narrows, depth in ((True, 2), (False, 2), (False, 1)):
        try:
            config = shrink(CONFIG_MAPPING[family](), narrows, depth)
            config = type(config).from_dict(config.to_dict())
            with torch.device("meta"):
                if (count := kind(config).num_parameters()) > MOST_PARAMETERS:
                    raise ValueError(f"it has {count} parameters")
            torch.manual_seed(0)
            kind(config).save_pretrained(folder)
            model = kind.from_pretrained(folder, dtype=torch.float32)
            candidates = sorted(candidate_inputs(config), key=lambda inputs: model.main_input_name not in inputs)
        except Exception as error:
            failures.append(error)
            continue
        for inputs in candidates:
            try:
                if not use(model, inputs).isnan().any():
                    return model, inputs
                failures.append(ValueError("it gives NaN"))
            except Exception as error:
                failures.append(error)
    raise failures[0]
