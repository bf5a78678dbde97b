#pragma once

#include "core/model/folder.h"
#include "core/passes/merge/draft.h"

#include <set>

namespace ingot {

/// A copy of a model while adapters change it, with its config kept in step.
class MergedModel {
public:
    explicit MergedModel(const Checkpoint& source);

    [[nodiscard]] const Checkpoint& checkpoint() const { return *model_; }
    [[nodiscard]] const Tensor& tensor(std::size_t index) const { return model_->tensors[index]; }
    /// Of a model of one component; null for a pipeline.
    [[nodiscard]] const nlohmann::json& config() const;

    /// The changes from here on are this adapter's. Its files are guarded, and its tokenizer comes along.
    void begin(const Checkpoint& adapter, std::string name);

    /// Throws Error for a tensor that no sum can be added to.
    Draft& draftOf(std::size_t index);
    /// Only the first dimension may differ, as it does when a vocabulary has grown. Throws Error.
    void replace(std::size_t index, const Tensor& values);
    /// Adds a layer that the base model lacks.
    void addHead(std::string name, const Tensor& values);
    /// Has the config name the model for a task with a head of this many outputs: "ForTokenClassification".
    void declareTask(std::string_view classEnding, std::optional<std::uint64_t> labels);

    /// The embedding of a model that generates text with it, and has no head of its own.
    [[nodiscard]] std::optional<std::size_t> tiedEmbedding() const;
    /// Gives the head a copy of the embedding as it is now.
    void untie(std::size_t embedding);

    CheckpointPtr finish() &&;

private:
    struct Change {
        std::optional<Draft> draft;
        DType dtype = DType::Unknown;
        std::vector<std::string> adapters;
    };

    Change& changeOf(std::size_t index);
    /// Also in its `text_config`, if that has the key.
    void setInConfig(const char* key, const nlohmann::json& value);
    void takeTokenizer(const Checkpoint& adapter);

    std::shared_ptr<Checkpoint> model_;
    std::shared_ptr<ModelFolder> folder_;
    std::map<std::size_t, Change> changes_;
    std::string adapter_;
    std::size_t widened_ = 0;
    std::set<std::string> brokenLayouts_; ///< A weight of each is a float now, so the rest must follow.
};

} // namespace ingot
