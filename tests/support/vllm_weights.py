"""Decodes the quantized parameters of a layer that vLLM has loaded, in place of its kernels."""

from unittest import mock

import torch

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def leave_out_linear_kernels():
    """Has vLLM's schemes find a kernel for every layer."""
    schemes = "vllm.model_executor.layers.quantization.compressed_tensors.schemes.compressed_tensors_"
    for chooser in (
        "wNa16.choose_mp_linear_kernel",
        "w8a8_fp8.init_fp8_linear_kernel",
        "w4a4_nvfp4.init_nvfp4_linear_kernel",
        "w4a4_mxfp4.init_mxfp4_linear_kernel",
    ):
        mock.patch(schemes + chooser, return_value=mock.MagicMock(__name__="kernel")).start()


def fields(words, bits):
    """Along the last axis, lowest bits first."""
    shifts = torch.arange(0, 8 * words.element_size(), bits)
    return (words.long()[..., None] >> shifts & 2**bits - 1).flatten(-2)


def spread(scales, shape):
    for axis in (-2, -1):
        scales = scales.repeat_interleave(shape[axis] // scales.shape[axis], axis)
    return scales


def by_part(scales, layer):
    """One number for each part of a fused layer, as one for each row."""
    return scales.repeat_interleave(torch.tensor(layer.logical_widths))[:, None]


def unpacked(layer):
    """By name, the layer's quantized weights as floats."""
    parts = {name: parameter.data for name, parameter in layer.named_parameters(recurse=False)}
    weights = {}
    for name in ("weight", "w13_weight", "w2_weight"):
        if (scales := parts.get(f"{name}_scale")) is None:
            continue
        codes = parts.get(f"{name}_packed", parts.get(name))
        if codes.dtype == torch.int32:
            bits = 32 // layer.scheme.pack_factor if name == "weight" else layer.quant_method.num_bits
            values, zeros = fields(codes, bits), parts.get(f"{name}_zero_point")
            rows = values.shape[-2]
            values -= 2 ** (bits - 1) if zeros is None else spread(fields(zeros.mT, bits).mT[:rows], values.shape)
        else:
            values = E2M1[fields(codes, 4)] if codes.dtype == torch.uint8 else codes.float()
        scales = 2 ** (scales.float() - 127) if scales.dtype == torch.uint8 else scales.float()
        if (divisors := parts.get(f"{name}_global_scale")) is not None:
            scales = scales / divisors.max()
        weights[name] = values * (by_part(scales, layer) if scales.ndim == 1 else spread(scales, values.shape))
    return weights
