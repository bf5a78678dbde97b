#include "core/formats/pytorch/weight_sets.h"

#include "core/family/tied_weights.h"
#include "core/formats/pytorch/tree.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot::pytorch {
namespace {

using Words = std::initializer_list<std::string_view>;

/// The keys that training scripts save a model under, likeliest first.
constexpr auto wrappers = std::to_array<std::string_view>(
    {"state_dict", "model_state_dict", "model_state", "model", "module", "model_dict", "model_weights", "net",
     "net_state_dict", "network", "network_weights", "params", "weights", "weight"});

bool hasWord(std::string_view key, Words words) {
    const std::string lower = lowerCase(key);
    return std::ranges::any_of(split(lower, "_-. "), [&](auto word) { return std::ranges::count(words, word) != 0; });
}

bool isAverage(const Branch& branch) {
    return hasWord(branch.key, {"ema"});
}

bool isTrainingState(const Branch& branch) {
    return branch.isOptimizer || namesTrainingState(branch.key);
}

class Chooser {
public:
    explicit Chooser(const Tree& tree) : tree_(tree) {}

    /// The branch that holds the weights themselves, inside any wrappers. What is passed over is added to `sets`.
    const Branch& choose(const Branch& branch, WeightSets& sets) const {
        std::vector<const Branch*> candidates;
        for (const Branch& inner : branch.branches) {
            if (isTrainingState(inner)) {
                sets.trainingState.push_back(inner.path);
            } else {
                candidates.push_back(&inner);
            }
        }
        std::vector<const Branch*> unwrapped(candidates.size());
        std::vector<WeightSets> within(candidates.size());
        for (std::size_t i = 0; i < candidates.size(); ++i) {
            unwrapped[i] = &choose(*candidates[i], within[i]);
        }
        const std::optional<std::size_t> best = pick(branch, candidates, unwrapped);
        for (std::size_t i = 0; i < candidates.size(); ++i) {
            std::ranges::move(within[i].trainingState, std::back_inserter(sets.trainingState));
            if (i == best) {
                std::ranges::move(within[i].others, std::back_inserter(sets.others));
            } else if (sizeOf(*unwrapped[i]) > sizeOfOwn(branch)) {
                sets.others.push_back(unwrapped[i]->path);
            }
        }
        return *(best ? unwrapped[*best] : &branch);
    }

private:
    [[nodiscard]] std::optional<std::size_t> pick(const Branch& parent, std::span<const Branch* const> candidates,
                                                  std::span<const Branch* const> unwrapped) const {
        const auto rankOf = [](const Branch* branch) {
            return std::ranges::find(wrappers, lowerCase(branch->key)) - wrappers.begin();
        };
        const bool isOfTraining = candidates.size() < parent.branches.size();
        std::optional<std::size_t> best;
        if (const auto first = std::ranges::min_element(candidates, {}, rankOf);
            first != candidates.end() && (rankOf(*first) < std::ssize(wrappers) ||
                                          (candidates.size() == 1 && (isAverage(**first) || isOfTraining)))) {
            best = first - candidates.begin();
        }
        // An average is what its trainer would use, but some lack the buffers, or have names of their own.
        const auto average = std::ranges::find_if(candidates, [](const Branch* branch) { return isAverage(*branch); });
        if (const auto i = static_cast<std::size_t>(average - candidates.begin());
            best && i < candidates.size() && namesIn(*unwrapped[i]) == namesIn(*unwrapped[*best])) {
            best = i;
        }
        // A state_dict may have a dict among its weights.
        return best && (isOfTraining || sizeOf(*unwrapped[*best]) >= sizeOfOwn(parent)) ? best : std::nullopt;
    }

    /// The parameters right in a branch, without the likes of a loss or a generator's state.
    [[nodiscard]] std::uint64_t sizeOfOwn(const Branch& branch) const {
        std::uint64_t size = 0;
        for (const std::size_t index : branch.tensors) {
            const Tensor& tensor = tree_.tensors[index];
            size += info(tensor.dtype).isFloat() && tensor.count() > 1 ? tensor.count() : 0;
        }
        return size;
    }

    [[nodiscard]] std::uint64_t sizeOf(const Branch& branch) const {
        std::uint64_t size = sizeOfOwn(branch);
        for (const Branch& inner : branch.branches) {
            size += sizeOf(inner);
        }
        return size;
    }

    [[nodiscard]] std::set<std::string_view> namesIn(const Branch& branch, std::size_t skipped = 0) const {
        skipped = skipped == 0 ? branch.path.size() + 1 : skipped;
        std::set<std::string_view> names;
        for (const std::size_t index : branch.tensors) {
            if (const std::string_view name = tree_.tensors[index].name; !tree_.attributes.contains(name)) {
                names.insert(name.substr(std::min(skipped, name.size())));
            }
        }
        for (const Branch& inner : branch.branches) {
            names.merge(namesIn(inner, skipped));
        }
        return names;
    }

    const Tree& tree_;
};

} // namespace

bool namesTrainingState(std::string_view key) {
    return hasWord(
        key, {"optimizer", "optimizers", "optimiser", "optim", "scheduler", "schedulers", "callbacks", "loops", "rng"});
}

WeightSets findWeightSets(const Tree& tree) {
    WeightSets sets;
    sets.attributes = tree.attributes;
    // A file of nothing but an optimizer has no model to take out.
    if (!tree.root.isOptimizer) {
        sets.likeliest = Chooser(tree).choose(tree.root, sets).path;
    }
    return sets;
}

void markAliases(std::vector<Tensor>& tensors) {
    using Key = std::tuple<const ByteSource*, std::uint64_t, DType, Shape>;
    std::map<Key, std::vector<std::uint32_t>> sharers;
    for (std::uint32_t id = 0; const Tensor& tensor : tensors) {
        if (tensor.bytes.size() > 0) {
            sharers[{tensor.bytes.source(), tensor.bytes.offset(), tensor.dtype, tensor.shape}].push_back(id);
        }
        ++id;
    }
    for (const auto& [key, ids] : sharers) {
        // In Whisper both names are of the kind, and the embedding comes first.
        const std::uint32_t owner = *std::ranges::min_element(
            ids, {}, [&](std::uint32_t id) { return family::isRetiedOnLoading(tensors[id].name); });
        for (const std::uint32_t id : ids) {
            if (id != owner) {
                tensors[id].editNotes().aliasOf = owner;
            }
        }
    }
}

} // namespace ingot::pytorch
