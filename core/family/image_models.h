#pragma once

#include "core/family/image_names.h"
#include "core/family/roles.h"
#include "core/model/checkpoint.h"

/// The models that an image or video pipeline is made of, by the names that ComfyUI itself recognises them by.
namespace ingot::family {

enum class Stage : std::uint8_t { Denoiser, TextEncoder, Vae, Other };

/// What a model's loader in ComfyUI can be given.
enum class Takes : std::uint8_t {
    Scales,
    PlainFp8, ///< It ignores scales, and the model bears a cast to fp8.
    Floats,   ///< It ignores scales, and fp8 would ruin the model.
};

struct ImageModel {
    std::string_view title;
    Stage stage = Stage::Denoiser;
    Takes takes = Takes::Scales;
    std::string_view architecture; ///< In GGUF; empty if ComfyUI-GGUF does not load it.
    Naming inGguf = Naming::None;  ///< For its names there.
    /// Pieces of the names of its first and last layers, beyond `denoiserEnds`. They are never quantized.
    std::string_view ends;
    /// Pieces of the names of matrices that are used without a layer to decode them.
    std::string_view inF32;
    bool isMostlyConvolutions = false;
    bool holdsTokenizer = false; ///< ComfyUI takes its SentencePiece model from the weights' file.
};

/// One model in a checkpoint.
struct ImagePart {
    std::string name;                  ///< As `--part` spells it: "denoiser", "clip_l", "text_encoder_2", "vae".
    std::string prefix;                ///< Of its tensors' names.
    const ImageModel* model = nullptr; ///< Null for a pipeline's component that is not recognised.
    Naming naming = Naming::None;      ///< For ComfyUI's names, if it has others.

    [[nodiscard]] bool is(Stage stage) const { return model != nullptr && model->stage == stage; }
};

/// Whether its models lie in folders of their own.
bool isPipeline(const Checkpoint& checkpoint);
/// The models of a pipeline, of an all-in-one checkpoint, or of a lone model's file, with the denoiser first.
/// Empty if none is recognised. What a pass has left out does not count.
std::vector<ImagePart> imagePartsOf(const Checkpoint& checkpoint);
/// The first of those, if it is a denoiser.
std::optional<ImagePart> denoiserOf(const Checkpoint& checkpoint);

/// Whether a GGUF does without it: what training or quantizing left behind, and all of a T5 but its encoder.
bool isUnusedInGguf(std::string_view name, const ImageModel& model);

/// The parts of a single-file diffusion checkpoint besides its denoiser.
inline constexpr NamePattern builtInVae{.pathHas = "first_stage_model. vae."};
inline constexpr NamePattern builtInTextEncoder{.pathHas = "cond_stage_model. conditioner. text_encoders."};
/// The input and output layers of most denoisers.
inline constexpr NamePattern denoiserEnds{.pathHas =
                                              "embed _emb img_in txt_in time_in vector_in guidance_in final_layer "
                                              "time_projection patchify caption_projection adaln_single"};
/// Other layers whose stored shapes ComfyUI reads to recognise a denoiser.
inline constexpr NamePattern denoiserMarkers{
    .pathHas = "transformer_blocks.0.attn2.to_k.weight blocks.0.ffn.0.weight head.head.weight"};

/// The layers that ComfyUI-GGUF's mixes give more bits.
inline constexpr NamePattern attentionValues{.leafIs = "attn_v to_v v w1v w2v v_proj"};
inline constexpr NamePattern fusedAttention{.leafEndsWith = "qkv"};
inline constexpr NamePattern feedForwardOutput{
    .leafIs = "ffn_down w2 layer2", .pathHas = ".ffn.2.weight .ff.net.2.weight .adaln_modulation_mlp.2.weight"};

} // namespace ingot::family
