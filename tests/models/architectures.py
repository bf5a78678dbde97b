"""Checks, for each architecture in transformers, that the layers Ingot quantizes are those its config makes
transformers expect, and that loading will not reach for a weight that is packed. It needs no downloads: the models
are built without memory, and Ingot sees their names with tiny shapes."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from built import CLI

os.environ["HF_HUB_OFFLINE"] = "1"

import torch
import transformers
from compressed_tensors.utils.match import match_named_modules
from safetensors.torch import save_file
from transformers.core_model_loading import revert_weight_conversion
from transformers.models.auto import CONFIG_MAPPING, modeling_auto

TASKS = (
    "CAUSAL_LM MASKED_LM SEQ_TO_SEQ_CAUSAL_LM SPEECH_SEQ_2_SEQ IMAGE_CLASSIFICATION IMAGE_TEXT_TO_TEXT CTC "
    "OBJECT_DETECTION"
)
COUNTS = (
    "num_hidden_layers num_layers n_layer encoder_layers decoder_layers num_experts num_local_experts n_routed_experts"
)


def shrink(config):
    for key in COUNTS.split():
        with contextlib.suppress(Exception):
            setattr(config, key, min(getattr(config, key), 8))
    for key in getattr(config, "sub_configs", {}):
        if getattr(config, key, None) is not None:
            shrink(getattr(config, key))
    return config


def faults_in(model, folder):
    """None if Ingot refuses the model."""
    state = {name: w for name, w in model.state_dict().items() if name not in model.all_tied_weights_keys}
    layer_of = {id(weight): name.removesuffix(".weight") for name, weight in state.items()}
    stored = {name: w for name, w in revert_weight_conversion(model, state).items() if w.is_floating_point()}
    tiny = {name: torch.ones([4 if size == min(w.shape) else 8 for size in w.shape]) for name, w in stored.items()}
    save_file(tiny, folder / "model.safetensors")
    model.config.to_json_file(folder / "config.json", use_diff=False)
    command = [CLI, "convert", folder, "--quantize", "int8", "-o", folder / "out", "--force", "--json"]
    done = subprocess.run(command, capture_output=True, check=False)
    if done.returncode:
        return None

    quantized = [row["name"] for row in json.loads(done.stdout)["tensors"] if row["to"] == "int8"]
    # Experts are merged and unpacked as they load, which the interop tests cover.
    found = {
        layer_of.get(id(stored[name]), name)
        for name in quantized
        if id(stored[name]) in layer_of or ".experts." not in name
    }
    config = json.loads((folder / "out/config.json").read_text())["quantization_config"]
    expected = dict(match_named_modules(model, config["config_groups"]["group_0"]["targets"], config["ignore"]))
    faults = sorted(found ^ expected.keys())
    for module in model.modules():
        module._is_hf_initialized = False
    for module in expected.values():
        del module.weight
    try:
        model.initialize_weights()
    except AttributeError:
        faults.append("reads a packed weight")
    return faults


def main():
    transformers.logging.set_verbosity_error()
    mappings = [getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES") for task in TASKS.split()]
    kinds = {(kind, name if isinstance(name, str) else name[0]) for names in mappings for kind, name in names.items()}
    counts = {"right": 0, "refused": 0, "wrong": 0, "without a usable default config": 0}
    for kind, name in sorted(kinds):
        try:
            with torch.device("meta"):
                model = getattr(transformers, name)(shrink(CONFIG_MAPPING[kind]()))
        except Exception:
            counts["without a usable default config"] += 1
            continue
        with tempfile.TemporaryDirectory() as folder:
            faults = faults_in(model, Path(folder))
        counts["refused" if faults is None else "wrong" if faults else "right"] += 1
        if faults:
            print(kind, name, faults[:3], flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return 1 if counts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main())
