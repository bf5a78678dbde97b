#pragma once

#include "core/targets/fused.h"
#include "core/targets/linear_layers.h"

namespace ingot {

/// Says which of a model's tensors both transformers and vLLM will load converted. The model must outlive it.
class TransformersRules {
public:
    explicit TransformersRules(const Checkpoint& source);

    /// Each of these is empty if nothing stands in the way.
    [[nodiscard]] std::string whyNeverQuantized(const Tensor& tensor) const;
    [[nodiscard]] std::string whyKept(const Tensor& tensor, const Scheme& scheme) const;
    [[nodiscard]] std::string whyNotCastToFp8(const Tensor& tensor) const;

    /// Whether it is one of the experts that transformers stacks as it loads them.
    [[nodiscard]] bool isExpert(const Tensor& tensor) const;
    /// Whether the tensor's component may have several schemes at once.
    [[nodiscard]] bool mixesSchemes(const Tensor& tensor) const;
    [[nodiscard]] std::vector<SchemeGroup> schemeGroups() const;

private:
    [[nodiscard]] bool hasConfig(const Tensor& tensor) const { return !families_.of(tensor).modelType().empty(); }
    [[nodiscard]] std::string whyNotLoaded(const Tensor& tensor) const;
    [[nodiscard]] std::string whySchemeUnfit(const Tensor& tensor, const Scheme& scheme) const;

    const Checkpoint& source_;
    linear::Families families_;
    bool looksLikeGpt2_ = false;
    bool hasBlocks_ = false;
    bool isSentenceTransformer_ = false;
};

} // namespace ingot
