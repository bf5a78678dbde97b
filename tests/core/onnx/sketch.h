#pragma once

#include "core/formats/onnx/passes/passes.h"
#include "core/io/error.h"
#include "tests/support/fixtures.h"

#include <gmock/gmock.h>

namespace ingot::onnx {

using Lines = std::vector<std::string>;

/// Adds nodes written as "y, z = Gemm(x, w) transB=1 alpha=0.5 axes=[0,2] to=f16".
void addNodes(Repeated<NodeProto>& nodes, const Lines& lines);
/// The nodes, written the same way.
Lines linesOf(const Repeated<NodeProto>& nodes);
void declare(Repeated<ValueInfoProto>& values, const std::string& name, DType dtype = DType::F32);

/// A small model with an f32 input `x` and an f32 output `y`.
struct Sketch {
    explicit Sketch(const Lines& nodes, const std::vector<Tensor>& weights = {}, std::int64_t opset = 17);

    GraphProto& graph() { return *model.proto.mutable_graph(); }
    /// Gives a node of `outer` a body with one f32 output.
    static GraphProto& addBody(GraphProto& outer, int node, const std::string& attribute, const Lines& nodes,
                               const std::string& output);
    TensorProto& addWeight(GraphProto& graph, const Tensor& tensor);

    [[nodiscard]] Lines lines() const { return linesOf(model.proto.graph().node()); }
    /// The main graph's initializers, as "w f16 [4, 4]".
    [[nodiscard]] Lines weights() const;
    [[nodiscard]] std::string bytes() const;
    /// As the format reads it from a file in this folder.
    [[nodiscard]] Checkpoint open(const test::TempDir& folder) const;

    /// Runs a pass for one tensor, which is to become `after`, or to be dropped.
    void run(void (*pass)(Model&, Changes), const std::string& name, const std::optional<Tensor>& after);

    Model model;
};

Checkpoint openBytes(const test::TempDir& folder, const std::string& bytes);
/// What the onnxruntime target makes of one tensor of a sketch.
Tensor quantizedIn(const Sketch& sketch, const std::string& name, std::string_view scheme);

/// One protobuf field, written out by hand.
std::string sizedField(int number, const std::string& content);
std::string varintField(int number, std::uint64_t value);

inline auto failsWith(const std::string& cause) {
    return testing::ThrowsMessage<Error>(testing::HasSubstr(cause));
}

} // namespace ingot::onnx
