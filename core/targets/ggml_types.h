#pragma once

#include "core/targets/llama_cpp_mixes.h"
#include "core/targets/target.h"

/// What the runtimes that load GGUF have in common. `runtime` is a name for messages.
namespace ingot::ggml {

/// Throws Error for a cast to a float that GGUF's runtimes do not compute with.
void requireRunnableCast(const Decision& decision, std::string_view runtime);
/// What no rule converts must still be something that they run.
void makeRunnable(const Tensor& tensor, Decision& decision, std::string_view runtime);

/// The mix that a quantizing decision names, which it then records. Throws Error.
const Mix& takeMix(Decision& decision, std::string_view runtime);
/// Whether the decision asks for the mix's base type itself.
bool asksForBase(const Decision& decision, const Mix& mix);
/// Keeps a tensor from quantizing, in 16 bits.
void keepAsHalf(const Tensor& tensor, Decision& decision, std::string reason);
/// Gives a tensor that is stored in rows of `cols` this type, or the fallback for such rows.
void giveType(const Tensor& tensor, std::uint64_t cols, std::string_view type, Decision& decision);

/// Records the file's type, and warns of quantizing twice.
void finish(const Checkpoint& source, std::span<const Decision> decisions, Checkpoint& result);

} // namespace ingot::ggml
