#include "core/targets/architectures.h"

#include <algorithm>
#include <array>

namespace ingot::architectures {
namespace {

/// The list has a space at each end and between its words.
bool isListed(std::string_view word, std::string_view list) {
    for (std::size_t at = list.find(word, 1); !word.empty() && at != std::string_view::npos;
         at = list.find(word, at + 1)) {
        if (list[at - 1] == ' ' && list.substr(at + word.size()).starts_with(' ')) {
            return true;
        }
    }
    return false;
}

struct WeightReader {
    std::string_view modelTypes;
    std::string_view inPath; ///< Empty for every layer.
};

constexpr auto weightReaders = std::to_array<WeightReader>({
    {" blt cvt dinov2 dinov2_with_registers falcon hiera ijepa kosmos-2 longt5 lw_detr modernbert modernbert-decoder "
     "modernvbert mt5 pi05 pix2struct pop2piano pp_doclayout_v2 pp_doclayout_v4 pvt pvt_v2 recurrent_gemma rt_detr "
     "rwkv "
     "siglip siglip2 siglip_text_model siglip_vision_model swiftformer switch_transformers t5 udop umt5 xlstm ",
     ""},
    {" cohere2_vision deepseek_vl deepseek_vl_hybrid gemma3 lfm2_vl llava_onevision paligemma pi0 shieldgemma2 "
     "t5gemma2 "
     "ultravbert ",
     "vision"},
    {" phi4_multimodal ", "img_processor"},
    {" falcon_mamba mamba mamba2 ", "out_proj"},
    {" falcon_mamba mamba ", "dt_proj"},
    {" gpt_bigcode ", "c_proj"},
    {" nanochat neomme ", "o_proj"},
    {" neomme ", "down_proj"},
});

} // namespace

bool usesConv1d(std::string_view modelType) {
    return isListed(modelType, " clvp decision_transformer gpt-sw3 gpt2 imagegpt openai-gpt ");
}

bool rebuildsLayers(std::string_view modelType) {
    return isListed(
        modelType,
        " d_fine deimv2 dots3_note ergo gte hrm_text ibert inkling2 inkling2_loop inkling2_loop_text inkling2_text "
        "inkling_mm_model jina_embeddings_v3 kimi_k25 lara_mini minimax_m3_vl mistral_large4 molmo2 molmo3 "
        "nemo_speechlm "
        "nemotron_h_omni nomic_bert param2moe phimoe pp_doclayout_v3 qianfan_ocr rf_detr rt_detr_v2 sarvam_moe step3p7 "
        "timm_wrapper unlimited_ocr zamba zamba2 ");
}

bool renamesLayers(std::string_view modelType) {
    return isListed(
        modelType,
        " axk2 bailing_hybrid beit cohere_asr cohere_asr_v2 cosmos3_edge cosmos3_omni deepseek_v4 deit dinov2 "
        "dinov2_with_registers dory exaone glm5_next hy_v3 hy_v4 hy_v4_vl ijepa kimi_linear laguna lfm3 lfm3_vl "
        "lw_detr "
        "minicpm5_moe pp_doclayout_v2 pp_doclayout_v4 rt_detr segformer swin vision-encoder-decoder vit vit_mae "
        "vit_msn ");
}

bool readsWeight(std::string_view modelType, std::string_view layerPath) {
    return std::ranges::any_of(weightReaders, [&](const WeightReader& reader) {
        return isListed(modelType, reader.modelTypes) && layerPath.find(reader.inPath) != std::string_view::npos;
    });
}

} // namespace ingot::architectures
