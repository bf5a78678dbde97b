#include "core/convert/file_choices.h"

#include "core/convert/selection.h"
#include "core/formats/folder/loader_files.h"
#include "core/io/error.h"
#include "core/io/glob.h"
#include "core/io/text.h"

#include <algorithm>
#include <map>

namespace ingot {
namespace {

/// A glob names a file, or a folder that holds it.
bool namesFile(const std::string& glob, const std::string& name) {
    return globMatches(glob, name) || globMatches(glob + (glob.ends_with('/') ? "*" : "/*"), name);
}

bool anyNames(std::span<const std::string> globs, const std::string& name) {
    return std::ranges::any_of(globs, [&](const std::string& glob) { return namesFile(glob, name); });
}

void requireMatches(std::span<const std::string> globs, const fs::path& sourceFolder, const Output& output) {
    for (const std::string& glob : globs) {
        const auto isNamed = [&](const auto& file) { return namesFile(glob, fs::path(file.name).generic_string()); };
        if (std::ranges::none_of(output.files, isNamed) && std::ranges::none_of(output.leftOut, isNamed)) {
            fail("the pattern \"{}\" matches none of the files that this export could copy from {}", glob,
                 sourceFolder.string());
        }
    }
}

void takeAlong(std::span<const std::string> globs, const fs::path& sourceFolder, Output& output) {
    std::erase_if(output.leftOut, [&](const LeftOutFile& file) {
        if (!anyNames(globs, file.name)) {
            return false;
        }
        const fs::path path = sourceFolder / file.name;
        const Bytes bytes = InputFile::open(path).bytes;
        if (!file.isHarmless) {
            fail("{} cannot go along: a runtime could load it in place of the converted weights", path.string());
        }
        output.files.push_back({file.name, {bytes}, true});
        return true;
    });
}

void leaveOut(std::span<const std::string> globs, const fs::path& sourceFolder, Output& output) {
    const auto isNamed = [&](const OutputFile& file) { return anyNames(globs, file.name.generic_string()); };
    for (const OutputFile& file : output.files) {
        if (!isNamed(file)) {
            continue;
        }
        const std::string name = file.name.generic_string();
        if (isNeeded(file, output, sourceFolder)) {
            fail("{} cannot be left out, since a runtime reads it when it loads the model", name);
        }
        output.leftOut.push_back({name, name, leftOutAsAsked, true});
    }
    std::erase_if(output.files, isNamed);
}

} // namespace

bool isNeeded(const OutputFile& file, const Output& output, const fs::path& sourceFolder) {
    if (!file.isCompanion) {
        return true;
    }
    const fs::path folder = file.name.parent_path();
    if (!folder.empty() && !declaredParts(sourceFolder).contains(folder.begin()->string())) {
        return false;
    }
    // Beside weights that the export writes, others are only variants.
    const auto isWrittenBeside = [&](const OutputFile& other) {
        return !other.isCompanion && other.name.parent_path() == folder;
    };
    return isLoaderFile(file.name) ||
           (!folder.empty() && isNamedLikeWeights(file.name) && std::ranges::none_of(output.files, isWrittenBeside));
}

std::vector<std::string> noticesOfLeftOut(const Output& output) {
    std::map<std::string_view, std::set<std::string_view>> groupsByCause;
    for (const LeftOutFile& file : output.leftOut) {
        groupsByCause[file.cause].insert(file.group);
    }
    std::vector<std::string> notices;
    notices.reserve(groupsByCause.size());
    for (const auto& [cause, groups] : groupsByCause) {
        notices.push_back(
            fmt::format("Left out ({}): {}.", cause, listOf(std::vector(groups.begin(), groups.end()), 12)));
    }
    return notices;
}

void chooseFile(Plan& plan, const std::string& name, bool isCopied) {
    std::vector<std::string>& opposite = isCopied ? plan.leaveOut : plan.takeAlong;
    const auto isTakenBack = [&](const std::string& glob) {
        return isCopied ? namesFile(glob, name) : glob == globEscape(name);
    };
    if (std::erase_if(opposite, isTakenBack) == 0) {
        (isCopied ? plan.takeAlong : plan.leaveOut).push_back(globEscape(name));
    }
}

void applyFileChoices(const Plan& plan, const fs::path& sourceFolder, Output& output) {
    requireMatches(plan.takeAlong, sourceFolder, output);
    requireMatches(plan.leaveOut, sourceFolder, output);
    takeAlong(plan.takeAlong, sourceFolder, output);
    leaveOut(plan.leaveOut, sourceFolder, output);
    std::ranges::move(noticesOfLeftOut(output), std::back_inserter(output.notices));
}

} // namespace ingot
