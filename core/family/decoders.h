#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// What happens to a tensor on its way into GGUF, beyond a new name.
enum class Change : std::uint8_t {
    None,
    RopePairs,        ///< Within each head, the two halves' rows are interleaved.
    Transpose,        ///< A Conv1D weight, or experts that are stored inputs first.
    SplitHalves,      ///< Each expert's rows are the gate's and then the up projection's.
    SplitAlternate,   ///< The last axis has the gate's and the up projection's outputs by turns.
    ValueHeadRows,    ///< Linear attention's value heads go from grouped by key head to tiled. They are its last rows,
    ValueHeadScalars, ///< or one row each,
    ValueHeadColumns, ///< or its columns.
    DecayRates,       ///< As ValueHeadScalars, and x becomes -exp(x).
    Flatten,          ///< One row becomes a vector.
};

/// One tensor's two names, within a layer or else within the model. Without `.weight` or `.bias` in them, they take
/// either. A `#` stands for an expert's number.
struct NameRow {
    std::string_view hub;
    std::string_view gguf;
    Change change = Change::None;
    std::string_view second = {}; ///< The GGUF name of the second half of a split.
};

/// A language model, as transformers and llama.cpp each keep it. One that needs no new Change, config key or
/// arithmetic takes only a row.
struct DecoderFamily {
    std::vector<std::string_view> modelTypes; ///< The first is the text model's own.
    std::string_view architecture;            ///< llama.cpp's name for it.
    std::string_view hubClass;
    std::vector<NameRow> layerNames; ///< The first that matches applies, in either direction.
    /// A JSON object of what a config leaves unsaid.
    std::string_view defaults = "{}";
    /// A JSON object of the options that have only one value in llama.cpp, and in Ingot's own forward pass.
    std::string_view fixed = R"({"hidden_act": ["silu"]})";
    std::vector<NameRow> modelNames = {{"embed_tokens", "token_embd"}, {"norm", "output_norm"}, {"lm_head", "output"}};
    std::string_view prefix = "model.";
    std::string_view layers = "layers.";

    bool normsAddOne = false; ///< transformers multiplies by 1 + weight, and GGUF stores the sum.
    bool needsOutput = false; ///< llama.cpp does not tie it to the embedding.
    bool isAlwaysTied = false;
    bool isEncoder = false;
    bool hasLayerNorm = false;     ///< As in GPT-2: norms with biases, no rope, and an MLP of GELU with no gate.
    bool clampsActivation = false; ///< As in gpt-oss.
    bool gatesAttention = false;   ///< Each head's queries are followed by as many gates for its result.
    bool normsValues = false;      ///< Attention's values pass through a norm that has no weights.
    /// The types of rope whose divisors llama.cpp reads from tensors.
    std::vector<std::string_view> ropesAsTensors = {};
    bool ranksMerges = false;         ///< llama.cpp cuts its SentencePiece tokens by their merges, and not by scores.
    bool hasLayersOfTwoSizes = false; ///< Those with full attention have larger heads.
    bool needsWindowKey = false;      ///< llama.cpp wants a sliding window declared, and uses none.
    /// The model types in which transformers slides in every layer, though llama.cpp does not.
    std::vector<std::string_view> alwaysSliding = {};
    std::uint32_t noRopeEvery = 0; ///< Each n-th layer has no rope.
    bool isGemma = false; ///< It scales its embeddings and its queries, and has a norm after each sublayer too.
    /// With a sliding window, every layer has one but each n-th; 0 if llama.cpp has none for it.
    std::uint32_t fullAttentionEvery = 0;
    /// At this many layers llama.cpp scales queries by the width over the heads, and otherwise by the head's size.
    std::uint32_t widthScaledAtLayers = 0;
    bool hasBackwardPass = false; ///< Ingot can measure each weight's effect on its output.
};

std::span<const DecoderFamily> decoderFamilies();
/// These are null if there is none.
const DecoderFamily* familyOfModelType(std::string_view modelType);
const DecoderFamily* familyOfArchitecture(std::string_view architecture, bool hasExperts);

/// A tensor's name in the other world.
struct MappedName {
    const NameRow* row = nullptr;
    std::string name;   ///< With any `#` still in it.
    std::string second; ///< Of the other half of a split, in GGUF.
    std::optional<std::uint32_t> expert;
};

/// Nothing if the family has no such tensor.
std::optional<MappedName> toGgufName(const DecoderFamily& family, std::string_view hubName);
/// For either half of a split, `second` is the GGUF name of the second one.
std::optional<MappedName> toHubName(const DecoderFamily& family, std::string_view ggufName);

/// Why llama.cpp has no use for a tensor of a known family; empty if it may have.
std::string_view whyNotForGguf(std::string_view hubName);
/// Whether llama.cpp needs a tensor in f32, in any family.
bool staysF32(std::string_view ggufName, std::span<const std::uint64_t> shape);
/// Whether llama.cpp's mixes leave it in the floats that it has, in any family.
bool isSparedByMixes(std::string_view ggufName);
/// Whether it is a norm's gain that the family stores less one.
bool isOffsetNorm(const DecoderFamily& family, std::string_view ggufName);

} // namespace ingot
