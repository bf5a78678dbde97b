#pragma once

#include "core/model/encoding.h"

namespace ingot {

/// The encoding whose matrices are the transposes of a valid one's, for layouts that store a weight the other way
/// round. Its grids are turned on demand, the codes while they are still packed: a 32-bit word of neighbours in a row
/// is, once turned, a word of neighbours in a column. Throws Error unless the codes come in whole words.
Encoding transposed(const Encoding& stored);

} // namespace ingot
