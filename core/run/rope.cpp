#include "core/run/rope.h"

#include "core/io/error.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace ingot {
namespace {

/// YaRN leaves the fast frequencies alone, divides the slow ones, and blends those between.
double yarnDivisor(const DecoderConfig& config, std::size_t pair) {
    const double context = config.number("original_max_position_embeddings", config.number("max_position_embeddings"));
    const auto pairThatTurns = [&](double times) {
        return config.rotarySize() * std::log(context / (times * 2 * std::numbers::pi)) /
               (2 * std::log(config.number("rope_theta")));
    };
    const bool truncates = member(config["rope_scaling"], "truncate") != false;
    const double fast = pairThatTurns(config.ropeNumber("beta_fast", 32));
    const double slow = pairThatTurns(config.ropeNumber("beta_slow", 1));
    const double low = std::max(truncates ? std::floor(fast) : fast, 0.0);
    const double high = std::min(truncates ? std::ceil(slow) : slow, config.rotarySize() - 1.0);
    const double share = std::clamp((static_cast<double>(pair) - low) / std::max(high - low, 1e-3), 0.0, 1.0);
    return 1 / (share / config.ropeNumber("factor", config.number("max_position_embeddings") / context) + 1 - share);
}

} // namespace

Rope ropeOf(const DecoderConfig& config, std::size_t headSize, bool isLocal, std::size_t longest) {
    const std::string type = isLocal ? "default" : config.ropeType();
    const auto isLongerThan = [&](const char* key) { return longest > config.size(key); };
    if (type == "dynamic" && isLongerThan("max_position_embeddings")) {
        fail("a dynamic rope past max_position_embeddings is not implemented");
    }
    const char* longRopeList = isLongerThan("original_max_position_embeddings") ? "long_factor" : "short_factor";
    const std::vector<float> divisors = isLocal ? std::vector<float>() : config.ropeDivisors(longRopeList);
    const std::size_t turned = type == "proportional" ? headSize : std::min<std::size_t>(config.rotarySize(), headSize);
    Rope rope{.gain = isLocal ? 1 : static_cast<float>(config.ropeGain())};
    for (std::size_t pair = 0; pair < turned / 2; ++pair) {
        double divisor = type == "linear" ? config.ropeNumber("factor", 1) : 1;
        divisor = type == "yarn" ? yarnDivisor(config, pair) : divisor;
        divisor = pair < divisors.size() ? divisors[pair] : divisor;
        rope.frequencies.push_back(std::pow(config.number(isLocal ? "rope_local_base_freq" : "rope_theta"),
                                            -2.0 * static_cast<double>(pair) / static_cast<double>(turned)) /
                                   divisor);
    }
    return rope;
}

} // namespace ingot
