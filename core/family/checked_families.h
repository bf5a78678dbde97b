#pragma once

#include <string_view>

/// Lists of `model_type`s, which tests/models/architectures.py checks.
namespace ingot::family {

/// A tiny model of each ran in transformers under every scheme and cast that Ingot accepts for it.
inline constexpr std::string_view checkedFamilies =
    "afmoe aimv2 aimv2_vision_model albert altclip apertus apertus1p5_text arcee aria aria_text audioflamingo3 axk1 "
    "axk2 aya_vision bamba bart beam beit bert bert-generation big_bird bigbird_pegasus biogpt bit bitnet blenderbot "
    "blenderbot-small blip blip-2 bloom bridgetower camembert canary canine chinese_clip chinese_clip_vision_model "
    "clip clip_text_model clip_vision_model clipseg codegen cohere cohere2 cohere2_moe cohere2_vision cohere_asr "
    "cohere_asr_v2_encoder convbert convnext convnextv2 cosmos3_edge cosmos3_edge_text cosmos3_omni cpmant csm ctrl "
    "cvt cwm data2vec-audio data2vec-text data2vec-vision deberta deberta-v2 deepseek_v2 deepseek_v3 deepseek_v32 "
    "deepseek_v4 deepseek_vl deepseek_vl_hybrid deit diffllama dinov2 dinov2_with_registers dinov3_convnext "
    "dinov3_vit distilbert doge donut-swin dots1 dpr dpt electra embedding_gemma2 embedding_gemma2_text "
    "encoder-decoder ergo ernie ernie4_5 ernie4_5_moe ernie4_5_vl_moe esm esmc eurobert evolla exaone exaone4 "
    "exaone4_5 exaone_moe falcon falcon_h1 falcon_mamba flaubert flava flex_olmo flint fnet focalnet fsmt funnel fuyu "
    "gemma gemma2 gemma3 gemma3_text gemma3n_text gemma4 gemma4_text gemma4_unified gemma4_unified_text git glm glm4 "
    "glm46v glm4_moe glm4_moe_lite glm4v glm4v_moe glm4v_moe_text glm4v_text glm5_next_text glm_image glm_image_text "
    "glm_moe_dsa glm_ocr glm_ocr_text glmasr glmasr_encoder glmga glpn got_ocr2 gpt-sw3 gpt2 gpt_bigcode gpt_neo "
    "gpt_neox gpt_neox_japanese gpt_oss gptj gradium_phonon_tts granite granite_docling granite_docling_text "
    "granite_docling_vision granite_speech granite_speech_plus granite_swa granitemoe granitemoe_swa granitemoehybrid "
    "granitemoeshared groupvit gte helium hgnet_v2 hiera higgs_audio_v2 hubert hunyuan_v1_dense hunyuan_v1_moe hy_v3 "
    "hy_v4 hy_v4_vl hy_v4_vl_text hyperclovax hyperclovax_vision_v2 ibert idefics2 idefics3 idefics3_vision ijepa "
    "imagegpt inkling2 inkling2_loop inkling2_loop_text inkling2_text inkling_text internlm3 internvl internvl_vision "
    "iquestcoder jais2 jamba jetmoe jina_embeddings_v3 kimi_k25 kimi_linear kolibri1 kosmos-2 kosmos-2.5 "
    "kyutai_speech_to_text laguna lara_mini lasr_ctc lasr_encoder layoutlm layoutlmv3 led levit lfm2 lfm2_moe lfm2_vl "
    "lfm3 lfm3_vl lighton_ocr lilt llama llama4 llama4_text llava llava_next llava_next_video llava_onevision "
    "llava_onevision1_5 longcat_flash longformer longt5 luke m2m_100 mamba mamba2 marian maskformer-swin mbart "
    "megatron-bert mellum metaclip_2 mimi mimi_encoder mimo_v2_flash minicpm3 minicpm5_moe minicpm_ocr minicpmv4_6 "
    "minicpmv4_7 minimax minimax_m2 minimax_m3_vl_text ministral ministral3 mistral mistral3 mistral4 mistral_large4 "
    "mistral_large4_text mixtral mlcd mlcd_vision_model mllama mobilebert mobilenet_v1 mobilenet_v2 mobilevit "
    "modernbert modernbert-decoder modernvbert molmo2_text molmo3_text moonshine moshi moss_transcribe_diarize "
    "moss_transcribe_diarize_audio mpnet mpt mra mt5 muse_glimmer muse_glimmer_text muse_spark muse_spark_audio "
    "muse_spark_text musicflamingo mvp nanochat nemotron nemotron3_5_transcribe_asr_audio "
    "nemotron3_5_transcribe_audio nemotron3_diarization nemotron3_diarization_audio nemotron_asr_streaming_encoder "
    "nemotron_h nemotron_h_omni neomme nllb-moe nomic_bert nystromformer olmo olmo2 olmo3 olmo_hybrid olmoe omniasr "
    "omniasr_audio omniasr_ctc openai-gpt openai_privacy_filter opt ovis2 ovis2_5 owlv2 owlvit paddleocr_vl paligemma "
    "parakeet_ctc parakeet_encoder param2moe pegasus pegasus_x persimmon phi phi3 phi4_multimodal phimoe pixio "
    "pixtral plbart pocket_tts pocket_tts_audio_tokenizer pocket_tts_audio_tokenizer_encoder poolformer "
    "pp_chart2table pp_formulanet pp_lcnet pp_ocrv5_mobile_det pp_ocrv5_mobile_rec pp_ocrv6_small_rec "
    "pp_ocrv6_tiny_rec prophetnet pvt pvt_v2 qianfan_ocr qianfan_ocr_vision qwen2 qwen2_5_vl qwen2_5_vl_text "
    "qwen2_audio qwen2_audio_encoder qwen2_moe qwen2_vl qwen2_vl_text qwen3 qwen3_5 qwen3_5_moe qwen3_5_moe_text "
    "qwen3_5_text qwen3_asr qwen3_moe qwen3_next qwen3_vl qwen3_vl_moe qwen3_vl_moe_text qwen3_vl_text qwen4 "
    "qwen4_moe qwen4_moe_text qwen4_text radio recurrent_gemma reformer regnet rembert resnet roberta "
    "roberta-prelayernorm roc_bert roformer rwkv sam3 sam3_lite_text sam3_lite_text_text_model sam3_vision_model "
    "sam3_vit_model sam_hq_vision_model sam_vision_model sarvam_moe seed_oss segformer sew sew-d siglip "
    "siglip_vision_model smollm3 smolvlm smolvlm_vision solar_open speech-encoder-decoder speech_to_text speecht5 "
    "splinter squeezebert stablelm starcoder2 swiftformer swin swin2sr swinv2 switch_transformers t5 t5gemma t5gemma2 "
    "tapas tipsv2 tipsv2_text_model tipsv2_vision_model trocr ultrabert ultravbert umt5 unispeech unispeech-sat "
    "univnet unlimited_ocr vaultgemma video_llama_3 video_llava vilt vipllava vision-encoder-decoder visual_bert vit "
    "vit_mae vit_msn vitdet voxtral voxtral_encoder voxtral_realtime voxtral_realtime_encoder wav2vec2 wav2vec2-bert "
    "wav2vec2-conformer wavlm whisper xglm xlm xlm-roberta xlm-roberta-xl xlnet xlstm yolos yoso youtu zaya";

/// Those that fail in transformers with several schemes at once: it renames their layers, or their code reads a weight
/// before it is unpacked.
inline constexpr std::string_view singleSchemeFamilies =
    "albert altclip axk2 aya_vision bailing_hybrid beit blip blip-2 blt bridgetower chinese_clip "
    "chinese_clip_vision_model clipseg cohere2_vision cohere_asr cohere_asr_v2 cosmos3_edge cosmos3_omni cvt d_fine "
    "deepseek_v4 deepseek_vl deepseek_vl_hybrid deimv2 deit dinov3_vit dory dots3_note exaone falcon falcon_h1 "
    "falcon_mamba gemma3 glm5_next gpt_bigcode groupvit hiera hy_v3 hy_v4 hy_v4_vl ibert ijepa kimi_linear kosmos-2 "
    "laguna layoutlmv3 lfm2_vl lfm3 lfm3_vl lilt llava_onevision longt5 lw_detr mamba mamba2 minicpm3 minicpm5_moe "
    "mistral_large4_text mlcd mlcd_vision_model modernbert modernbert-decoder modernvbert mt5 muse_spark_audio "
    "nanochat neomme owlv2 owlvit paligemma phi4_multimodal phimoe pi0 pi05 pix2struct pixio pocket_tts pop2piano "
    "pp_doclayout_v2 pp_doclayout_v3 pp_doclayout_v4 pvt pvt_v2 qwen2_audio recurrent_gemma rf_detr rt_detr "
    "rt_detr_v2 rwkv segformer shieldgemma2 siglip siglip2 siglip_text_model siglip_vision_model swiftformer swin "
    "switch_transformers t5 t5gemma2 timm_wrapper tipsv2 tipsv2_text_model udop ultravbert umt5 "
    "vision-encoder-decoder vit vit_mae vit_msn vitdet xlstm zamba zamba2 zaya";

} // namespace ingot::family
