#include "core/formats/onnx/sensitivity.h"

#include "core/formats/onnx/operators.h"
#include "core/formats/onnx/trace.h"

#include <fmt/core.h>

#include <ranges>

namespace ingot::onnx {
namespace {

using Reads = std::vector<Use>;

constexpr std::string_view pitch = "it predicts a pitch that is summed into a phase";

bool isOneOf(const Node* node, std::initializer_list<std::string_view> ops) {
    return node != nullptr && std::ranges::find(ops, node->op) != ops.end();
}

/// Whether a node only rearranges, picks or retypes its values.
bool moves(const Node* node) {
    return isOneOf(node, {"Cast", "Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Slice",
                          "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
}

bool isWave(const Node* node) {
    return isOneOf(node, {"Cos", "Sin", "Tan"});
}

bool isProduct(const Node* node) {
    return isOneOf(node, {"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"});
}

bool takesMagnitude(const Node* node) {
    return node != nullptr && (isPower(*node) || node->op == "Abs");
}

bool isArithmetic(const Node& node) {
    const Role role = operatorOf(node).role;
    return role == Role::Passing || role == Role::Growing;
}

/// The value that another is a mere rearrangement of.
const Value* originOf(const Value* value) {
    constexpr int farthest = 16; // Also ends the walk in a graph with a cycle.
    for (int step = 0; step < farthest && value && moves(value->producer); ++step) {
        value = value->producer->input(0);
    }
    return value;
}

const Node* makerOf(const Value* value) {
    const Value* origin = originOf(value);
    return origin ? origin->producer : nullptr;
}

/// A stored tensor's longest dimension, and the product of its others.
struct Sides {
    std::uint64_t longer = 0;
    std::uint64_t shorter = 0;
    bool operator==(const Sides&) const = default;
};

} // namespace

class Sensitivity::Search {
public:
    Search(const Graph& graph, Sensitivity& found) : graph_(graph), found_(found), constant_(graph.values().size()) {
        for (const Value& value : graph.values()) {
            constant_[value.id] = value.isStored();
        }
        for (const Node& node : graph.nodes()) {
            if (!node.inputs.empty() && node.bodies.empty() && variableInputs(node) == 0) {
                for (const Value* output : node.outputs | std::views::filter(std::identity())) {
                    constant_[output->id] = true;
                }
            }
        }
    }

    void findAngles() {
        const std::vector<bool> isOnlyAngle = readOnlyBy(isWave, [](const Node* node) { return isArithmetic(*node); });
        const Reads reads = readsWhere(graph_, [](const Node& node, std::size_t /*slot*/) { return isWave(&node); });
        trace("it becomes an angle", reads, [&](const Node& node, std::size_t slot) {
            if (!isProduct(&node)) {
                return isArithmetic(node) || node.op == "Log";
            }
            // Coordinates times frequencies are followed further, and a layer only if it makes nothing but angles.
            constexpr std::uint64_t mostCoordinates = 16;
            return weightOf(node).shorter <= mostCoordinates ||
                   (isConstant(node.inputs[slot]) && node.output(0) != nullptr && isOnlyAngle[node.output(0)->id]);
        });
    }

    /// A vocoder sums its pitch into a phase, so the least error in the network that predicts it grows with time.
    void findPitches() {
        const Reads reads = readsWhere(graph_, [&](const Node& node, std::size_t slot) {
            return slot == 0 && node.op == "CumSum" && found_.exactNodes_[node.id];
        });
        const auto follows = [](const Node& node, std::size_t slot) {
            return !isOneOf(&node, {"Ceil", "Round"}) && operatorOf(node).takesValuesOf(slot) &&
                   operatorOf(node).output(0) != Operator::Index;
        };
        if (reads.empty()) {
            return;
        }
        const std::vector<const Node*> readers = traceBack(graph_, reads, follows);
        std::uint64_t all = 0;
        std::uint64_t upstream = 0;
        for (const Value& value : graph_.values()) {
            const Sides sides = value.isStored() ? sidesOf(&value) : Sides{};
            all += sides.longer * sides.shorter;
            upstream += readers[value.id] ? sides.longer * sides.shorter : 0;
        }
        // Where most of a model leads there, it is not a module for the pitch.
        if (upstream <= all / 3) {
            trace(pitch, reads, follows);
        }
    }

    void findRankings() {
        constexpr std::string_view what = "it decides a ranking";
        const Reads ranked = readsWhere(graph_, [&](const Node& node, std::size_t slot) {
            return slot == 0 && isOneOf(&node, {"ArgMax", "ArgMin", "TopK"});
        });
        trace(what, ranked, [](const Node& node, std::size_t /*slot*/) { return isArithmetic(node); });

        // A router's choice steers all that follows. A larger matrix scores a vocabulary, and is a layer as any other.
        const Reads routed = readsWhere(graph_, [](const Node& node, std::size_t slot) {
            return slot == 0 && node.op == "TopK" && node.output(1) != nullptr && !node.output(1)->uses.empty();
        });
        trace(what, routed, [&](const Node& node, std::size_t slot) {
            constexpr Sides largestRouter{.longer = 8192, .shorter = 512};
            if (!isProduct(&node)) {
                return isArithmetic(node) || isOneOf(&node, {"LogSoftmax", "Sigmoid", "Softmax"});
            }
            const Sides weight = weightOf(node);
            return isConstant(node.inputs[slot]) && weight.longer <= largestRouter.longer &&
                   weight.shorter <= largestRouter.shorter;
        });
    }

    void findTables() {
        const auto throughMoves = [](const Node& node, std::size_t /*slot*/) { return moves(&node); };
        trace("it is a table of sines or cosines", readsWhere(graph_, std::bind_front(&Search::rotatesBy, this)),
              throughMoves);
        trace("it is a schedule or a list of bounds", readsWhere(graph_, std::bind_front(&Search::readsSchedule, this)),
              throughMoves);
    }

    /// The faint bins of a spectrum are differences of large terms, and a logarithm then magnifies them.
    void findSpectra() {
        const std::vector<bool> isOnlySquared = readOnlyBy(takesMagnitude, moves);
        const Reads reads = readsWhere(graph_, [&](const Node& node, std::size_t slot) {
            const Node* maker = takesMagnitude(&node) && slot == 0 ? makerOf(node.inputs[slot]) : nullptr;
            const bool endsTransform = isProduct(maker) && maker->output(0) != nullptr &&
                                       (isOnlySquared[maker->output(0)->id] || addsToOtherSquare(node));
            return endsTransform || node.op == "Log" || invertsTransform(node);
        });
        std::vector<bool> filters(graph_.nodes().size());
        trace("it is a filter bank or a Fourier basis", reads, [&](const Node& node, std::size_t slot) {
            if (isProduct(&node)) {
                filters[node.id] = true;
                return isConstant(node.inputs[slot]);
            }
            // What joins two computed values, or bends one as an activation does, belongs to a network.
            return moves(&node) || takesMagnitude(&node) ||
                   (variableInputs(node) == 1 &&
                    isOneOf(&node, {"Add", "Clip", "Div", "Max", "Mul", "ReduceL2", "ReduceMean", "ReduceSum",
                                    "ReduceSumSquare", "Sqrt"}));
        });
        const Reads signals = readsWhere(graph_, [&](const Node& node, std::size_t slot) {
            const bool transforms = filters[node.id] || invertsTransform(node) || isOneOf(&node, {"DFT", "STFT"});
            return transforms && operatorOf(node).takesValuesOf(slot);
        });
        trace("it shapes the signal of a spectrum", signals,
              [](const Node& node, std::size_t /*slot*/) { return isArithmetic(node); });
    }

private:
    [[nodiscard]] bool isConstant(const Value* value) const { return value != nullptr && constant_[value->id]; }

    /// Those that only give a shape do not count.
    [[nodiscard]] std::size_t variableInputs(const Node& node) const {
        const Operator& op = operatorOf(node);
        std::size_t count = 0;
        for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
            const Value* input = node.inputs[slot];
            count += input && !isConstant(input) && op.input(slot) != Operator::Steering ? 1U : 0U;
        }
        return count;
    }

    /// Zeros unless the value is a rearrangement of a stored tensor.
    [[nodiscard]] Sides sidesOf(const Value* value) const {
        const std::optional<Tensor> tensor = graph_.tensorOf(originOf(value));
        if (!tensor || tensor->shape.empty() || tensor->count() == 0) {
            return {};
        }
        const std::uint64_t longer = std::ranges::max(tensor->shape);
        return {longer, tensor->count() / longer};
    }

    [[nodiscard]] Sides weightOf(const Node& product) const {
        return sidesOf(product.input(isConstant(product.input(1)) ? 1 : 0));
    }

    /// For each value, whether every way on from it, through nodes that `passes`, is to one that `ends`.
    [[nodiscard]] std::vector<bool> readOnlyBy(bool (*ends)(const Node*), bool (*passes)(const Node*)) const {
        std::vector<bool> isSo(graph_.values().size());
        std::vector<bool> leadsThere(graph_.nodes().size());
        const auto agrees = [&](const Use& use) { return leadsThere[use.node->id]; };
        for (const Node& node : graph_.nodes() | std::views::reverse) {
            bool all = true;
            for (const Value* output : node.outputs | std::views::filter(std::identity())) {
                isSo[output->id] = !output->isOutput && std::ranges::all_of(output->uses, agrees);
                all = all && isSo[output->id];
            }
            leadsThere[node.id] = ends(&node) || node.op == "Shape" || (all && passes(&node));
        }
        return isSo;
    }

    /// The nodes whose results are added to this one's, or subtracted.
    [[nodiscard]] static std::vector<const Node*> addendsOf(const Node& node) {
        constexpr std::size_t mostReaders = 8;
        std::vector<const Node*> makers;
        if (const Value* result = node.output(0); result && result->uses.size() <= mostReaders) {
            for (const Use& use : result->uses) {
                if (isOneOf(use.node, {"Add", "Sub"}) && use.slot < 2 && use.node->input(1 - use.slot) != nullptr) {
                    makers.push_back(use.node->input(1 - use.slot)->producer);
                }
            }
        }
        return makers;
    }

    /// Real part squared plus imaginary part squared.
    [[nodiscard]] static bool addsToOtherSquare(const Node& square) {
        return std::ranges::any_of(addendsOf(square), [](const Node* other) {
            return takesMagnitude(other) && isProduct(makerOf(other->input(0)));
        });
    }

    /// A product that takes magnitudes times the cosines or sines of their phases.
    [[nodiscard]] bool invertsTransform(const Node& node) const {
        const Node* polar = isProduct(&node) ? makerOf(node.input(0)) : nullptr;
        return polar != nullptr && polar->op == "Mul" && variableInputs(*polar) == 2 &&
               isWave(makerOf(polar->input(0))) != isWave(makerOf(polar->input(1))) && isConstant(node.input(1));
    }

    /// The caches of a rotary operator, or the two tables of x * cos + y * sin.
    [[nodiscard]] bool rotatesBy(const Node& node, std::size_t slot) const {
        if (node.op != "Mul") {
            return (node.op == "RotaryEmbedding" && (slot == 1 || slot == 2)) ||
                   (node.op == "com.microsoft.RotaryEmbedding" && (slot == 2 || slot == 3)) ||
                   (node.op == "com.microsoft.GroupQueryAttention" && (slot == 7 || slot == 8));
        }
        const auto isTwin = [&](const Value* other) {
            const Sides table = sidesOf(other);
            return table.shorter > 1 && table == sidesOf(node.input(slot)) &&
                   originOf(other) != originOf(node.input(slot));
        };
        return std::ranges::any_of(addendsOf(node), [&](const Node* other) {
            return other != nullptr && other->op == "Mul" && isTwin(other->input(slot));
        });
    }

    /// A list of numbers that is looked up by step, multiplied up, or that values are sorted between.
    [[nodiscard]] bool readsSchedule(const Node& node, std::size_t slot) const {
        const bool picks = slot == 0 && isOneOf(&node, {"CumProd", "Gather", "GatherElements"});
        if (!picks && !isOneOf(&node, {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"})) {
            return false;
        }
        const Sides list = isConstant(node.inputs[slot]) ? sidesOf(node.inputs[slot]) : Sides{};
        return list.shorter == 1 && list.longer > 1;
    }

    /// All that goes into a constant is followed, whatever `follows` says.
    void trace(std::string_view what, const Reads& reads, const InputTest& follows) {
        if (reads.empty()) {
            return;
        }
        for (const Use& read : reads) {
            found_.exactNodes_[read.node->id] = true;
        }
        const std::vector<const Node*> readers = traceBack(graph_, reads, [&](const Node& node, std::size_t slot) {
            const Operator& op = operatorOf(node);
            const bool goesOn = op.takesValuesOf(slot) && op.output(0) != Operator::Index &&
                                (isConstant(node.output(0)) || follows(node, slot));
            found_.exactNodes_[node.id] = found_.exactNodes_[node.id] || goesOn;
            return goesOn;
        });
        for (std::size_t id = 0; id < readers.size(); ++id) {
            if (readers[id] && !found_.causes_[id].at) {
                found_.causes_[id] = {what, readers[id]};
            }
        }
    }

    const Graph& graph_;
    Sensitivity& found_;
    std::vector<bool> constant_; ///< For each value, whether the model's inputs decide no more than its shape.
};

Sensitivity::Sensitivity(const Graph& graph) : causes_(graph.values().size()), exactNodes_(graph.nodes().size()) {
    Search search(graph, *this);
    search.findAngles();
    search.findRankings();
    search.findTables();
    search.findSpectra();
    search.findPitches();
}

std::string Sensitivity::whyExact(const Value& value, bool isNamed) const {
    const Cause& cause = causes_[value.id];
    return cause.at != nullptr && (!isNamed || cause.what != pitch) ? fmt::format("{}, at {}", cause.what, cause.at->op)
                                                                    : "";
}

} // namespace ingot::onnx
