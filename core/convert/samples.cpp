#include "core/convert/samples.h"

#include "core/convert/tensor_maker.h"
#include "core/io/job.h"
#include "core/model/values.h"
#include "core/quant/cast.h"

#include <algorithm>

namespace ingot {
namespace {

/// Whether scales run down the columns of a matrix, as they do in ONNX.
bool isScaledByColumn(const Tensor& converted) {
    return converted.quantized && !converted.quantized->blocks && converted.shape.size() == 2 &&
           converted.quantized->encoding.blockCols == 1;
}

/// Whole rows or whole columns from the middle, since a scale's error depends on all the values that it serves.
Tensor pieceOf(const Tensor& tensor, bool takesColumns) {
    if (tensor.count() <= sampleSize) {
        return tensor;
    }
    const std::uint64_t width = tensor.shape.size() == 1 ? 1 : tensor.shape.back();
    Shape shape = tensor.shape;
    Rect rect{.rows = tensor.count() / width, .cols = width};
    if (takesColumns) {
        shape.back() = rect.cols = std::min(width, roundUp(divideUp(sampleSize, rect.rows), 8));
        rect.col = (width - rect.cols) / 2;
    } else {
        std::uint64_t inner = tensor.count();
        for (std::uint64_t& size : std::span(shape).first(std::max<std::size_t>(1, shape.size() - 1))) {
            inner /= size;
            size = std::clamp<std::uint64_t>(sampleSize / inner, 1, size);
        }
        const std::uint64_t rows = *checkedCount(shape) / width;
        rect.row = (rect.rows - rows) / 2;
        rect.rows = rows;
    }
    std::vector<float> values(rect.count());
    readValues(tensor, width, rect, values);
    // An importance matrix finds stacked matrices by name, and has weights for all of them.
    const Tensor piece{.name = shape.size() > 2 ? tensor.name + " (a sample)" : tensor.name,
                       .shape = shape,
                       .dtype = DType::F32,
                       .id = tensor.id,
                       .file = tensor.file,
                       .bytes = Bytes::copyOf<float>(values)};
    const bool isHalf = tensor.dtype == DType::BF16 || tensor.dtype == DType::F16;
    return isHalf ? castTensor(piece, tensor.dtype) : piece;
}

} // namespace

std::vector<std::size_t> spreadOver(const Conversion& conversion, std::span<const std::size_t> indexes,
                                    std::size_t count) {
    std::uint64_t total = 0;
    for (const std::size_t i : indexes) {
        total += conversion.before(i).count();
    }
    const std::uint64_t step = std::max<std::uint64_t>(1, divideUp(total, count));
    std::vector<std::size_t> picked;
    for (std::uint64_t passed = step / 2; const std::size_t i : indexes) {
        passed += conversion.before(i).count();
        if (passed >= step) {
            picked.push_back(i);
            passed %= step;
        }
    }
    return picked;
}

std::vector<Sample> samplesOf(const Conversion& conversion, std::span<const std::size_t> indexes) {
    std::vector<Sample> samples(indexes.size());
    auto pieces = std::make_shared<Checkpoint>(*conversion.source);
    Conversion ofPieces{conversion.original, pieces, conversion.plan, std::vector<Decision>(pieces->tensors.size())};
    for (const std::size_t i : indexes) {
        ofPieces.decisions[i] = conversion.decisions[i];
    }
    std::vector<Tensor> cut(indexes.size());
    const TensorMaker ofWholes(ofPieces);
    parallelFor(indexes.size(), [&](std::size_t at) {
        const std::size_t i = indexes[at];
        const bool takesColumns = conversion.isConverted(i) && isScaledByColumn(ofWholes.make(i));
        cut[at] = pieceOf(conversion.source->tensors[i], takesColumns);
        samples[at].before = conversion.isConverted(i) ? cut[at] : pieceOf(conversion.before(i), false);
    });
    for (std::size_t at = 0; at < indexes.size(); ++at) {
        pieces->tensors[indexes[at]] = std::move(cut[at]);
    }
    const TensorMaker maker(ofPieces);
    parallelFor(indexes.size(), [&](std::size_t at) { samples[at].after = maker.make(indexes[at]); });
    return samples;
}

} // namespace ingot
