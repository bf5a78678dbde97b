#pragma once

#include "core/formats/adapter/adapter.h"
#include "core/io/json.h"

namespace ingot {

/// PEFT's settings: an `adapter_config.json`, or the copy that diffusers keeps in a file's metadata.
class PeftConfig {
public:
    /// With a prefix, only the keys that start with it. Throws Error, which does not name the file.
    explicit PeftConfig(std::string_view text, std::string_view prefix = "");
    PeftConfig(PeftConfig&& other) noexcept;
    PeftConfig& operator=(PeftConfig&& other) noexcept;
    ~PeftConfig();

    [[nodiscard]] const Json& json() const { return json_; }
    [[nodiscard]] bool isSet(const char* key) const;
    /// Throws Error if adding B·A to the base model's weights would not give the adapted model.
    void requireMergeable() const;

    /// These take a module's name in the model, and throw Error.
    [[nodiscard]] double alphaOf(std::string_view module) const;
    [[nodiscard]] std::vector<std::uint64_t> tokensOf(std::string_view module) const;
    /// Whether the tensor is in one of `modules_to_save`.
    [[nodiscard]] bool saves(std::string_view tensor) const;

private:
    struct AlphaRule;

    Json json_ = Json::object();
    std::vector<AlphaRule> alphas_;
};

} // namespace ingot
