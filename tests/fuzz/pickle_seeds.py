"""Seeds for the fuzzers of PyTorch and NumPy files."""

import argparse
import pickle
import zipfile

import numpy as np
import torch


def make_pickle_seeds(corpus):
    weight, module = torch.randn(4, 6), torch.nn.Sequential(torch.nn.Linear(2, 2))
    views = {"t": weight.T, "s": weight[1:, ::2], "e": weight[0].expand(2, 6), "c": torch.ones(2).cfloat().conj()}
    contents = [
        {"embed_tokens.weight": weight, "lm_head.weight": weight, "fp8": weight.to(torch.float8_e5m2)} | views,
        {"model": module, "ema": module.state_dict(), "optimizer": {"state": {0: weight}, "param_groups": [{}]}},
        {"args": argparse.Namespace(a={1, 2}, b=2**70), "n": np.float32(1), "a": np.eye(2), "s": weight.to_sparse()},
    ]
    for number, content in enumerate(contents):
        for protocol in (2, 5):
            for zipped in (True, False):
                path = corpus / f"pytorch/{number}-{protocol}-{zipped}"
                torch.save(content, path, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped)
    (corpus / "pytorch/text").write_bytes(pickle.dumps({"a": [1, 2.5, "b", argparse.Namespace(c=True)]}, 0))
    with (
        zipfile.ZipFile(corpus / "pytorch/0-2-True") as old,
        zipfile.ZipFile(corpus / "pytorch/script", "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
            if "/data" in name:
                new.writestr(name.replace("/data", "/constants"), old.read(name))

    arrays = {"a": np.asfortranarray(np.ones((2, 3), ">f4")), "b": np.zeros(3000, "i2"), "c": np.zeros(1, "f4,i1")}
    np.savez(corpus / "numpy/stored", **arrays)
    np.savez_compressed(corpus / "numpy/deflated", **arrays)
    np.save(corpus / "numpy/one", arrays["a"])
