#pragma once

#include "core/formats/onnx/model.h"

#include <deque>
#include <memory_resource>

namespace ingot::onnx {

struct Node;
struct Scope;

struct Use {
    Node* node = nullptr;
    std::size_t slot = 0;
};

/// What a name stands for: an input, a stored tensor, or a node's output.
struct Value {
    std::size_t id = 0; ///< Its index in Graph::values().
    std::string name;
    Scope* scope = nullptr;
    Node* producer = nullptr;
    TensorProto* initializer = nullptr;
    SparseTensorProto* sparse = nullptr;
    bool isInput = false;
    bool isOutput = false;
    bool isRedefined = false; ///< Its scope defines the name twice, which is invalid.
    std::pmr::vector<Use> uses;
    std::vector<ValueInfoProto*> declarations; ///< As an input, as an output and in value_info.

    /// Whether it is an initializer or the output of a Constant node.
    [[nodiscard]] bool isStored() const;
};

struct Node {
    std::size_t id = 0; ///< Its index in Graph::nodes().
    NodeProto* proto = nullptr;
    Scope* scope = nullptr;
    std::string op;           ///< "MatMul", or outside the standard domain "com.microsoft.MatMulNBits".
    std::span<Value*> inputs; ///< Null for one that is skipped or not defined.
    std::span<Value*> outputs;
    std::vector<Scope*> bodies;
    Scope* callee = nullptr; ///< The function that it calls.

    /// Null past the end too.
    [[nodiscard]] Value* input(std::size_t slot) const { return slot < inputs.size() ? inputs[slot] : nullptr; }
    [[nodiscard]] Value* output(std::size_t slot) const { return slot < outputs.size() ? outputs[slot] : nullptr; }
    /// For messages: its operator and its name.
    [[nodiscard]] std::string label() const;
};

/// A graph or a function: somewhere that names are defined.
struct Scope {
    std::size_t id = 0; ///< Its index in Graph::scopes().
    std::string label;  ///< Empty for the main graph.
    Scope* parent = nullptr;
    GraphProto* graph = nullptr;
    FunctionProto* function = nullptr;
    Repeated<OpsetProto>* imports = nullptr; ///< The model's, or those of the function that it lies in.
    bool isTraining = false;
    std::vector<Value*> inputs;
    std::vector<Value*> outputs;
    std::vector<Value*> values; ///< All that it defines, in order.
    std::span<Value*> byName;   ///< A hash table, with room for twice the names that it defines.

    [[nodiscard]] Repeated<NodeProto>& nodes() const;

    /// Where the table has the last value of this name, or would put it.
    [[nodiscard]] Value*& slotOf(std::string_view name) const;
    /// Here or in a scope around it; null if nowhere.
    [[nodiscard]] Value* find(std::string_view name) const;
};

/// Finds a value again in a copy of its model, or after a pass: no pass adds, removes or reorders scopes.
struct Place {
    std::size_t scope = 0;
    std::string name;
};

/// Who defines and who reads each name of a model, as it was when this was built.
class Graph {
public:
    explicit Graph(Model& model);
    Graph(const Graph&) = delete;
    Graph& operator=(const Graph&) = delete;
    ~Graph() = default;

    [[nodiscard]] const Model& model() const { return model_; }
    [[nodiscard]] std::int64_t opset() const { return opset_; }
    /// The main graph first.
    [[nodiscard]] const std::deque<Scope>& scopes() const { return scopes_; }
    /// In the order that they run: the nodes of a body come before the node that owns it.
    [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }
    [[nodiscard]] const std::deque<Value>& values() const { return values_; }
    [[nodiscard]] const Value& at(const Place& place) const;

    /// The tensor that a value holds, under its name; nothing if the model computes it.
    [[nodiscard]] std::optional<Tensor> tensorOf(const Value* value) const;

private:
    Scope& addGraph(GraphProto& proto, std::string_view label, Scope* parent, bool isTraining);
    Scope& addFunction(FunctionProto& proto);
    /// `names` is how many it may define besides the outputs of its nodes.
    Scope& addScope(Scope scope, int names);
    void addNodes(Scope& scope);
    void addBodies(Node& node);
    std::span<Value*> makeSlots(std::size_t count);
    Value& define(Scope& scope, const std::string& name);

    Model& model_;
    std::int64_t opset_;
    std::pmr::monotonic_buffer_resource memory_; ///< For the short lists of every node and value.
    std::deque<Scope> scopes_;
    std::deque<Node> nodes_;
    std::deque<Value> values_;
};

} // namespace ingot::onnx
