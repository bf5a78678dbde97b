#include "core/formats/safetensors/layouts/comfyui.h"
#include "core/formats/safetensors/layouts/layer.h"
#include "core/formats/safetensors/layouts/microscaled.h"
#include "core/io/made_bands.h"
#include "core/kernels/rotation.h"
#include "core/kernels/shuffle.h"
#include "core/model/values.h"
#include "core/quant/quantizer.h"

#include <fmt/core.h>

#include <cstring>

namespace ingot::safetensors {
namespace {

using QuantizerPtr = std::shared_ptr<Quantizer>;

/// A band holds a whole row of tiles.
constexpr std::uint64_t longestTiledRow = std::uint64_t{1} << 16;

const Microscaled* microscaledOf(const Scheme& scheme) {
    if (scheme.family->name == nvfp4.name) {
        return &nvfp4;
    }
    return scheme.family->name == mxfp8.name ? &mxfp8 : nullptr;
}

Tensor declarationPart(std::string_view weightName, const std::string& declaration) {
    return {.name = std::string(weightName.substr(0, weightName.rfind('.') + 1)) + "comfy_quant",
            .shape = {declaration.size()},
            .dtype = DType::U8,
            .bytes = Bytes::fromString(declaration)};
}

/// With one scale for each row, or one for all.
Encoding linearLayoutOf(const Shape& shape, const Scheme& scheme) {
    Encoding encoding{.codes = {.dtype = scheme.element()}};
    encoding.scaleWhole(shape);
    encoding.blockRows = scheme.granularity == Granularity::Tensor ? encoding.blockRows : 1;
    encoding.complete();
    return encoding;
}

/// The longest run that comfy-kitchen has kernels for and that divides a row; 0 if there is none.
std::uint32_t rotationFor(std::uint64_t cols) {
    constexpr std::array sizes{256U, 64U};
    const auto* size = std::ranges::find_if(sizes, [&](std::uint32_t each) { return cols % each == 0; });
    return size == sizes.end() ? 0 : *size;
}

/// The observer is shown the values as they were.
Tensor rotated(const Tensor& source, std::uint32_t size, const RangeObserverPtr& observer) {
    const std::uint64_t bandSize = roundUp(std::uint64_t{1} << 13, source.shape[1]);
    const auto make = [=](std::size_t band, const BandedSource::Shares& shares) {
        const std::span values(reinterpret_cast<float*>(shares[0].data()), shares[0].size() / sizeof(float));
        readValues(source, band * bandSize, values);
        if (observer) {
            observer->observe(kernels::FloatSpan(values));
        }
        kernels::rotate(values, size);
    };
    return {.name = source.name,
            .shape = source.shape,
            .dtype = DType::F32,
            .bytes = MadeBands::bytesOf({{source.count() * sizeof(float), bandSize * sizeof(float)}}, make)};
}

Quantized toLinear(const Tensor& source, QuantizeOptions options, std::uint32_t rotation) {
    const Tensor values = rotation == 0 ? source : rotated(source, rotation, std::exchange(options.observer, nullptr));
    Encoding encoding = quantize(values, linearLayoutOf(source.shape, options.scheme), options);
    encoding.rotation = rotation;
    const Shape scales = options.scheme.granularity == Granularity::Tensor ? Shape() : Shape{source.shape[0], 1};
    return {.encoding = encoding,
            .parts = {{.shape = source.shape, .dtype = encoding.codes.dtype, .bytes = encoding.codes.bytes},
                      {.name = "_scale", .shape = scales, .dtype = DType::F32, .bytes = encoding.scales.bytes}}};
}

/// nvfp4's scale for the tensor. It takes a pass over the weight, so it waits until it is read.
class TensorScale final : public ByteSource {
public:
    explicit TensorScale(QuantizerPtr quantizer) : quantizer_(std::move(quantizer)) {}

