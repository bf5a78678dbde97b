#include "core/quant/mixes.h"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

// clang-format off
constexpr auto mixes = std::to_array<Mix>({
    {"q8_0",      "q8_0",   "",        7, true,  "8.5 bits; next to no loss"},
    {"q6_k",      "q6_k",   "q8_0",   18, true,  "6.6 bits"},
    {"q5_1",      "q5_1",   "",        9, true,  "6 bits"},
    {"q5_k_m",    "q5_k",   "q5_1",   17, true,  "5.7 bits"},
    {"q5_k_s",    "q5_k",   "q5_1",   16, true,  "5.5 bits"},
    {"q5_k",      "q5_k",   "q5_1",   17, false, "the type of q5_k_m"},
    {"q5_0",      "q5_0",   "",        8, true,  "5.5 bits"},
    {"q4_1",      "q4_1",   "",        3, true,  "5 bits"},
    {"q4_k_m",    "q4_k",   "q5_0",   15, true,  "4.9 bits; the usual choice"},
    {"q4_k_s",    "q4_k",   "q5_0",   14, true,  "4.6 bits"},
    {"q4_k",      "q4_k",   "q5_0",   15, false, "the type of q4_k_m"},
    {"q4_0",      "q4_0",   "",        2, true,  "4.5 bits"},
    {"iq4_nl",    "iq4_nl", "",       25, true,  "4.5 bits, unevenly spaced"},
    {"iq4_xs",    "iq4_xs", "iq4_nl", 30, true,  "4.3 bits, unevenly spaced"},
    {"mxfp4",     "mxfp4",  "",       38, false, ""}, // Its scheme is every runtime's.
    {"mxfp4_moe", "mxfp4",  "",       38, false, "mxfp4 for experts, and q8_0"},
    {"q3_k_l",    "q3_k",   "q4_0",   13, true,  "4.3 bits"},
    {"q3_k_m",    "q3_k",   "q4_0",   12, true,  "4 bits"},
    {"q3_k_s",    "q3_k",   "q4_0",   11, true,  "3.6 bits"},
    {"q3_k",      "q3_k",   "q4_0",   12, false, "the type of q3_k_m"},
    {"q2_k",      "q2_k",   "q4_0",   10, true,  "3.2 bits"},
    {"tq2_0",     "tq2_0",  "q4_0",   37, false, "2.1 bits; ruins all but ternary models"},
    {"tq1_0",     "tq1_0",  "q4_0",   36, false, "1.7 bits; ruins all but ternary models"},
});
// clang-format on

} // namespace

std::span<const Mix> allMixes() {
    return mixes;
}

const Mix* findMix(std::string_view name) {
    const auto* named = std::ranges::find(mixes, name, &Mix::name);
    // The bare name of a K type means its medium mix, as in llama-quantize.
    const bool isBare = named != mixes.end() && name.ends_with("_k");
    named = isBare ? std::ranges::find(mixes, named->fileType, &Mix::fileType) : named;
    return named == mixes.end() ? nullptr : named;
}

} // namespace ingot
