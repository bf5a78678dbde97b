"""Puts exports of tiny models through vLLM's own model classes, choice of scheme and weight loaders, on a CPU. What
they load must equal what they load from the same export made plain. Only the choice of a GPU kernel is left out.

Usage: vllm_loading.py FOLDER [FAMILY...], where FOLDER holds the models that architectures.py has made."""

import importlib
import json
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

os.environ |= {"VLLM_TARGET_DEVICE": "cpu", "VLLM_LOGGING_LEVEL": "CRITICAL", "HF_HUB_OFFLINE": "1"}

import torch
from sweep import MIX, RefusalError, apart, brief, export
from vllm.config import LoadConfig, ModelConfig, VllmConfig, set_current_vllm_config
from vllm.distributed import init_distributed_environment, initialize_model_parallel
from vllm.model_executor.model_loader.default_loader import DefaultModelLoader
from vllm.model_executor.model_loader.utils import initialize_model
from vllm.model_executor.models import registry
from vllm.utils.torch_utils import set_default_torch_dtype
from vllm_weights import leave_out_linear_kernels, unpacked

PLANS = {
    "fp8": ["--quantize", "fp8"],
    "int4": ["--quantize", "int4"],
    "int4, in part": ["--quantize", "int4", "--only", "*.0.*"],
    "mix": MIX,
}
MORE_PLANS = {name: ["--quantize", name] for name in ("int8", "fp8:block128", "fp8:tensor", "nvfp4", "mxfp4")}
# Dense, fused and expert layers take these too.
EVERY_SCHEME = ("llama", "phi3", "mixtral", "qwen3_moe", "deepseek_v3", "qwen2_5_vl", "qwen3_5_moe")

# What real configs have and vLLM reads, but transformers has no default for.
NOAUX = {"topk_method": "noaux_tc"}
WHOLE_HEADS = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [16, 24, 24], "partial_rotary_factor": 1.0}
SETTINGS = {
    "deepseek_v3": NOAUX,
    "glm4_moe": {"head_dim": 128},
    "glm4_moe_lite": NOAUX | {"first_k_dense_replace": 1},
    "glm4v": {"rope_parameters": WHOLE_HEADS},
    "glm4v_moe": {"head_dim": 128, "use_qk_norm": False},
    "glm_ocr": {"rope_parameters": WHOLE_HEADS},
    "minimax_m2": {"rotary_dim": 64, "scoring_func": "sigmoid", "use_routing_bias": True},
}
# vLLM knows these families' vision towers by the names of their releases.
RELEASED_NAMES = dict.fromkeys(
    ("gemma3", "llava", "llava_next", "paligemma"), ("--rename", "vision_tower.=vision_tower.vision_model.")
)

LAYERS = "vllm.model_executor.layers.quantization."
EXPERTS = LAYERS + "compressed_tensors.compressed_tensors_moe.compressed_tensors_moe_"


def leave_out_kernels():
    """Answers as if there were a GPU with a kernel for everything."""
    leave_out_linear_kernels()
    kernel = mock.MagicMock()
    marlin = importlib.import_module(EXPERTS + "wna16").WNA16MoEBackend.MARLIN
    for function, answer in {
        EXPERTS + "wna16.select_wna16_moe_backend": (marlin, None),
        EXPERTS + "wna16.check_moe_marlin_supports_config": True,
        EXPERTS + "w8a8_fp8.select_fp8_moe_backend": (kernel, None),
        LAYERS + "mxfp4.PackedMxfp4MoEMethod._select_backend": (kernel, None),
    }.items():
        mock.patch(function, return_value=answer).start()
    mock.patch("vllm.platforms.cpu.CpuPlatform.check_and_update_config").start()
    torch.ops._C.gelu_new = torch.ops._C.gelu_quick = kernel
    # It would inspect each model's class in a process of its own.
    mock.patch.object(registry, "_run_in_subprocess", lambda inspect: inspect()).start()


def load(folder):
    model_config = ModelConfig(str(folder), skip_tokenizer_init=True, dtype="bfloat16", enforce_eager=True)
    config = VllmConfig(model_config=model_config, load_config=LoadConfig(use_tqdm_on_load=False))
    with set_current_vllm_config(config), set_default_torch_dtype(torch.bfloat16):
        if not torch.distributed.is_initialized():
            init_distributed_environment(1, 0, f"file://{folder}.store", 0, "gloo")
            initialize_model_parallel()
        torch.manual_seed(0)
        model = initialize_model(config)
        for parameter in model.parameters():
            parameter.data.zero_()
        model.load_weights(DefaultModelLoader(config.load_config).get_all_weights(model_config, model))
    return model


def fault_in(source, flags, scratch):
    try:
        export(source, scratch / "out", *flags)
    except RefusalError:
        return "refused"
    export(scratch / "out", scratch / "plain", "--cast", "bf16")
    try:
        model = load(scratch / "out")
        loaded = dict(model.named_parameters())
        for name, layer in model.named_modules():
            loaded |= {f"{name}.{weight}": values for weight, values in unpacked(layer).items()}
        for name, expected in load(scratch / "plain").named_parameters():
            torch.testing.assert_close(loaded[name].bfloat16(), expected.bfloat16(), rtol=0.01, atol=0, msg=name)
    except Exception as error:
        return brief(error)
    return None


def check(folder):
    """The faults, by plan; or the reason that vLLM does not load even the original."""
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch) / "source"
        export(folder, source, "--cast", "bf16", *RELEASED_NAMES.get(folder.name, ()))
        config = json.loads((source / "config.json").read_text())
        (config.get("text_config") or config).update(SETTINGS.get(folder.name, {}))
        (source / "config.json").write_text(json.dumps(config))
        try:
            load(source)
        except Exception as error:
            return brief(error)
        plans = PLANS | (MORE_PLANS if folder.name in EVERY_SCHEME else {})
        return {name: fault_in(source, flags, Path(scratch)) for name, flags in plans.items()}


def main():
    leave_out_kernels()
    root = Path(sys.argv[1])
    verdicts = {"right": [], "refused": [], "wrong": [], "not loaded even when plain": []}
    for family in sys.argv[2:] or sorted(path.parent.name for path in root.glob("*/inputs.pt")):
        (kind,) = json.loads((root / family / "config.json").read_text())["architectures"]
        if kind not in registry.ModelRegistry.get_supported_archs():
            continue
        faults = apart(check, root / family)
        if not isinstance(faults, dict):
            verdict = "not loaded even when plain"
        elif set(faults.values()) - {None, "refused"}:
            verdict = "wrong"
        else:
            verdict = "right" if None in faults.values() else "refused"
        verdicts[verdict].append(family)
        print(family, verdict, "" if verdict == "right" else faults, flush=True)
    print(", ".join(f"{len(families)} {verdict}" for verdict, families in verdicts.items()))
    return 1 if verdicts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
