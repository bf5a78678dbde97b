"""Models of sizes that no small download has. Their weights are one random block, over and over."""

import itertools
import json
import string
import struct

import ml_dtypes
import numpy as np

BLOCK = (np.random.default_rng(0).standard_normal(1 << 23) * 0.02).astype(ml_dtypes.bfloat16).tobytes()


def write_weights(path, shapes):
    header, size = {}, 0
    for name, shape in shapes.items():
        offsets = [size, size := size + int(np.prod(shape)) * 2]
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
    text = json.dumps(header, separators=(",", ":")).encode()
    with path.open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for done in range(0, size, len(BLOCK)):
            file.write(BLOCK[: size - done])
    return path


def write_shards(folder, shapes, count):
    names, index = list(shapes), {}
    for shard in range(count):
        file = f"model-{shard + 1:05}-of-{count:05}.safetensors"
        taken = names[len(names) * shard // count : len(names) * (shard + 1) // count]
        write_weights(folder / file, {name: shapes[name] for name in taken})
        index |= dict.fromkeys(taken, file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": index}))


def write_tokenizer(folder, size):
    """Byte-level BPE of the shortest words of letters, each with every merge that makes it."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [chr(code) for code in (*printable, *range(256, 512 - len(printable)))]
    words = ("".join(word) for length in (2, 3, 4) for word in itertools.product(string.ascii_lowercase, repeat=length))
    tokens += itertools.islice(words, size - len(tokens) - 1)
    merges = [[word[:cut], word[cut:]] for word in tokens for cut in range(1, len(word))]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "added_tokens": [{"id": size - 1, "content": "</s>", "special": True, **flags}],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {token: i for i, token in enumerate(tokens)}, "merges": merges},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer, indent=2))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "</s>"}))


def write_decoder(folder, *, layers, width, inner, vocabulary=1024, experts=0, shards=1):
    """A Qwen 3, with its config and a tokenizer."""
    head = 32
    layer = {f"self_attn.{name}_proj": (width, width) for name in "qkvo"}
    layer |= {"self_attn.q_norm": (head,), "self_attn.k_norm": (head,)}
    layer |= {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    layer |= {"mlp.gate": (experts, width)} if experts else {}
    for mlp in [f"mlp.experts.{expert}" for expert in range(experts)] or ["mlp"]:
        layer |= {f"{mlp}.gate_proj": (inner, width), f"{mlp}.up_proj": (inner, width)}
        layer |= {f"{mlp}.down_proj": (width, inner)}
    shapes = {"model.embed_tokens.weight": (vocabulary, width), "model.norm.weight": (width,)}
    shapes |= {f"model.layers.{i}.{name}.weight": shape for i in range(layers) for name, shape in layer.items()}
    config = {
        "model_type": "qwen3_moe" if experts else "qwen3",
        "architectures": ["Qwen3MoeForCausalLM" if experts else "Qwen3ForCausalLM"],
        "dtype": "bfloat16",
        "vocab_size": vocabulary,
        "hidden_size": width,
        "intermediate_size": inner,
        "num_hidden_layers": layers,
        "num_attention_heads": width // head,
        "num_key_value_heads": width // head,
        "head_dim": head,
        "max_position_embeddings": 2048,
        "tie_word_embeddings": True,
        "eos_token_id": vocabulary - 1,
    }
    if experts:
        config |= {"num_experts": experts, "num_experts_per_tok": 2, "moe_intermediate_size": inner}
        config |= {"norm_topk_prob": True}
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizer(folder, vocabulary)
    write_shards(folder, shapes, shards)
    return folder
