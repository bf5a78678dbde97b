"""Ingot reads what onnx writes, and its clean copy is the same model."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_support import build, normal, save, session, stored_tensors

OPAQUE = ["STRING", "COMPLEX64", "COMPLEX128", "FLOAT6E2M3", "FLOAT6E3M2"]
NUMERIC = [name for name in TensorProto.DataType.keys() if name not in ["UNDEFINED", *OPAQUE]]  # noqa: SIM118


def holding(*tensors, **options):
    return helper.make_model(helper.make_graph([], "test", [], [], tensors, **options))


def assert_copies(ingot, path):
    copy = path.with_name("copy.onnx")
    ingot.run("convert", path, "-o", copy)
    assert copy.read_bytes() == path.read_bytes()


def sample(name):
    """An odd number of values that reach both ends of the type."""
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name))
    if "INT" in name:
        bits, signed = int(name.split("INT")[1]), not name.startswith("U")
        low, high = -signed * 2 ** (bits - 1), 2 ** (bits - signed) - 1
        return np.array([low, high, 0, 1, low + 1], dtype)
    return np.array([1, 0.5, 4, 2, 1] if name == "FLOAT8E8M0" else [1, -0.5, 0, -6, 1.5]).astype(dtype)


@pytest.mark.parametrize("name", NUMERIC)
def test_every_type_raw_and_in_its_typed_field(ingot, tmp_path, name):
    values = sample(name)
    typed = helper.make_tensor("typed", getattr(TensorProto, name), values.shape, values)
    path = save(holding(numpy_helper.from_array(values, "raw"), typed), tmp_path / "m.onnx")
    assert not typed.HasField("raw_data")
    for tensor in ("raw", "typed"):
        assert ingot.values(path, tensor).tolist() == values.tolist()
    assert_copies(ingot, path)


def test_types_without_values_are_listed_and_copied(ingot, tmp_path):
    tensors = [helper.make_tensor("STRING", TensorProto.STRING, [3], [b"a", b"", b"\xff"])]
    tensors += [helper.make_tensor(name, getattr(TensorProto, name), [5], sample(name)) for name in OPAQUE[1:]]
    path = save(holding(*tensors), tmp_path / "m.onnx")
    listed = ingot.tensors("info", path)
    assert [listed[name]["dtype"] for name in OPAQUE] == ["string", "c64", "c128", "f6e2m3", "f6e3m2"]
    ingot.run("check", path)
    assert_copies(ingot, path)


@pytest.mark.parametrize("indices", [[1, 5, 11], [[0, 1], [1, 1], [2, 3]]])
def test_a_sparse_tensor_reads_as_dense(ingot, tmp_path, indices):
    values = numpy_helper.from_array(np.array([1, 2, 3], np.float32), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [3, 4])
    path = save(holding(sparse_initializer=[sparse]), tmp_path / "m.onnx")
    assert ingot.values(path, "s").tolist() == [[0, 1, 0, 0], [0, 2, 0, 0], [0, 0, 0, 3]]
    assert_copies(ingot, path)


def test_tensors_are_found_wherever_they_live(ingot, tmp_path):
    model = build(
        """(float[2] x, bool c) => (float[2] y) {
            floats = Constant<value_floats = [1.5, 2.5]>()
            one = Constant<value_int = 7>()
            words = Constant<value_strings = ["a", "b"]>()
            a = local.f(x)
            y = If(c) <
                then_branch = t () => (float[2] z) { inner = Constant()  z = Add(a, inner) },
                else_branch = e () => (float[2] z) <float[2] own = {3, 4}> { z = Add(floats, own) }>
        }""",
        functions='<domain: "local", opset_import: ["" : 17]> f (p) => (q) { held = Constant()  q = Add(p, held) }',
        inner=normal(2),
        held=normal(2, seed=1),
    )
    model.functions[0].attribute_proto.append(helper.make_attribute("default", numpy_helper.from_array(normal(3))))
    model.training_info.add().algorithm.initializer.append(numpy_helper.from_array(normal(4), "rate"))
    path = save(model, tmp_path / "m.onnx")
    expected = {"floats": [1.5, 2.5], "one": 7, "own": [3, 4], "inner": normal(2), "held": normal(2, seed=1)}
    expected |= {"f.default": normal(3), "rate": normal(4)}
    assert set(ingot.tensors("info", path)) == {*expected, "words"}
    for name, values in expected.items():
        np.testing.assert_array_equal(ingot.values(path, name), values)
    assert_copies(ingot, path)


def test_a_copy_of_external_data_is_the_same_model(ingot, tmp_path):
    text = "(float[1, 64] x) => (float[8, 8] y) { a = MatMul(x, w)  y = Reshape(a, shape) }"
    model = build(text, w=normal(64, 64), shape=np.array([8, 8]))
    path = save(model, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    copy = tmp_path / "elsewhere" / "copy.onnx"
    copy.parent.mkdir()
    ingot.run("convert", path, "-o", copy)
    assert onnx.load(copy) == onnx.load(path)
    assert [len(t.external_data) for t in onnx.load(copy, load_external_data=False).graph.initializer] == [3, 0]
    assert session(copy).run(None, {"x": normal(1, 64)})[0].shape == (8, 8)


def test_metadata_is_read_and_edited(ingot, tmp_path):
    model = holding()
    helper.set_model_props(model, {"keep": "1", "change": "2", "remove": "3"})
    path = save(model, tmp_path / "m.onnx")
    assert ingot.json("info", path)["metadata"] == {"keep": "1", "change": "2", "remove": "3"}
    ingot.run("convert", path, "-o", tmp_path / "out.onnx", "--set-metadata", "change=4", "--remove-metadata", "remove")
    assert {p.key: p.value for p in onnx.load(tmp_path / "out.onnx").metadata_props} == {"keep": "1", "change": "4"}


def test_the_weights_go_to_safetensors(ingot, tmp_path):
    from safetensors.numpy import load_file

    model = build("(float[4] x) => (float[4] y) { b = Constant()  y = Add(w, b) }", w=normal(4), b=normal(4, seed=1))
    ingot.run("convert", save(model, tmp_path / "m.onnx"), "-o", tmp_path / "w.safetensors")
    np.testing.assert_equal(load_file(tmp_path / "w.safetensors"), stored_tensors(model))


@pytest.mark.parametrize(("shape", "status"), [((2, 1, 256), 0), ((2, 256), 1)])
def test_zeros_are_a_warning_in_a_matrix_and_not_in_a_first_state(ingot, tmp_path, shape, status):
    model = build("(float[256] x) => (float[] y) { y = Add(x, zeros) }", zeros=np.zeros(shape, np.float32))
    assert "all zeros" in ingot.run("check", save(model, tmp_path / "m.onnx"), "--values", status=status).stdout
