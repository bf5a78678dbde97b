#pragma once

#include "core/formats/onnx/graph.h"

#include <unordered_map>
#include <unordered_set>

namespace ingot::onnx {

/// Edits a model by way of its Graph, which goes on showing it as it was. Nodes come and go at commit(), all at once,
/// so that a pass takes linear time.
class Editor {
public:
    using Names = std::initializer_list<std::string>;

    explicit Editor(Model& model);

    [[nodiscard]] const Graph& graph() const { return graph_; }

    /// `wanted`, or that with a number: a name that no scope has.
    std::string freshName(const std::string& wanted);

    /// Nodes that are added at one spot run in the order of their adding.
    NodeProto& addBefore(const Node& node, std::string_view op, Names inputs, const std::string& output);
    NodeProto& addAfter(const Node& node, std::string_view op, Names inputs, const std::string& output);
    /// As soon as `value` is there.
    NodeProto& addAfter(const Value& value, std::string_view op, Names inputs, const std::string& output);
    void addCast(const Value& after, const std::string& input, DType to, const std::string& output);

    /// Stores a tensor under exactly this name: as an initializer, or in a function as a Constant node at its start.
    TensorProto& define(const Scope& scope, const std::string& name, const Tensor& tensor);
    /// Stores a tensor under a fresh form of its name, and returns that.
    std::string addConstant(const Scope& scope, const Tensor& tensor);
    /// Stores one number of a float type.
    std::string addScalar(const Scope& scope, const std::string& name, float number, DType type);
    /// Replaces a stored tensor where it is.
    void replace(const Value& stored, const Tensor& tensor);

    /// Changes the element type wherever the value is declared.
    static void retype(const Value& value, DType type);
    /// Makes every node that reads the value read another name.
    static void redirect(const Value& value, const std::string& name);
    static void setInput(const Node& node, std::size_t slot, const std::string& name);

    /// Makes a node one of onnxruntime's own operators, and imports those.
    void moveToMicrosoftDomain(NodeProto& node, const Scope& scope);

    void remove(const Node& node);
    /// Removes an initializer or the one node that makes the value, and its declarations other than as an output.
    void remove(const Value& value);
    /// Removes only those declarations.
    void undeclare(const Value& value);
    /// Notes that a value has one reader fewer, and removes it with the last, and so on up the graph.
    void release(const Value* value);
    /// Notes that a value has one reader more. It must come before any release().
    void retain(const Value* value);

    void commit();

private:
    using Additions = std::vector<NodeProto*>;

    NodeProto& add(Additions& spot, std::string_view op, Names inputs, const std::string& output);
    void commitNodes();

    Model& model_;
    Graph graph_;
    std::pmr::monotonic_buffer_resource memory_;
    std::pmr::unordered_set<std::string> names_{&memory_}; ///< Those that are taken, besides the main graph's own.
    std::unordered_map<std::string, std::size_t> clashes_; ///< How often each name was wanted in vain.
    std::vector<Additions> atStart_;                       ///< For each scope.
    std::vector<Additions> before_;                        ///< For each node.
    std::vector<Additions> after_;
    std::pmr::unordered_set<const void*> removed_{&memory_};
    std::unordered_map<const Value*, std::ptrdiff_t> released_;
};

} // namespace ingot::onnx
