#pragma once

#include "core/model/checkpoint.h"

#include <set>

namespace ingot::pytorch {

struct Tree;

/// Which of a file's tensors are a model's weights. Each set goes by the path that its tensors' names start with.
struct WeightSets final : FormatData {
    std::string likeliest;                  ///< Empty for all that is not training state.
    std::vector<std::string> others;        ///< Other sets that could be wanted.
    std::vector<std::string> trainingState; ///< Optimizers, callbacks, and the like.
    /// Tensors that pickled modules hold outside their `state_dict()`.
    std::set<std::string, std::less<>> attributes;

    /// Null for a checkpoint of another format.
    static const WeightSets* of(const Checkpoint& checkpoint) {
        return dynamic_cast<const WeightSets*>(checkpoint.formatData.get());
    }
};

WeightSets findWeightSets(const Tree& tree);

/// Whether what is saved under this key is only needed to go on training.
bool namesTrainingState(std::string_view key);

/// Marks each tensor that is the very same elements as another as its alias. A head is the alias of its embedding.
void markAliases(std::vector<Tensor>& tensors);

} // namespace ingot::pytorch
