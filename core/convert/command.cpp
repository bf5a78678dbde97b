#include "core/convert/command.h"

#include "core/convert/recipe.h"
#include "core/io/json.h"
#include "core/io/system.h"
#include "core/io/text.h"

#include <fmt/format.h>

namespace ingot {
namespace {

std::string conversionFlags(const Rule& rule) {
    std::string flags = rule.cast ? fmt::format(" --cast {}", nameOf(*rule.cast)) : "";
    flags += rule.scheme ? fmt::format(" --quantize {}", rule.scheme->name()) : "";
    flags += rule.scheme && rule.fit ? fmt::format(" --fit {}", nameOf(*rule.fit)) : "";
    return rule.clamp ? flags + " --clamp" : flags;
}

bool arrivesUnchanged(std::string_view value) {
    // The versions of PowerShell differ in how they hand these on to a program.
    const bool troublesPowerShell = value.find('"') != std::string_view::npos || value.ends_with('\\');
    return !value.empty() && printable(value) == value && !value.starts_with('[') &&
           (usualShell() == Shell::Posix || !troublesPowerShell);
}

/// The flags that say the plan, if there are such: one conversion, and then one list of tensors to drop.
std::optional<std::string> flagsFor(const Plan& plan) {
    std::string flags;
    bool isExact = true;
    const auto add = [&](std::string_view flag, std::string_view value) {
        flags += fmt::format(" {}{}{}", flag, value.starts_with('-') ? "=" : " ", shellQuote(value));
        isExact = isExact && arrivesUnchanged(value);
    };
    const auto addEach = [&](std::string_view flag, std::span<const std::string> values) {
        std::ranges::for_each(values, [&](const std::string& value) { add(flag, value); });
    };
    std::span<const Rule> rules = plan.rules;
    if (!rules.empty() && rules.front().action == Rule::Action::Convert) {
        const Rule& rule = rules.front();
        flags += conversionFlags(rule);
        addEach("--only", rule.only);
        addEach("--keep", rule.except);
        rules = rules.subspan(1);
    }
    for (const Rule& rule : rules) {
        isExact = isExact && rule.action == Rule::Action::Drop && !rule.only.empty() && rule.except.empty();
        addEach("--drop", rule.only);
    }
    if (!plan.target.empty()) {
        add("--for", plan.target);
    }
    for (const auto& [name, value] : plan.options) {
        if (value.empty()) {
            flags += " --" + name;
        } else {
            add("--" + name, value);
        }
    }
    for (const auto& [flag, value] :
         {std::pair("--weights", plan.weights), {"--calibration-text", plan.calibrationText}}) {
        if (!value.empty()) {
            add(flag, value);
        }
    }
    const bool hasStrengths = std::ranges::count(plan.merges, 1, &Merge::strength) < std::ssize(plan.merges);
    for (const Merge& merge : plan.merges) {
        add("--merge", merge.adapter);
        if (hasStrengths) {
            add("--strength", fmt::format("{}", merge.strength));
        }
    }
    for (const Rename& rename : plan.renames) {
        isExact = isExact && rename.from.find('=') == std::string::npos;
        add("--rename", rename.from + "=" + rename.to);
    }
    for (const MetadataEdit& edit : plan.metadata) {
        isExact = isExact && edit.key.find('=') == std::string::npos &&
                  std::ranges::count(plan.metadata, edit.key, &MetadataEdit::key) == 1;
        add(edit.value ? "--set-metadata" : "--remove-metadata", edit.value ? edit.key + "=" + *edit.value : edit.key);
    }
    addEach("--leave-out", plan.leaveOut);
    addEach("--take-along", plan.takeAlong);
    flags += plan.shardSize ? fmt::format(" --shard-size {}", *plan.shardSize) : "";
    return isExact ? std::optional(flags) : std::nullopt;
}

std::string quotePath(const fs::path& path) {
    return shellQuote(path.string().starts_with('-') ? "./" + path.string() : path.string());
}

} // namespace

std::string toCommand(const Plan& plan, const fs::path& source, const fs::path& destination) {
    const std::string command = fmt::format("ingot-cli convert {} -o {}", quotePath(source), quotePath(destination));
    if (const std::optional<std::string> flags = flagsFor(plan)) {
        return command + *flags;
    }
    return fmt::format("{}{} | {} --recipe -", usualShell() == Shell::Posix ? "printf %s " : "",
                       shellQuote(parseJson(toRecipe(plan)).dump(-1, ' ', true)), command);
}

} // namespace ingot
