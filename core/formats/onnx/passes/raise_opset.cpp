#include "core/formats/onnx/passes/editor.h"
#include "core/formats/onnx/passes/passes.h"
#include "core/formats/onnx/value_types.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <unordered_map>

namespace ingot::onnx {
namespace {

/// The table of revisions below is complete between these opsets.
constexpr std::int64_t oldestKnown = 7;
constexpr std::int64_t newestKnown = 21;

/// One node, on its way to a newer opset. Each method returns whether the node means what it did.
struct Restating {
    Editor& editor;
    const Node& node;
    std::span<const DType> types;
    std::int64_t version;

    /// An attribute of integers becomes an input.
    [[nodiscard]] bool integersTo(std::size_t slot, const char* name) const {
        if (const auto attribute = takeAttribute(*node.proto, name);
            attribute && (attribute->has_i() || attribute->ints_size() > 0)) {
            std::vector<std::int64_t> numbers(attribute->ints().begin(), attribute->ints().end());
            numbers.resize(std::max<std::size_t>(numbers.size(), 1), attribute->i());
            const Tensor tensor{.name = name,
                                .shape = {numbers.size()},
                                .dtype = DType::I64,
                                .bytes = Bytes::copyOf<std::int64_t>(numbers)};
            Editor::setInput(node, slot, editor.addConstant(*node.scope, tensor));
        }
        return true;
    }

    /// A float attribute becomes an input of the data's type.
    [[nodiscard]] bool floatTo(std::size_t slot, const char* name) const {
        const auto attribute = takeAttribute(*node.proto, name);
        const DType type = node.input(0) ? types[node.input(0)->id] : DType::Unknown;
        if (attribute && info(type).isFloat()) {
            Editor::setInput(node, slot, editor.addScalar(*node.scope, name, attribute->f(), type));
        }
        return !attribute || info(type).isFloat();
    }

    [[nodiscard]] bool without(const char* name) const {
        takeAttribute(*node.proto, name);
        return true;
    }

