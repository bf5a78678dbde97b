#include "core/analysis/diff.h"

#include "core/io/job.h"
#include "core/model/name_index.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace ingot {
namespace {

/// No prefix, and the prefixes of up to three components that most names share.
std::vector<std::string> commonPrefixes(const Checkpoint& checkpoint) {
    std::vector<std::string> prefixes{""};
    while (prefixes.size() <= 3) {
        std::map<std::string_view, std::size_t> counts;
        for (const Tensor& tensor : checkpoint.tensors) {
            const std::size_t end = tensor.name.find_first_of("./", prefixes.back().size());
            if (end != std::string::npos && tensor.name.starts_with(prefixes.back())) {
                ++counts[std::string_view(tensor.name).substr(0, end + 1)];
            }
        }
        const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
        if (most == counts.end() || most->second * 2 <= checkpoint.tensors.size()) {
            break;
        }
        prefixes.emplace_back(most->first);
    }
    return prefixes;
}

Matching matchWith(const Checkpoint& a, const Checkpoint& b, const NameIndex& namesOfB, const std::string& prefixA,
                   const std::string& prefixB) {
    Matching matching{.prefixA = prefixA, .prefixB = prefixB};
    std::vector<bool> isMatched(b.tensors.size());
    for (std::size_t i = 0; i < a.tensors.size(); ++i) {
        const std::string& name = a.tensors[i].name;
        std::optional<std::size_t> other =
            name.starts_with(prefixA) ? namesOfB.find(prefixB + name.substr(prefixA.size())) : std::nullopt;
        other = other ? other : namesOfB.find(name);
        if (!other || isMatched[*other]) {
            matching.onlyInA.push_back(i);
            continue;
        }
        isMatched[*other] = true;
        (a.tensors[i].shape == b.tensors[*other].shape ? matching.pairs : matching.reshaped).push_back({i, *other});
    }
    for (std::size_t i = 0; i < b.tensors.size(); ++i) {
        if (!isMatched[i]) {
            matching.onlyInB.push_back(i);
        }
    }
    return matching;
}

std::vector<Matching::MetadataChange> changesIn(const Metadata& a, const Metadata& b) {
    std::map<std::string, Matching::MetadataChange> byKey;
    for (const auto& [key, value] : a) {
        byKey[key].a = value;
    }
    for (const auto& [key, value] : b) {
        byKey[key].b = value;
    }
    std::vector<Matching::MetadataChange> changes;
    for (const auto& [key, change] : byKey) {
        if (change.a != change.b) {
            changes.push_back({key, change.a, change.b});
        }
    }
    return changes;
}

} // namespace

Matching matchTensors(const Checkpoint& a, const Checkpoint& b) {
    const NameIndex namesOfB(b.tensors);
    Matching best = matchWith(a, b, namesOfB, "", "");
    if (!best.onlyInA.empty() && !best.onlyInB.empty()) {
        const std::vector<std::string> prefixesOfB = commonPrefixes(b);
        for (const std::string& prefixA : commonPrefixes(a)) {
            for (const std::string& prefixB : prefixesOfB) {
                // One match under two different prefixes is chance: "a.weight" is not "b.weight".
                Matching other = matchWith(a, b, namesOfB, prefixA, prefixB);
                if (other.pairs.size() > best.pairs.size() + (prefixA.empty() || prefixB.empty() ? 0 : 1)) {
                    best = std::move(other);
                }
            }
        }
    }
    best.metadata = changesIn(a.metadata, b.metadata);
    return best;
}

std::vector<Difference> comparePairs(const Checkpoint& a, const Checkpoint& b, const Matching& matching) {
    Job::current().begin(0);
    for (const Matching::Pair& pair : matching.pairs) {
        Job::current().extend(a.tensors[pair.a].count());
    }
    std::vector<Difference> differences(matching.pairs.size());
    parallelFor(differences.size(), [&](std::size_t i) {
        differences[i] = compare(a.tensors[matching.pairs[i].a], b.tensors[matching.pairs[i].b]);
    });
    return differences;
}

double relativeChangeOf(const Difference& difference) {
    return difference.noise == 0 ? 0 : std::sqrt(difference.noise / difference.signal);
}

double cosineOf(const Difference& difference) {
    const double product = difference.signal + difference.drift;
    const double squaresOfB = product + difference.drift + difference.noise;
    if (difference.signal == 0 || squaresOfB <= 0) {
        return std::numeric_limits<double>::quiet_NaN();
    }
    return difference.noise == 0
               ? 1
               : std::clamp(product / std::sqrt(difference.signal) / std::sqrt(squaresOfB), -1.0, 1.0);
}

std::uint64_t nonFiniteIn(const Tensor& a, const Tensor& b, const Difference& difference) {
    const bool hasFloats = info(a.valueType()).isFloat() || info(b.valueType()).isFloat();
    return hasFloats && a.isReadable() && b.isReadable() ? difference.mismatched : 0;
}

} // namespace ingot
