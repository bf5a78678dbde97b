"""A tiny random model of each family that Ingot writes as GGUF, each with a tokenizer of the family's kind."""

import io
import json
from pathlib import Path

import sentencepiece
import tokenizers
import torch
import transformers
from tokenizers import AddedToken, Regex, decoders, models, normalizers, pre_tokenizers, processors, trainers

VOCABULARY = 768
ROOT = Path(__file__).parents[2]
CORPUS = (ROOT / "core/run/evaluation.txt").read_text().splitlines()
AWKWARD = [
    "Hello  world, it's   12345 o'clock\n\n\tand I'M 3.14159!",
    " leading and trailing  ",
    "naïve café 🙂👩‍👩‍👧 模型很好 かなカナ 한국어",
    "def f(x):\n    return x**2  # HTTPServer\r\n",
]
LLAMA3 = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
LLAMA3 += r"|\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LEAD, ENDING = r"[^\r\n\p{L}\p{N}]?", "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
GPT4O = f"{LEAD}{UPPER}*{LOWER}+{ENDING}|{LEAD}{UPPER}+{LOWER}*{ENDING}"
GPT4O += r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
PATTERNS = {
    "llama-bpe": LLAMA3,
    "dbrx": LLAMA3,
    "qwen2": transformers.models.qwen2.tokenization_qwen2.PRETOKENIZE_REGEX,
    "qwen35": transformers.models.qwen3_5.tokenization_qwen3_5.PRETOKENIZE_REGEX,
    "gpt-4o": GPT4O,
    "tekken": GPT4O.replace(ENDING, "").replace("{1,3}", ""),
}


def with_bos(tokenizer):
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A", special_tokens=[("<s>", tokenizer.token_to_id("<s>"))]
    )
    return tokenizer


def byte_level(kind):
    tokenizer = tokenizers.Tokenizer(models.BPE(ignore_merges=kind in ("llama-bpe", "tekken")))
    steps = [pre_tokenizers.Digits(individual_digits=True)] if kind == "smollm" else []
    steps += [pre_tokenizers.Split(Regex(PATTERNS[kind]), "isolated")] if kind in PATTERNS else []
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [*steps, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=kind not in PATTERNS)]
    )
    if kind.startswith("qwen"):
        tokenizer.normalizer = normalizers.NFC()
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=700, initial_alphabet=alphabet, special_tokens=["<unk>", "<s>", "</s>"], show_progress=False
    )
    tokenizer.train_from_iterator(CORPUS + AWKWARD * 3, trainer)
    return with_bos(tokenizer) if kind in ("llama-bpe", "tekken") else tokenizer


def pieces(folder, prefix, keeps_model):
    """SentencePiece's own model, and the tokenizer.json that says the same."""
    saved = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=saved,
        model_type="bpe",
        vocab_size=700,
        byte_fallback=True,
        add_dummy_prefix=prefix,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    if keeps_model:
        (folder / "tokenizer.model").write_bytes(saved.getvalue())
    model = sentencepiece.SentencePieceProcessor(model_proto=saved.getvalue())
    ids = {model.id_to_piece(i): i for i in range(model.vocab_size())}
    words = [word for word, i in ids.items() if not model.is_byte(i) and i > 2]
    merges = [(w[:cut], w[cut:]) for w in words for cut in range(1, len(w)) if w[:cut] in ids and w[cut:] in ids]
    tokenizer = tokenizers.Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    steps = [normalizers.Prepend("▁")] if prefix else []
    tokenizer.normalizer = normalizers.Sequence([*steps, normalizers.Replace(" ", "▁")])
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return with_bos(tokenizer)


def word_pieces():
    tokenizer = tokenizers.BertWordPieceTokenizer()
    tokenizer.train_from_iterator(CORPUS + AWKWARD * 3, vocab_size=700, show_progress=False)
    return tokenizers.BertWordPieceTokenizer(tokenizer.get_vocab())


