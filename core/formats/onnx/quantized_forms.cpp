#include "core/formats/onnx/quantized_forms.h"

namespace ingot::onnx {

Encoding LinearForm::encoding() const {
    Encoding encoding{.codes = {.dtype = codeType}, .scales = {.dtype = scaleType}};
    if (zeroType) {
        encoding.zeros = {.dtype = *zeroType};
    }
    if (axis) {
        encoding.scaleAlong(shape, *axis, blockSize);
    } else {
        encoding.scaleWhole(shape);
    }
    encoding.complete();
    return encoding;
}

Shape LinearForm::scaleShape() const {
    if (!axis) {
        return {};
    }
    if (blockSize == 0) {
        return {shape[*axis]};
    }
    Shape blocks = shape;
    blocks[*axis] = divideUp(shape[*axis], blockSize);
    return blocks;
}

Shape LinearForm::broadcastShape() const {
    if (!axis) {
        return {};
    }
    Shape broadcast(shape.size() - *axis, 1);
    broadcast.front() = shape[*axis];
    return broadcast;
}

Encoding NBitsForm::encoding() const {
    const int bits = info(codeType).bits;
    // Zero points that are floats count from the stored code, and not from the middle of its range.
    const float bias = zeroType == scaleType ? 0 : -static_cast<float>(1 << (bits - 1));
    Encoding encoding{.rows = outputs,
                      .cols = inputs,
                      .blockCols = blockSize,

                      .codes = {.dtype = codeType, .pitch = blocks() * blockSize, .bias = bias},
                      .scales = {.dtype = scaleType}};
    if (zeroType) {
        const std::uint64_t inByte = zeroType == codeType ? static_cast<std::uint64_t>(8 / bits) : 1;
        encoding.zeros = {.dtype = *zeroType, .pitch = roundUp(blocks(), inByte), .bias = bias};
    }
    encoding.complete();
    return encoding;
}

Shape NBitsForm::codeShape() const {
    return {outputs, blocks(), byteCount(codeType, blockSize)};
}

Shape NBitsForm::zeroShape() const {
    return zeroType == codeType ? Shape{outputs, byteCount(codeType, blocks())} : scaleShape();
}

} // namespace ingot::onnx
