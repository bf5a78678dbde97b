"""Exports real models under each scheme and cast, and has each do its usual job in its library. It prints how near the
outputs are to the original's, and fails if an export crashes or falls below its floor.

Usage: real_use.py [REPOSITORY...]"""

import functools
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download
from onnx_models import speech
from PIL import Image
from sentence_transformers import SentenceTransformer
from sweep import MIX, RefusalError, brief, export

# The flags, and the least cosine between the outputs and the original's.
PLANS = {
    "int8": (["--quantize", "int8"], 0.99),
    "fp8": (["--quantize", "fp8"], 0.95),
    "fp8:tensor": (["--quantize", "fp8:tensor"], 0.95),
    "fp8:block128": (["--quantize", "fp8:block128"], 0.95),
    "int4": (["--quantize", "int4"], 0.7),
    "int4:g32:asym": (["--quantize", "int4:g32:asym"], 0.7),
    "nvfp4": (["--quantize", "nvfp4"], 0.7),
    "mxfp4": (["--quantize", "mxfp4"], 0.7),
    "a mix": (MIX, 0.7),
    "to f16": (["--cast", "f16"], 0.99),
    "to bf16": (["--cast", "bf16"], 0.99),
    "to fp8": (["--cast", "fp8"], 0.95),
}
GREEDY = {"max_new_tokens": 10, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}


spoken = functools.cache(speech)


def generated(model, tokenizer, **inputs):
    """The first token's logits, less their mean, and the text."""
    result = model.generate(**inputs, **GREEDY)
    logits = result["logits"][0].float()
    return logits - logits.mean(), tokenizer.decode(result["sequences"][0][-10:], skip_special_tokens=True)


def chat(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer("The capital of France is", return_tensors="pt")
    return generated(transformers.AutoModelForCausalLM.from_pretrained(folder), tokenizer, **inputs)


def translate(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    inputs = tokenizer("Translate English to German: The house is wonderful.", return_tensors="pt")
    return generated(transformers.AutoModelForSeq2SeqLM.from_pretrained(folder), tokenizer, **inputs)


def transcribe(folder):
    """The pipeline on a sentence that piper speaks, and the encoder's outputs."""
    pipeline = transformers.pipeline("automatic-speech-recognition", folder)
    sound = spoken()
    encoded = []
    pipeline.model.get_encoder().register_forward_hook(lambda module, inputs, output: encoded.append(output[0]))
    text = pipeline(sound, generate_kwargs={"language": "en", "max_new_tokens": 8, "num_beams": 1})["text"]
    return encoded[0], text


def embed(folder):
    sentences = ["A man is eating food.", "Someone has a meal.", "The stock market fell."]
    vectors = SentenceTransformer(str(folder)).encode(sentences, convert_to_tensor=True).float()
    return vectors, " ".join(f"{similarity:.2f}" for similarity in vectors[1:] @ vectors[0])


def see(folder):
    model = transformers.AutoModel.from_pretrained(folder)
    picture = np.asarray(
        Image.open(Path(__file__).parents[2] / "docs/images/window.png").convert("RGB").resize((112, 112))
    )
    pixels = torch.tensor(picture).permute(2, 0, 1)[None] / 64 - 2
    return model(pixels.to(model.dtype))[0], ""


JOBS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": chat,
    "openai/whisper-tiny": transcribe,
    "google/flan-t5-small": translate,
    "sentence-transformers/all-MiniLM-L6-v2": embed,
    "facebook/dinov2-small": see,
}


@torch.no_grad()
def failures_of(repository):
    job = JOBS[repository]
    source = snapshot_download(repository, allow_patterns=["*.json", "*.txt", "*.model", "model.safetensors"])
    expected, text = job(source)
    print(f"{repository}: {text!r}", flush=True)
    failures = 0
    for name, (flags, floor) in PLANS.items():
        with tempfile.TemporaryDirectory() as scratch:
            try:
                export(source, Path(scratch) / "out", *flags)
                outputs, text = job(f"{scratch}/out")
                cosine = torch.cosine_similarity(outputs.double().flatten(), expected.double().flatten(), 0)
                failures += not cosine >= floor
                print(f"  {name:14} {cosine:.4f} {text!r}", flush=True)
            except RefusalError as refusal:
                print(f"  {name:14} refused: {str(refusal).partition('Kept: ')[2][:100]}", flush=True)
            except Exception as error:
                failures += 1
                print(f"  {name:14} FAILED: {brief(error)}", flush=True)
    return failures


if __name__ == "__main__":
    logging.disable()
    transformers.logging.disable_progress_bar()
    sys.exit(1 if sum(failures_of(repository) for repository in sys.argv[1:] or JOBS) else 0)
