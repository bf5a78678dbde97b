#pragma once

#include "core/formats/onnx/graph.h"

namespace ingot::onnx {

/// What an operator does to the range of its values, which decides where f16 is enough.
enum class Role : std::uint8_t {
    Passing, ///< Moves or combines them, so a wide range in gives a wide range out.
    Bounded, ///< Gives a narrow range whatever it takes.
    Product, ///< Multiplies by a matrix or a kernel.
    Growing, ///< May leave f16's range, or count past its precision.
    Single,  ///< Has no f16 form, or none to rely on.
};

/// What is known of an operator's inputs and outputs: a letter for each, the last standing for any more.
struct Operator {
    std::string_view inputs;
    std::string_view outputs;
    Role role = Role::Passing;

    enum Letter : char {
        Shared = 'T',         ///< Of the operator's element type.
        Following = 'F',      ///< Of any type, but f16 if it was f32 and the operator computes in f16.
        SharedSteering = 'S', ///< Shared, and it decides a shape.
        Steering = 's',       ///< Decides a shape, and keeps its type.
        AnyPrecision = 'a',   ///< Taken in f16 or f32 alike.
        Other = '-',          ///< Keeps its type.
        Boolean = 'b',
        Index = 'i',
        Float = 'f',
        Declared = 'd', ///< Of the type that an attribute gives.
    };

    [[nodiscard]] Letter input(std::size_t slot) const { return Letter{inputs[std::min(slot, inputs.size() - 1)]}; }
    [[nodiscard]] Letter output(std::size_t slot) const { return Letter{outputs[std::min(slot, outputs.size() - 1)]}; }
    /// Whether an input's precision is the one that the operator computes in.
    [[nodiscard]] bool computesWith(std::size_t slot) const {
        return input(slot) == Shared || input(slot) == SharedSteering || input(slot) == Following;
    }
    /// Whether an input's values go into the result, rather than pick from it or shape it.
    [[nodiscard]] bool takesValuesOf(std::size_t slot) const {
        return computesWith(slot) || input(slot) == AnyPrecision;
    }
};

/// Of an operator that is not in the table, nothing is known and nothing is changed.
const Operator& operatorOf(const Node& node);
bool isKnownOperator(const Node& node);
/// Pow, or a value times itself.
bool isPower(const Node& node);

/// The outputs of a control-flow node's bodies that become one of its own.
std::vector<const Value*> bodyOutputs(const Node& node, std::size_t slot);

/// A value that becomes another by entering or leaving a body or a function.
struct Crossing {
    const Value* from;
    const Value* to;
};

std::vector<Crossing> crossingsOf(const Node& node);

} // namespace ingot::onnx
