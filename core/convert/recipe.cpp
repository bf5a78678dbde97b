#include "core/convert/recipe.h"

#include "core/convert/publication.h"
#include "core/formats/registry.h"
#include "core/io/disk.h"
#include "core/io/json.h"
#include "core/io/text.h"
#include "core/quant/cast.h"
#include "core/targets/registry.h"

namespace ingot {
namespace {

constexpr int version = 1;
constexpr std::size_t largestRecipe = std::size_t{256} << 20;
constexpr auto actionNames = std::to_array<std::string_view>({"convert", "keep", "drop"});

/// A misspelt key would silently change what is exported.
void requireKeys(const Json& object, std::initializer_list<std::string_view> known) {
    if (!object.is_object()) {
        fail("it has {} where an object should be", object.type_name());
    }
    for (const auto& [key, value] : object.items()) {
        if (std::ranges::count(known, key) == 0) {
            fail("it has the unknown key \"{}\"", key);
        }
    }
}

Json toJson(const Rule& rule) {
    Json json{{"action", actionNames[static_cast<std::size_t>(rule.action)]}};
    const auto put = [&](const char* key, bool isSet, const auto& value) {
        if (isSet) {
            json[key] = value;
        }
    };
    put("only", !rule.only.empty(), rule.only);
    put("except", !rule.except.empty(), rule.except);
    put("cast", rule.cast.has_value(), nameOf(rule.cast.value_or(DType::Unknown)));
    put("quantize", rule.scheme.has_value(), rule.scheme ? rule.scheme->name() : "");
    put("fit", rule.fit.has_value(), nameOf(rule.fit.value_or(Fit::MinMax)));
    put("clamp", rule.clamp, true);
    return json;
}

Rule ruleOf(const Json& json) {
    requireKeys(json, {"action", "only", "except", "cast", "quantize", "fit", "clamp"});
    const auto* action = std::ranges::find(actionNames, json.value("action", "convert"));
    if (action == actionNames.end()) {
        fail("a rule's action must be convert, keep or drop");
    }
    Rule rule{.action = static_cast<Rule::Action>(action - actionNames.begin()),
              .only = json.value("only", std::vector<std::string>()),
              .except = json.value("except", std::vector<std::string>()),
              .clamp = json.value("clamp", false)};
    if (json.contains("cast")) {
        rule.cast = requireDType(json["cast"].get<std::string>());
    }
    if (json.contains("quantize")) {
        rule.scheme = Scheme::parse(json["quantize"].get<std::string>());
    }
    if (json.contains("fit")) {
        rule.fit = parseFit(json["fit"].get<std::string>());
    }
    return rule;
}

Plan planOf(const Json& json) {
    const std::int64_t found = integerOf(json, "ingot_recipe");
    if (found != version) {
        fail("{}", found > version ? "it was saved by a newer Ingot; update to read it"
                                   : "it is not a recipe: it has no \"ingot_recipe\" version");
    }
    Plan plan{.target = json.value("for", ""),
              .weights = json.value("weights", ""),
              .calibrationText = json.value("calibration_text", ""),
              .leaveOut = json.value("leave_out", std::vector<std::string>()),
              .takeAlong = json.value("take_along", std::vector<std::string>())};
    Json common = json;
    for (const auto& [key, value] : json.items()) {
        if (const TargetOption* option = findOption(key)) {
            common.erase(key);
            if (const bool hasValue = option->takesFile || option->choices != nullptr; hasValue || value.get<bool>()) {
                plan.options[key] = hasValue ? value.get<std::string>() : "";
            }
        }
    }
    requireKeys(common, {"ingot_recipe", "rules", "for", "weights", "merge", "calibration_text", "rename", "metadata",
                         "shard_size", "leave_out", "take_along"});
    for (const Json& merge : json.value("merge", Json::array_t())) {
        requireKeys(merge, {"adapter", "strength"});
        plan.merges.push_back({merge.at("adapter"), merge.value("strength", 1.0)});
    }
    for (const Json& rule : json.value("rules", Json::array_t())) {
        plan.rules.push_back(ruleOf(rule));
    }
    for (const Json& rename : json.value("rename", Json::array_t())) {
        requireKeys(rename, {"from", "to"});
        plan.renames.push_back({rename.at("from"), rename.at("to")});
    }
    for (const Json& edit : json.value("metadata", Json::array_t())) {
        requireKeys(edit, {"key", "value"});
        plan.metadata.push_back({edit.at("key"), edit.at("value").is_null()
                                                     ? std::nullopt
                                                     : std::optional(edit["value"].get<std::string>())});
    }
    if (json.contains("shard_size")) {
        plan.shardSize = parseSize(json["shard_size"].is_string() ? json["shard_size"].get<std::string>()
                                                                  : json["shard_size"].dump());
    }
    return plan;
}

Json toJson(const Plan& plan) {
    Json json{{"ingot_recipe", version}, {"rules", Json::array()}};
    for (const Rule& rule : plan.rules) {
        json["rules"].push_back(toJson(rule));
    }
    for (const Rename& rename : plan.renames) {
        json["rename"].push_back({{"from", rename.from}, {"to", rename.to}});
    }
    for (const MetadataEdit& edit : plan.metadata) {
        json["metadata"].push_back({{"key", edit.key}, {"value", edit.value ? Json(*edit.value) : Json()}});
    }
    for (const Merge& merge : plan.merges) {
        json["merge"].push_back({{"adapter", merge.adapter}, {"strength", merge.strength}});
    }
    for (const auto& [key, value] :
         {std::pair("for", plan.target), {"weights", plan.weights}, {"calibration_text", plan.calibrationText}}) {
        if (!value.empty()) {
            json[key] = value;
        }
    }
    for (const auto& [key, globs] : {std::pair("leave_out", plan.leaveOut), {"take_along", plan.takeAlong}}) {
        if (!globs.empty()) {
            json[key] = globs;
        }
    }
    for (const auto& [name, value] : plan.options) {
        json[name] = value.empty() ? Json(true) : Json(value);
    }
    if (plan.shardSize) {
        json["shard_size"] = *plan.shardSize;
    }
    return json;
}

} // namespace

std::string toRecipe(const Plan& plan) {
    return dumpJson(toJson(plan), 2);
}

Plan fromRecipe(std::string_view json) {
    try {
        return planOf(parseJson(json));
    } catch (const Json::exception& error) {
        const std::string_view what = error.what();
        fail("a value is missing or of the wrong kind: {}", what.substr(what.find("] ") + 2));
    }
}

Plan loadRecipe(const fs::path& path) {
    // A stream, since a recipe may come through a pipe.
    const bool isStandardInput = path == "-";
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> opened(isStandardInput ? nullptr : openStream(path),
                                                                 std::fclose);
    std::FILE* file = isStandardInput ? stdin : opened.get();
    std::string text;
    std::array<char, 4096> chunk{};
    for (std::size_t count = chunk.size(); file && count == chunk.size() && text.size() <= largestRecipe;) {
        count = std::fread(chunk.data(), 1, chunk.size(), file);
        text.append(chunk.data(), count);
    }
    if (!file || std::ferror(file) != 0) {
        failSystem(path, "read it");
    }
    try {
        return fromRecipe(text);
    } catch (const Error& error) {
        fail("{}: {}", path.string(), error.what());
    }
}

void saveRecipe(const Plan& plan, const fs::path& path, bool replace, std::span<const InputFile> sources) {
    publish({Bytes::fromString(toRecipe(plan))}, {path, replace, sources, Content::Recipe});
}

} // namespace ingot