    /// Softmax and its kin used to take all axes from `axis` on as one.
    [[nodiscard]] bool overFlattenedAxes() const {
        const std::int64_t axis = intAttribute(*node.proto, "axis", 1);
        if (axis == -1 || !node.input(0) || !node.output(0)) {
            return axis == -1;
        }
        const std::string& result = node.output(0)->name;
        const std::string shape = editor.freshName(result + "_shape");
        const std::string rows = editor.freshName(result + "_rows");
        const std::string flat = editor.freshName(result + "_flat");
        editor.addBefore(node, "Shape", {node.input(0)->name}, shape);
        setAttribute(editor.addBefore(node, "Flatten", {node.input(0)->name}, rows), "axis", axis);
        node.proto->set_input(0, rows);
        node.proto->set_output(0, flat);
        setAttribute(*node.proto, "axis", -1);
        NodeProto& reshape = editor.addAfter(node, "Reshape", {flat, shape}, result);
        if (version >= 14) {
            setAttribute(reshape, "allowzero", 1);
        }
        return true;
    }
};

/// An opset at which some operators changed their meaning or their form.
struct Revision {
    std::int64_t opset;
    std::string_view operators;
    bool (*restate)(const Restating&); ///< Null where no node can be restated.
};

using R = const Restating&;

// clang-format off
constexpr auto revisions = std::to_array<Revision>({
    {9, "BatchNormalization", [](R r) { return intAttribute(*r.node.proto, "spatial", 1) == 1 && r.without("spatial"); }},
    {9, "Scan Upsample", nullptr},
    {10, "Upsample ATen Affine ConstantFill Crop DynamicSlice GRUUnit GivenTensorFill ImageScaler ParametricSoftplus Scale "
         "ScaledTanh", nullptr},
    {10, "Slice", [](R r) { return r.integersTo(1, "starts") && r.integersTo(2, "ends") && r.integersTo(3, "axes"); }},
    {10, "TopK", [](R r) { return r.integersTo(1, "k"); }},
    {10, "Dropout", [](R r) { return !r.node.output(1) || (r.node.output(1)->declarations.empty() && r.node.output(1)->uses.empty()); }},
    {11, "Clip", [](R r) { return r.floatTo(1, "min") && r.floatTo(2, "max"); }},
    {11, "Pad", [](R r) { return r.integersTo(1, "pads") && r.floatTo(2, "value"); }},
    {11, "Resize", nullptr},
    {11, "Scatter", [](R r) { r.node.proto->set_op_type("ScatterElements"); return true; }},
    {12, "Dropout", [](R r) { return r.without("ratio"); }},
    {13, "ReduceSum Squeeze Unsqueeze", [](R r) { return r.integersTo(1, "axes"); }},
    {13, "Split", [](R r) { return r.integersTo(1, "split"); }},
    {13, "Hardmax LogSoftmax Softmax", [](R r) { return r.overFlattenedAxes(); }},
    {13, "Resize", [](R r) {
        const AttributeProto* mode = findAttribute(*r.node.proto, "coordinate_transformation_mode");
        return !mode || mode->s() != "tf_half_pixel_for_nn";
    }},
    {14, "BatchNormalization", [](R r) { return r.node.outputs.size() == 1; }},
    {16, "RoiAlign", [](R r) {
        resetAttribute(*r.node.proto, "coordinate_transformation_mode", AttributeProto::STRING).set_s("output_half_pixel");
        return true;
    }},
    {18, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare",
        [](R r) { return r.integersTo(1, "axes"); }},
    {18, "Split", [](R r) {
        if (r.node.proto->input_size() < 2 || r.node.proto->input(1).empty()) {
            setAttribute(*r.node.proto, "num_outputs", r.node.proto->output_size());
        }
        return true;
    }},
    {20, "DFT GridSample", nullptr},
    {21, "GroupNormalization", nullptr},
});
// clang-format on

/// Each operator's revisions, oldest first.
const std::vector<const Revision*>& revisionsOf(const Node& node) {
    static const auto byOperator = [] {
        std::unordered_map<std::string_view, std::vector<const Revision*>> table{{"", {}}};
        for (const Revision& revision : revisions) {
            for (const std::string_view name : split(revision.operators, " ")) {
                table[name].push_back(&revision);
            }
        }
        return table;
    }();
    return byOperator.at(byOperator.contains(node.op) ? std::string_view(node.op) : "");
}

std::int64_t irVersionFor(std::int64_t opset) {
    constexpr auto firstOpsets = std::to_array<std::int64_t>({10, 11, 12, 15, 19, 21});
    return 4 + (std::ranges::upper_bound(firstOpsets, opset) - firstOpsets.begin());
}

void setStandardOpset(Repeated<OpsetProto>& imports, std::int64_t version) {
    if (std::ranges::none_of(imports, isStandardDomain, &OpsetProto::domain)) {
        imports.Add()->set_domain("");
    }
    for (OpsetProto& import : imports) {
        import.set_version(isStandardDomain(import.domain()) ? version : import.version());
    }
}

void restateNodes(Model& model, std::int64_t from, std::int64_t to) {
    if (from < oldestKnown || to > newestKnown) {
        fail("what changes between opset {} and opset {} is not known", from, to);
    }
    Editor editor(model);
    const std::vector<DType> types = inferTypes(editor.graph());
    for (const Node& node : editor.graph().nodes()) {
        for (const Revision* revision : revisionsOf(node)) {
            if (revision->opset > from && revision->opset <= to &&
                (revision->restate == nullptr || hasOpenAttribute(*node.proto) ||
                 !revision->restate({editor, node, types, to}))) {
                fail("{} would change its meaning at opset {}", node.label(), revision->opset);
            }
        }
    }
    editor.commit();
}

} // namespace

void raiseOpset(Model& model, std::int64_t version) {
    const std::int64_t from = standardOpset(model.proto);
    if (version > from) {
        restateNodes(model, from, version);
    }
    // A model may have the opset for a type without the IR version for it.
    raiseIrVersion(model, irVersionFor(version));
    setStandardOpset(*model.proto.mutable_opset_import(), std::max(from, version));
    for (FunctionProto& function : *model.proto.mutable_functions()) {
        setStandardOpset(*function.mutable_opset_import(), std::max(from, version));
    }
}

} // namespace ingot::onnx