def save_tokenizer(folder, kind):
    """Saves one with two added tokens, as a fine-tune has, and returns it."""
    folder.mkdir(parents=True, exist_ok=True)
    if kind == "wordpiece":
        tokenizer, settings = word_pieces(), {}
    else:
        is_pieces = kind in ("spm", "spm-json", "gemma")
        tokenizer = pieces(folder, kind != "gemma", kind != "spm-json") if is_pieces else byte_level(kind)
        settings = {"bos_token": "<s>", "eos_token": "</s>", "chat_template": "{{ messages[0].content }}"}
        tokenizer.add_tokens([AddedToken("<tool>", normalized=False)])
        tokenizer.add_special_tokens(["<|turn|>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return tokenizer


SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
LINEAR = {
    "num_hidden_layers": 4,
    "head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 32,
    "linear_value_head_dim": 32,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e5, "mrope_section": [2, 1, 1]},
}
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 8}
GEMMA4 = {
    "num_hidden_layers": 4,
    "head_dim": 16,
    "global_head_dim": 32,
    "sliding_window": 8,
    "layer_types": ["sliding_attention", "full_attention"] * 2,
    "vocab_size_per_layer_input": VOCABULARY,
}
LLAMA3_ROPE = {"rope_type": "llama3", "rope_theta": 5e4, "factor": 8.0, "low_freq_factor": 1.0}
LLAMA3_ROPE |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 256}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1 + i / 8 for i in range(6)], "long_factor": [4.0] * 6}

#: By name: the model type, the kind of tokenizer, and the config.
FAMILIES = {
    "llama": ("llama", "llama-bpe", {"rope_parameters": LLAMA3_ROPE, "attention_bias": True}),
    "mistral": ("mistral", "tekken", {"head_dim": 32, "sliding_window": None}),
    "mixtral": ("mixtral", "spm", {"num_local_experts": 4}),
    "smollm3": ("smollm3", "llama-bpe", {"num_hidden_layers": 5}),
    "qwen2": ("qwen2", "qwen2", {"tie_word_embeddings": True, "rope_parameters": YARN}),
    "qwen2_moe": ("qwen2_moe", "dbrx", EXPERTS | {"shared_expert_intermediate_size": 64}),
    "qwen3": ("qwen3", "smollm", {"head_dim": 32}),
    "qwen3_moe": ("qwen3_moe", "qwen2", EXPERTS | {"norm_topk_prob": True}),
    "qwen3_5": ("qwen3_5_text", "qwen35", LINEAR),
    "qwen3_5_moe": ("qwen3_5_moe_text", "qwen35", LINEAR | EXPERTS | {"shared_expert_intermediate_size": 64}),
    "gemma2": ("gemma2", "gemma", GEMMA | {"attn_logit_softcapping": 5.0, "final_logit_softcapping": 8.0}),
    "gemma3": ("gemma3_text", "gemma", GEMMA | {"num_hidden_layers": 6}),
    "gemma3, other scale": (
        "gemma3_text",
        "gemma",
        GEMMA | {"query_pre_attn_scalar": 8, "layer_types": ["sliding_attention", "full_attention"]},
    ),
    "gemma4": (
        "gemma4_text",
        "gemma",
        GEMMA4 | {"hidden_size_per_layer_input": 32, "num_kv_shared_layers": 2, "use_double_wide_mlp": True},
    ),
    "gemma4_moe": (
        "gemma4_text",
        "gemma",
        GEMMA4
        | {"hidden_size_per_layer_input": 0, "enable_moe_block": True, "num_experts": 4, "top_k_experts": 2}
        | {"moe_intermediate_size": 32, "attention_k_eq_v": True, "num_global_key_value_heads": 1},
    ),
    "phi3": (
        "phi3",
        "spm-json",
        {"partial_rotary_factor": 0.75, "original_max_position_embeddings": 512, "rope_parameters": LONG_ROPE},
    ),
    "gpt_oss": (
        "gpt_oss",
        "gpt-4o",
        {"num_local_experts": 4, "num_experts_per_tok": 2, "head_dim": 16, "sliding_window": 8}
        | {"rope_parameters": YARN | {"truncate": True}},
    ),
    "gpt2": ("gpt2", "gpt-2", {"n_ctx": 1024}),
    "bert": ("bert", "wordpiece", {}),
}


def save_model(folder, name, **changes):
    """Saves the model and its tokenizer, and returns both."""
    model_type, kind, options = FAMILIES[name]
    sizes = dict(SIZES)
    if name in ("gpt2", "bert"):
        del sizes["num_key_value_heads"]
    if name == "gpt2":
        del sizes["intermediate_size"]
    config = transformers.AutoConfig.for_model(model_type, **json.loads(json.dumps(sizes | options | changes)))
    torch.manual_seed(0)
    maker = transformers.AutoModel if name == "bert" else transformers.AutoModelForCausalLM
    model = maker.from_config(config, attn_implementation="eager", dtype=torch.float32).eval()
    with torch.no_grad():
        # As initialized, norms and biases would hide a mistake, and attention would be uniform.
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.1)
    model.save_pretrained(folder)
    return model, save_tokenizer(folder, kind)
