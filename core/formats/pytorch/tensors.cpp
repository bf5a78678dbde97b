#include "core/formats/pytorch/tensors.h"

#include "core/formats/numpy/array.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/model/checkpoint.h"

#include <algorithm>

namespace ingot::pytorch {
namespace {

using pickle::Type;
using pickle::Value;

constexpr std::string_view rebuild = "torch._utils._rebuild_";

/// NumPy has moved its functions between modules.
bool isNumpy(std::string_view name, std::string_view function) {
    return name.starts_with("numpy.") && name.substr(name.rfind('.') + 1) == function;
}

/// Protocol 2 has no bytes, so it stores each as the character of that number.
std::string latin1Of(std::string_view utf8) {
    std::string bytes;
    for (std::size_t i = 0; i < utf8.size(); ++i) {
        const auto first = static_cast<unsigned char>(utf8[i]);
        const bool isPair = first >= 0x80 && i + 1 < utf8.size();
        bytes += static_cast<char>(isPair ? (first << 6) | (utf8[++i] & 0x3F) : first);
    }
    return bytes;
}

} // namespace

std::optional<Shape> TensorMaker::sizesOf(Value tuple) const {
    const std::span<const Value> items =
        objects_.items(objects_.calleeName(tuple) == "torch.Size" ? objects_.argument(tuple, 0) : tuple);
    if (items.size() > limits::rank ||
        !std::ranges::all_of(items, [](Value item) { return item.is(Type::Integer) && item.integer() >= 0; })) {
        return std::nullopt;
    }
    Shape sizes;
    std::ranges::transform(items, std::back_inserter(sizes), &Value::bits);
    return sizes;
}

Tensor TensorMaker::unreadable(Value shape, std::string_view type, std::string_view cause) const {
    Tensor tensor{.shape = sizesOf(shape).value_or(Shape())};
    if (!checkedCount(tensor.shape)) {
        tensor.shape.clear();
    }
    Notes& notes = tensor.editNotes();
    notes.foreignType = printable(type.substr(0, 32));
    notes.damage = cause;
    return tensor;
}

Tensor TensorMaker::viewOf(Value arguments, bool hasOwnType) {
    const auto argument = [&](std::size_t index) { return objects_.item(arguments, index); };
    const Value id = objects_.item(argument(0), 0);
    if (!argument(0).is(Type::Persistent)) {
        return unreadable(argument(2), "", "it was saved with pickle and not with torch.save; save it again with that");
    }
    const std::string_view typeName = objects_.globalName(hasOwnType ? argument(6) : objects_.item(id, 1));
    const DType type = hasOwnType ? parseDType(typeName).value_or(DType::Unknown) : storageType(typeName);
    const bool isPairs = typeName.ends_with("_x2");
    if (info(type).bits < 8 && (!isPairs || type != DType::F4E2M1)) {
        return unreadable(argument(2), typeName.substr(typeName.rfind('.') + 1), "Ingot does not read its type");
    }
    const std::optional<Shape> shape = sizesOf(argument(2));
    const std::optional<Shape> strides = sizesOf(argument(3));
    if (!shape || !strides || !checkedCount(*shape) || !argument(1).is(Type::Integer) || (isPairs && shape->empty())) {
        return unreadable({}, nameOf(type), "its shape is impossible");
    }
    const Value flags = argument(hasOwnType ? 7 : 6);
    const auto hasFlag = [&](std::string_view name) {
        return objects_.entries(flags).size() <= 16 && objects_.find(flags, name).has_value();
    };
    const StridedView view{.dtype = isPairs ? DType::U8 : type,
                           .shape = *shape,
                           .strides = *strides,
                           // A legacy storage may be a view of another.
                           .offset = argument(1).bits + objects_.item(objects_.item(id, 5), 1).bits,
                           .isBigEndian = container_.isBigEndian,
                           .isNegated = hasFlag("neg"),
                           .isConjugated = hasFlag("conj") && info(type).kind == Kind::Complex};
    Tensor tensor{.shape = *shape, .dtype = type};
    if (isPairs) {
        tensor.shape.back() *= 2;
    }
    try {
        const Bytes* storage = container_.storageOf(argument(0));
        if (!storage) {
            fail("the file lacks its values");
        }
        if (view.isNegated && !info(type).isFloat() && info(type).kind != Kind::Complex) {
            fail("it is a negated view of integers, which Ingot does not read");
        }
        const auto known = views_.find({storage, view});
        tensor.bytes = known != views_.end() ? known->second : views_[{storage, view}] = packedBytes(*storage, view);
    } catch (const Error& error) {
        tensor.editNotes().damage = error.what();
    }
    return tensor;
}

Bytes TensorMaker::bytesOf(Value value) {
    const bool isEncoded = objects_.calleeName(value) == "_codecs.encode";
    const Value stored = isEncoded ? objects_.argument(value, 0) : value;
    if (stored.is(Type::Binary)) {
        return objects_.content(stored);
    }
    if (stored.size > pickle::limits::text - decodedSize_) {
        fail("the file has more than {} of NumPy arrays spelled as text, which is the limit; save it with "
             "pickle_protocol=4",
             formatBytes(pickle::limits::text));
    }
    decodedSize_ += stored.size;
    std::string text = stored.is(Type::Text) ? std::string(objects_.text(stored)) : objects_.content(stored).toString();
    return Bytes::fromString(isEncoded ? latin1Of(text) : std::move(text));
}

Tensor TensorMaker::arrayOf(Value type, Value shape, bool columnMajor, Value data) {
    const std::string_view order = objects_.text(objects_.item(objects_.record(type).state, 1)).substr(0, 1);
    const std::string code = fmt::format("{}{}", order, objects_.text(objects_.argument(type, 0)).substr(0, 32));
    try {
        const std::optional<Shape> sizes = sizesOf(shape);
        if (!sizes || !checkedCount(*sizes)) {
            fail("its shape is impossible");
        }
        return numpy::arrayOf(code, *sizes, columnMajor, bytesOf(data));
    } catch (const Error& error) {
        return unreadable(shape, code, error.what());
    }
}

std::optional<Tensor> TensorMaker::scalarOf(Value value) {
    if (!isNumpy(objects_.calleeName(value), "scalar")) {
        return std::nullopt;
    }
    return arrayOf(objects_.argument(value, 0), {}, false, objects_.argument(value, 1));
}

std::optional<Tensor> TensorMaker::tensorOf(Value value) {
    // These only wrap a tensor. The count is bounded, since a hostile one may wrap itself.
    for (int wrappers = 0; wrappers < 8; ++wrappers) {
        const std::string_view name = objects_.calleeName(value);
        if (name == "torch.nn.parameter.Parameter" || name.starts_with("torch._utils._rebuild_parameter") ||
            name.starts_with("torch._utils._rebuild_device_tensor_from")) {
            value = objects_.argument(value, 0);
        }
    }
    // A subclass, or a tensor with attributes, names the function and its arguments.
    const bool isIndirect = objects_.calleeName(value).starts_with("torch._tensor._rebuild_from_type");
    const pickle::Record& record = objects_.record(value);
    const std::string_view name = objects_.globalName(isIndirect ? objects_.argument(value, 0) : record.callee);
    const Value arguments = isIndirect ? objects_.argument(value, 2) : record.arguments;
    const auto argument = [&](std::size_t index) { return objects_.item(arguments, index); };
    if (isNumpy(name, "_reconstruct")) {
        const auto state = [&](std::size_t index) { return objects_.item(record.state, index); };
        return arrayOf(state(2), state(1), state(3).bits != 0, state(4));
    }
    if (isNumpy(name, "_frombuffer") && objects_.text(argument(3)) != "K") {
        return arrayOf(argument(1), argument(2), objects_.text(argument(3)) == "F", argument(0));
    }
    if (isNumpy(name, "_frombuffer")) {
        return unreadable({}, "array", "its axes are stored in an order that Ingot does not read");
    }
    if (!name.starts_with(rebuild)) {
        return std::nullopt;
    }
    const std::string_view kind = name.substr(rebuild.size());
    if (kind == "tensor" || kind == "tensor_v2" || kind == "tensor_v3") {
        return viewOf(arguments, kind == "tensor_v3");
    }
    if (kind == "qtensor") {
        return unreadable(argument(2), "quantized",
                          "it is in PyTorch's own quantized form, which Ingot does not read; save its dequantize()");
    }
    if (kind == "sparse_tensor") {
        const bool hasCoordinates = objects_.text(objects_.argument(argument(0), 0)) == "torch.sparse_coo";
        return unreadable(objects_.item(argument(1), hasCoordinates ? 2 : 3), "sparse",
                          "it is a sparse tensor, which Ingot does not read; save its to_dense()");
    }
    if (kind == "meta_tensor_no_storage") {
        return unreadable(argument(1), "meta", "it was saved from the meta device, so it has no values");
    }
    return unreadable(argument(2), kind, "it is a kind of tensor that only its own Python class can read");
}

} // namespace ingot::pytorch
