#include "core/formats/adapter/adapter.h"
#include "core/io/banded_source.h"
#include "core/io/scratch.h"
#include "core/io/text.h"
#include "core/model/low_rank.h"
#include "core/model/name_index.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

namespace ingot {
namespace {

class ProductSource final : public BandedSource {
public:
    explicit ProductSource(LowRank product)
        : BandedSource(std::array{Part{product.rows() * product.cols() * sizeof(float),
                                       bandRowsOf(product) * product.cols() * sizeof(float)}}),
          product_(std::move(product)) {}

    void makeBand(std::size_t band, const Shares& shares) const override {
        const Scratch<float> values(shares[0].size() / sizeof(float));
        std::ranges::fill(values.span(), 0.0F);
        product_.addTo(band * bandRowsOf(product_), values.span());
        std::ranges::copy(values.bytes(), shares[0].begin());
    }

private:
    static std::uint64_t bandRowsOf(const LowRank& product) { return divideUp(std::uint64_t{1} << 16, product.cols()); }

    LowRank product_;
};

Tensor changeOf(const AdapterLayer& layer) {
    const Tensor& down = *layer.part(AdapterPart::Down);
    LowRank product(down, *layer.part(AdapterPart::Up), static_cast<float>(layer.scale), layer.isEmbedding);
    Tensor change{.name = layer.name + ".delta",
                  .shape = {product.rows(), product.cols()},
                  .dtype = DType::F32,
                  .file = down.file};
    change.bytes = Bytes(std::make_shared<ProductSource>(std::move(product)));
    if (!layer.isEmbedding) {
        change.shape.resize(1);
        change.shape.insert(change.shape.end(), down.shape.begin() + 1, down.shape.end());
    }
    Notes& notes = change.editNotes();
    notes.storedSize = 0;
    notes.leftOut = "computed from A and B, to be looked at";
    return change;
}

/// "16", or "4 to 64".
std::string rangeOf(const Adapter& adapter, double (*figureOf)(const AdapterLayer&)) {
    std::set<double> figures;
    for (const AdapterLayer& layer : adapter.layers) {
        if (layer.rank > 0 && std::isfinite(figureOf(layer))) {
            figures.insert(figureOf(layer));
        }
    }
    if (figures.size() > 1) {
        return fmt::format("{:g} to {:g}", *figures.begin(), *figures.rbegin());
    }
    return figures.empty() ? "" : fmt::format("{:g}", *figures.begin());
}

Table factsOf(const Adapter& adapter) {
    const bool isDora = std::ranges::any_of(
        adapter.layers, [](const AdapterLayer& layer) { return layer.part(AdapterPart::Magnitude) != nullptr; });
    const char* kind = isDora ? "DoRA" : "LoRA";
    Table table{"Adapter",
                {"fact", "value"},
                {{"kind", adapter.layers.empty() ? "" : kind},
                 {"saved by", adapter.convention},
                 {"base model", adapter.baseModel},
                 {"rank", rangeOf(adapter, [](const AdapterLayer& layer) { return static_cast<double>(layer.rank); })},
                 {"alpha", rangeOf(adapter, [](const AdapterLayer& layer) { return layer.alpha; })},
                 {"scale", rangeOf(adapter,
                                   [](const AdapterLayer& layer) {
                                       return std::isnan(layer.alpha) ? layer.alpha : layer.scale;
                                   })},
                 {"layers", std::to_string(adapter.layers.size())},
                 {"whole tensors", adapter.saved.empty() ? "" : std::to_string(adapter.saved.size())}}};
    std::erase_if(table.rows, [](const auto& row) { return row.back().empty(); });
    return table;
}

} // namespace

void showAsAdapter(Checkpoint& checkpoint) {
    const std::optional<Adapter> adapter = readAdapter(checkpoint);
    if (!adapter) {
        return;
    }
    checkpoint.tables.push_back(factsOf(*adapter));
    if (adapter->configFile) {
        checkpoint.files.push_back(*adapter->configFile);
    }
    if (!adapter->fault.empty()) {
        checkpoint.findings.push_back({Severity::Info, "this adapter cannot be merged: " + adapter->fault});
    }
    std::vector<Tensor> changes;
    const NameIndex names(checkpoint.tensors);
    for (const AdapterLayer& layer : adapter->layers) {
        if (layer.rank > 0 && !names.find(layer.name + ".delta") &&
            checkedCount(Shape{layer.part(AdapterPart::Up)->count(), layer.part(AdapterPart::Down)->count()})) {
            changes.push_back(changeOf(layer));
        }
    }
    std::ranges::move(changes, std::back_inserter(checkpoint.tensors));
}

} // namespace ingot
