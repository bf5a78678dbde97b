#include "core/passes/take_weights.h"

#include "core/family/tied_weights.h"
#include "core/formats/pytorch/weight_sets.h"
#include "core/io/error.h"
#include "core/io/json.h"
#include "core/io/text.h"
#include "core/model/folder.h"

#include <algorithm>

namespace ingot {
namespace {

using pytorch::WeightSets;

bool isUnder(std::string_view name, std::string_view path) {
    return path.empty() || (name.size() > path.size() && name.starts_with(path) && name[path.size()] == '.');
}

bool isTaken(const Tensor& tensor) {
    return tensor.notes().leftOut.empty();
}

std::string listPaths(std::span<const std::string> paths) {
    return listOf(std::vector<std::string_view>(paths.begin(), paths.end()));
}

/// For the window and the command line alike.
std::string howToChoose(std::string_view weights) {
    return fmt::format("set Weights to {} (--weights {})", weights, shellQuote(weights));
}

/// The outermost of `paths` that a name lies under; empty if there is none.
std::string_view pathOver(std::string_view name, const std::set<std::string_view>& paths) {
    for (std::size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
        if (paths.contains(name.substr(0, dot))) {
            return name.substr(0, dot);
        }
    }
    return {};
}

void leaveOutTheRest(Checkpoint& model, const WeightSets& sets, std::string_view taken) {
    const std::set<std::string_view> training(sets.trainingState.begin(), sets.trainingState.end());
    const std::set<std::string_view> others(sets.others.begin(), sets.others.end());
    std::map<std::string_view, std::uint64_t> sizes;
    for (Tensor& tensor : model.tensors) {
        const std::string_view state = pathOver(tensor.name, training);
        std::string_view part;
        if (!isUnder(tensor.name, taken) || state.size() > taken.size()) {
            part = state.empty() ? pathOver(tensor.name, others) : state;
            part = part.empty() ? std::string_view(tensor.name).substr(0, tensor.name.find('.')) : part;
            tensor.editNotes().leftOut = state.empty() ? fmt::format("not part of {}", taken) : "training state";
        } else if (sets.attributes.contains(tensor.name)) {
            part = tensor.name;
            tensor.editNotes().leftOut = "not in the module's state_dict()";
        } else {
            continue;
        }
        sizes[part] += tensor.storedSize();
    }
    std::vector<std::pair<std::string_view, std::uint64_t>> largestFirst(sizes.begin(), sizes.end());
    std::ranges::stable_sort(largestFirst, std::greater(), [](const auto& part) { return part.second; });
    std::vector<std::string> parts;
    parts.reserve(largestFirst.size());
    for (const auto& [part, size] : largestFirst) {
        parts.push_back(fmt::format("{} ({})", part, formatBytes(size)));
    }
    if (!parts.empty()) {
        model.notices.push_back(fmt::format("Left out, as not part of the model: {}. To keep every tensor, {}.",
                                            listPaths(parts), howToChoose(allWeights)));
    }
    std::erase_if(model.metadata, [](const auto& entry) {
        const std::size_t dot = entry.first.find('.');
        return dot != std::string::npos && pytorch::namesTrainingState(entry.first.substr(0, dot));
    });
}

/// Whether all of the weights had this start.
bool stripFromWeights(Checkpoint& model, std::string_view path) {
    if (path.empty() || !std::ranges::all_of(model.tensors, [&](const Tensor& tensor) {
            return !isTaken(tensor) || isUnder(tensor.name, path);
        })) {
        return false;
    }
    const std::string prefix = fmt::format("{}.", path);
    for (Tensor& tensor : model.tensors) {
        if (isTaken(tensor)) {
            renamePrefix(tensor, prefix, "");
        }
    }
    return true;
}

/// What is left out may have the name that a weight has now.
void keepNamesUnique(Checkpoint& model) {
    std::set<std::string> names;
    for (const bool taken : {true, false}) {
        for (Tensor& tensor : model.tensors) {
            while (isTaken(tensor) == taken && !names.insert(tensor.name).second) {
                tensor.name += " (left out)";
            }
        }
    }
}

void tellOfOthers(Checkpoint& model, const WeightSets& sets, const std::string& taken) {
    std::vector<std::string> others = sets.others;
    others.push_back(sets.likeliest);
    std::erase_if(others, [&](const std::string& other) { return other.empty() || other == taken; });
    if (taken.empty() && others.size() > 1) {
        model.notices.push_back(fmt::format("The file holds {}, which are all taken, under those names. To take one "
                                            "alone, {}.",
                                            listPaths(others), howToChoose(others.front())));
    } else if (!taken.empty() && others.empty()) {
        model.notices.push_back(fmt::format("Took the weights in {}.", taken));
    } else if (!taken.empty()) {
        model.notices.push_back(fmt::format("Took the weights in {}. The file also holds {}; to take {}, {}.", taken,
                                            listPaths(others), others.size() > 1 ? "one of those" : "that",
                                            howToChoose(others.front())));
    }
}

void unwrap(Checkpoint& model, const WeightSets& sets, const std::string& taken) {
    tellOfOthers(model, sets, taken);
    leaveOutTheRest(model, sets, taken);
    stripFromWeights(model, taken);
    // DistributedDataParallel and torch.compile each put a name in front, in either order.
    for (const std::string_view wrapper : {"_orig_mod", "module", "_orig_mod"}) {
        if (WeightSets::of(model) && stripFromWeights(model, wrapper)) {
            model.notices.push_back(
                fmt::format("Took \"{}.\" off the names, since only training put it there.", wrapper));
        }
    }
    keepNamesUnique(model);
}

bool hasAliases(const Checkpoint& model) {
    return std::ranges::any_of(model.tensors, [](const Tensor& tensor) { return tensor.notes().aliasOf.has_value(); });
}

/// safetensors cannot give two names to the same bytes.
void untie(Checkpoint& model, bool mayLeaveOut) {
    std::map<std::uint32_t, const Tensor*> owners;
    std::vector<std::string_view> dropped;
    std::vector<std::string_view> copied;
    for (Tensor& tensor : model.tensors) {
        const std::optional<std::uint32_t> first = tensor.notes().aliasOf;
        if (!first || !isTaken(tensor)) {
            continue;
        }
        const Tensor& owner =
            *owners.try_emplace(*first, isTaken(model.tensors[*first]) ? &model.tensors[*first] : &tensor)
                 .first->second;
        const Json& config = *model.componentOf(tensor).config;
        if (&owner != &tensor && mayLeaveOut && family::isRetiedOnLoading(tensor.name) &&
            member(config, "tie_word_embeddings") != false) {
            tensor.editNotes().leftOut = "tied to " + owner.name;
            dropped.push_back(tensor.name);
            continue;
        }
        tensor.editNotes().aliasOf.reset();
        if (&owner != &tensor) {
            copied.push_back(tensor.name);
        }
    }
    if (!dropped.empty()) {
        model.notices.push_back(
            fmt::format("Left out, as tied weights that transformers ties again: {}. To keep a copy "
                        "under every name, {}.",
                        listOf(dropped), howToChoose(allWeights)));
    }
    if (!copied.empty()) {
        model.notices.push_back(fmt::format(
            "Written as copies, since an export cannot share their values with others: {}.", listOf(copied)));
    }
}

} // namespace

std::vector<std::string> weightChoices(const Checkpoint& checkpoint) {
    const WeightSets* sets = WeightSets::of(checkpoint);
    if (!sets ||
        (sets->likeliest.empty() && sets->others.empty() && sets->trainingState.empty() && !hasAliases(checkpoint))) {
        return {};
    }
    std::vector<std::string> choices{sets->likeliest};
    std::ranges::copy(sets->others, std::back_inserter(choices));
    choices.emplace_back(allWeights);
    return choices;
}

CheckpointPtr takeWeights(const CheckpointPtr& source, std::string_view name) {
    const WeightSets none;
    const WeightSets* own = WeightSets::of(*source);
    const WeightSets& sets = own ? *own : none;
    if (name.empty() && own == nullptr && !hasAliases(*source)) {
        return source;
    }
    if (source->tensors.empty()) {
        fail("{}: holds no tensors, so there is nothing to export", source->path.string());
    }
    if (!source->folder || (source->folder->components.size() > 1 && !name.empty() && name != allWeights)) {
        fail("{}: is not a training checkpoint, so --weights has nothing to choose; leave it out",
             source->path.string());
    }
    const std::string taken(name.empty() ? sets.likeliest : name.substr(0, name.find_last_not_of('.') + 1));
    const bool exists =
        std::ranges::any_of(source->tensors, [&](const Tensor& tensor) { return isUnder(tensor.name, taken); });
    if (!exists && name != allWeights) {
        std::vector<std::string> choices = weightChoices(*source);
        std::erase(choices, "");
        fail("{}: no tensor's name starts with \"{}.\"; {}", source->path.string(), taken,
             choices.empty() ? "it holds one set of weights, so leave --weights out"
                             : "--weights can be one of " + listPaths(choices));
    }
    auto model = std::make_shared<Checkpoint>(*source);
    if (exists) {
        unwrap(*model, sets, taken);
    }
    untie(*model, exists);
    if (std::ranges::none_of(model->tensors, isTaken)) {
        fail("{}: holds nothing but training state; --weights {} exports that", source->path.string(), allWeights);
    }
    if (own) {
        setValue(model->metadata, "format", "pt");
    }
    return model;
}

} // namespace ingot
