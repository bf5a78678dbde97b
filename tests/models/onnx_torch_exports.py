"""Exports real models from torch with both of its exporters, and keeps each with a realistic input.

usage: onnx_torch_exports.py [MODEL ...]
"""

import sys
from pathlib import Path

import numpy as np

CACHE = Path.home() / ".cache/ingot/models/torch"
EXPORTERS = ("script", "dynamo")
TEXT = (
    "The lighthouse stands on a low rock at the mouth of the harbour. It was built in 1874, after two ships were lost "
    "there in one winter, and three keepers lived in it until the lamp was made automatic. Today it is a museum, and "
    "visitors who climb its ninety steps can see the whole coast on a clear day."
)


def photograph():
    """Has the spectrum of a natural image, so that no file is needed."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(224), np.fft.fftfreq(224))) + 1 / 224
    noise = np.random.default_rng(0).normal(size=(4, 224, 224))
    image = np.fft.ifft2(np.fft.fft2(noise[:3] + 2 * noise[3]) / frequency**1.2).real
    return ((image - image.mean()) / image.std() / 2)[None].astype(np.float32)


def whisper(transformers):
    from onnx_models import speech

    name = "openai/whisper-tiny"
    features = transformers.WhisperFeatureExtractor.from_pretrained(name)(speech(), sampling_rate=16000)
    return transformers.WhisperModel.from_pretrained(name).encoder, np.float32(features.input_features), {}


def classifier(name):
    return lambda transformers: (transformers.AutoModelForImageClassification.from_pretrained(name), photograph(), {})


def smollm2(transformers):
    import torch

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    ids = np.array([transformers.AutoTokenizer.from_pretrained(name).encode(TEXT)])
    options = {"use_cache": False, "attention_mask": torch.ones(ids.shape, dtype=torch.int64)}
    return transformers.AutoModelForCausalLM.from_pretrained(name), ids, options


LOADERS = {
    "Whisper": whisper,
    "ResNet": classifier("microsoft/resnet-50"),
    "ViT": classifier("google/vit-base-patch16-224"),
    "SmolLM2": smollm2,
}


def export(name):
    import torch
    import transformers

    model, example, options = LOADERS[name](transformers)

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model.float()

        def forward(self, x):
            return self.model(x, **options)[0]

    CACHE.mkdir(parents=True, exist_ok=True)
    for exporter in EXPORTERS:
        with torch.no_grad():
            torch.onnx.export(
                FirstOutput().eval(),
                (torch.from_numpy(example),),
                CACHE / f"{name}-{exporter}.onnx",
                input_names=["x"],
                dynamo=exporter == "dynamo",
                external_data=False,
                verbose=False,
            )
    np.save(CACHE / f"{name}.npy", example)


def exported(name, exporter):
    if not (CACHE / f"{name}.npy").exists():
        export(name)
    return CACHE / f"{name}-{exporter}.onnx"


def feeds(name):
    exported(name, EXPORTERS[0])
    return {"x": np.load(CACHE / f"{name}.npy")}


if __name__ == "__main__":
    for model_name in sys.argv[1:] or LOADERS:
        export(model_name)
