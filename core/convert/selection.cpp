#include "core/convert/selection.h"

#include "core/io/error.h"
#include "core/io/glob.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/model/node_paths.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

constexpr std::string_view special = "*?[\\";

/// The one name that a glob with no wildcard matches.
std::optional<std::string> literalOf(std::string_view glob) {
    std::string name;
    for (std::size_t i = 0; i < glob.size(); ++i) {
        if (glob[i] == '\\' && i + 1 < glob.size()) {
            ++i;
        } else if (special.find(glob[i]) != std::string_view::npos) {
            return std::nullopt;
        }
        name += glob[i];
    }
    return name;
}

bool markByNodePath(const Checkpoint& checkpoint, const std::string& glob, bool value, std::vector<bool>& marks) {
    const std::vector<std::string> paths = nodePathsOf(checkpoint.tensors);
    bool matched = false;
    for (std::size_t i = 0; i < paths.size(); ++i) {
        if (!paths[i].empty() && globMatches(glob, paths[i])) {
            marks[i] = value;
            matched = true;
        }
    }
    return matched;
}

void mark(const Checkpoint& checkpoint, std::span<const std::string> globs, bool value, std::vector<bool>& marks) {
    if (globs.empty()) {
        return;
    }
    const NameIndex names(checkpoint.tensors);
    for (const std::string& glob : globs) {
        const std::optional<std::string> literal = literalOf(glob);
        // A tensor's own name always selects it, whatever characters it has.
        std::optional<std::size_t> named = literal ? names.find(*literal) : std::nullopt;
        named = named ? named : names.find(glob);
        bool matched = named.has_value();
        if (named) {
            marks[*named] = value;
        }
        for (std::size_t i = 0; !literal && i < marks.size(); ++i) {
            if (globMatches(glob, checkpoint.tensors[i].name)) {
                marks[i] = value;
                matched = true;
            }
        }
        if (!matched && !markByNodePath(checkpoint, glob, value, marks)) {
            fail("the pattern \"{}\" matches no tensor in {}; it must match a whole name, as '*q_proj*' would", glob,
                 checkpoint.path.string());
        }
    }
}

} // namespace

std::string globEscape(std::string_view name) {
    std::string glob;
    for (const char c : name) {
        glob.append(special.find(c) == std::string_view::npos ? 0 : 1, '\\').append(1, c);
    }
    return glob;
}

std::string globAcrossLayers(std::string_view name) {
    std::string glob;
    for (const std::string_view word : split(name, "./")) {
        glob += isNumber(word) ? "*" : globEscape(word);
        glob += name.substr(static_cast<std::size_t>(word.data() - name.data()) + word.size(), 1);
    }
    return glob;
}

std::vector<bool> select(const Checkpoint& checkpoint, std::span<const std::string> only,
                         std::span<const std::string> except) {
    std::vector<bool> marks(checkpoint.tensors.size(), only.empty());
    mark(checkpoint, only, true, marks);
    mark(checkpoint, except, false, marks);
    return marks;
}

std::vector<std::string> globsFor(const Checkpoint& checkpoint, std::span<const std::size_t> indexes) {
    const std::vector<Tensor>& tensors = checkpoint.tensors;
    std::vector<bool> wanted(tensors.size());
    std::map<std::string, std::vector<std::size_t>> families;
    for (const std::size_t index : indexes) {
        wanted[index] = true;
        families[globAcrossLayers(tensors[index].name)].push_back(index);
    }
    if (std::ranges::count(wanted, false) == 0) {
        return {};
    }
    const auto isExact = [&](const std::string& glob) {
        for (std::size_t i = 0; i < tensors.size(); ++i) {
            if (!wanted[i] && globMatches(glob, tensors[i].name)) {
                return false;
            }
        }
        return true;
    };
    // What the names start with, if that says it all.
    if (indexes.size() > 1) {
        std::string_view shared = tensors[indexes.front()].name;
        for (const std::size_t index : indexes) {
            shared = {shared.begin(), std::ranges::mismatch(shared, tensors[index].name).in1};
        }
        if (const std::string glob = globEscape(shared.substr(0, shared.find_last_of("./") + 1)) + "*"; isExact(glob)) {
            return {glob};
        }
    }
    // Trying a glob costs a pass over the names, so only so many are tried.
    std::size_t tries = std::max<std::size_t>(32, 2'000'000 / tensors.size());
    std::vector<std::string> globs;
    for (const auto& [glob, members] : families) {
        const bool isTried = members.size() > 1 && tries > 0;
        tries -= isTried ? 1 : 0;
        if (isTried && isExact(glob)) {
            globs.push_back(glob);
        } else {
            std::ranges::transform(members, std::back_inserter(globs),
                                   [&](std::size_t i) { return globEscape(tensors[i].name); });
        }
    }
    std::ranges::sort(globs, naturalLess);
    return globs;
}

} // namespace ingot
