#pragma once

#include "core/model/checkpoint.h"

// The matrices that have a row for each token: a language model's embedding, and its head.

namespace ingot {

bool hasTokenRows(const Tensor& tensor);

/// The text of the token of each of so many rows. None if the model has no tokenizer that Ingot reads, or one that does
/// not fit them.
std::vector<std::string> readTokens(const Checkpoint& checkpoint, std::uint64_t rows);

/// The rows that training never reached, ascending. Those stay near zero, or, since tokens that are never seen all get
/// the same updates, end up nearly the same as the row beside them. Advances the Job.
std::vector<std::uint64_t> findUntrainedRows(const Tensor& tensor);

} // namespace ingot