    [[nodiscard]] std::uint64_t size() const override { return sizeof(float); }
    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        const float scale = 1 / quantizer_->divisor();
        std::memcpy(out.data(), reinterpret_cast<const std::byte*>(&scale) + offset, out.size());
    }

private:
    QuantizerPtr quantizer_;
};

void makeRowOfTiles(Quantizer& quantizer, std::uint64_t firstRow, const BandedSource::Shares& shares) {
    const Encoding& layout = quantizer.layout();
    const std::uint64_t rows = std::min(tileRows, layout.rows - firstRow);
    const std::uint64_t step = quantizer.bandRows(layout.cols);
    const Scratch<std::byte> scales(shares[1].size());
    std::ranges::fill(scales.span(), std::byte{0});
    for (std::uint64_t row = 0; row < rows; row += step) {
        const Rect rect{firstRow + row, 0, std::min(step, rows - row), layout.cols};
        const auto placeIn = [&](std::span<std::byte> all, const Grid& grid) {
            return all.subspan(grid.sizeOf(row), grid.sizeOf(rect.rows));
        };
        layout.codes.fill(rect.rows, placeIn(shares[0], layout.codes), [&](std::span<std::byte> codes) {
            layout.scales.encode(quantizer.quantize(rect, codes, layout.cols).stored, layout.scaleCols(),
                                 placeIn(scales.span(), layout.scales));
        });
    }
    if (layout.codes.bits() == 4) {
        kernels::swapNibbles(shares[0]);
    }
    tileScales(scales.span(), shares[1]);
}

Quantized toMicroscaled(const Tensor& source, const QuantizeOptions& options, const Microscaled& format) {
    const std::uint64_t rows = source.shape[0];
    Encoding layout = format.layoutOf(rows, source.shape[1]);
    const bool isPacked = layout.codes.bits() == 4;
    layout.divisor = isPacked ? std::optional(Grid()) : std::nullopt;
    const auto quantizer = std::make_shared<Quantizer>(source, layout, options);
    const Shape codeShape{rows, layout.codes.sizeOf(1)};
    const Shape tileShape{roundUp(rows, tileRows), layout.scales.pitch};
    const Bytes both = MadeBands::bytesOf(
        {{rows * codeShape[1], tileRows * codeShape[1]}, {tileShape[0] * tileShape[1], tileRows * tileShape[1]}},
        [=](std::size_t band, const auto& shares) { makeRowOfTiles(*quantizer, band * tileRows, shares); });
    const Bytes codes = both.slice(0, rows * codeShape[1]);
    const Bytes tiles = both.slice(codes.size(), both.size() - codes.size());
    // Exponents go as bytes, which every version of the safetensors library reads.
    Quantized quantized{
        .encoding = format.encodingOf(rows, layout.cols, codes, tiles),
        .parts = {
            {.shape = codeShape, .dtype = isPacked ? DType::U8 : format.codes, .bytes = codes},
            {.name = "_scale", .shape = tileShape, .dtype = isPacked ? format.scales : DType::U8, .bytes = tiles}}};
    quantized.encoding.isMadeOnDemand = true;
    if (isPacked) {
        const Bytes scale(std::make_shared<TensorScale>(quantizer));
        multiplyScales(quantized.encoding, {.bytes = scale});
        quantized.parts.push_back({.name = "_scale_2", .dtype = DType::F32, .bytes = scale});
    }
    return quantized;
}

} // namespace

std::string whyNotComfyUi(const Shape& shape, const Scheme& scheme) {
    const Microscaled* format = microscaledOf(scheme);
    if (!format) {
        return whyTooWide(linearLayoutOf(shape, scheme));
    }
    // Padding would load, but the file could no longer tell its own shapes.
    if (shape[0] % format->groupSize != 0 || shape[1] % format->groupSize != 0) {
        return fmt::format("its rows and columns are not both multiples of {}", format->groupSize);
    }
    return shape[1] > longestTiledRow ? "its rows are too long to quantize in bounded memory" : "";
}

Tensor toComfyUi(const Tensor& source, DType floatType, const QuantizeOptions& options, bool roundsInputs) {
    const Microscaled* format = microscaledOf(options.scheme);
    const bool isInteger = info(options.scheme.element()).isInteger();
    const std::uint32_t rotation = isInteger ? rotationFor(source.shape[1]) : 0;
    Quantized quantized = format ? toMicroscaled(source, options, *format) : toLinear(source, options, rotation);
    const std::string_view linearName = isInteger ? "int8_tensorwise" : "float8_e4m3fn";
    // Without a calibrated `input_scale`, fp8 cuts inputs off at 448. Unrotated, one large input spoils its int8 row.
    const bool isSafeToRound = format != nullptr || rotation != 0;
    quantized.declaration =
        fmt::format(R"({{"format": "{}"{}{}}})", format ? format->name : linearName,
                    rotation == 0 ? "" : fmt::format(R"(, "convrot": true, "convrot_groupsize": {})", rotation),
                    roundsInputs && isSafeToRound ? "" : R"(, "full_precision_matrix_mult": true)");
    quantized.layout = comfyUiLayout;
    quantized.scheme = options.scheme.name();
    quantized.floatType = floatType;
    for (Tensor& part : quantized.parts) {
        part.name.insert(0, source.name);
    }
    quantized.parts.push_back(declarationPart(source.name, quantized.declaration));
    return withQuantized(source, options.scheme.element(), std::move(quantized));
}

/// Layers that only the metadata declared get a tensor of their own to say so.
void declareComfyUi(Export& part, const Json& /*previous*/) {
    for (Tensor& tensor : part.tensors) {
        if (tensor.quantized && std::ranges::none_of(tensor.parts(), [](const Tensor& stored) {
                return stored.name.ends_with("comfy_quant");
            })) {
            Quantized declared = *tensor.quantized;
            declared.parts.push_back(declarationPart(tensor.name, declared.declaration));
            tensor.quantized = std::make_shared<const Quantized>(std::move(declared));
        }
    }
}

} // namespace ingot::safetensors
