#include "app/cli/commands.h"
#include "app/cli/outputs.h"
#include "app/cli/report.h"
#include "core/archive/compression.h"
#include "core/convert/budget.h"
#include "core/convert/evaluate.h"
#include "core/convert/export.h"
#include "core/convert/gate.h"
#include "core/convert/plan_edits.h"
#include "core/convert/publication.h"
#include "core/convert/recipe.h"
#include "core/formats/folder/loader_files.h"
#include "core/formats/registry.h"
#include "core/io/disk.h"
#include "core/io/text.h"
#include "core/model/name_index.h"
#include "core/quant/cast.h"
#include "core/run/texts.h"

#include <map>

namespace ingot::cli {
namespace {

using Errors = std::vector<std::optional<Difference>>;

std::pair<std::string, std::string> splitAssignment(std::string_view flag, const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos) {
        fail("{} takes two parts with = between them, not \"{}\"", flag, text);
    }
    return {text.substr(0, equals), text.substr(equals + 1)};
}

Rule ruleOf(const Arguments& arguments) {
    Rule rule{.only = arguments.only, .except = arguments.keep, .clamp = arguments.clamp};
    if (arguments.cast) {
        rule.cast = requireDType(*arguments.cast);
    }
    // llama-quantize counts the plain floats among its types.
    const std::string quantize = lowerCase(arguments.quantize.value_or(""));
    if (!arguments.cast && (quantize == "f32" || quantize == "f16" || quantize == "bf16")) {
        rule.cast = requireDType(quantize);
    } else if (arguments.quantize) {
        rule.scheme = Scheme::parse(*arguments.quantize);
    }
    if (arguments.fit) {
        rule.fit = parseFit(*arguments.fit);
    }
    return rule;
}

/// Adds what the flags say of converting to a recipe's rules, if there are any. A budget's rules come later.
void addConversion(const Arguments& arguments, const Rule& rule, Plan& plan) {
    const bool converts = arguments.budget || rule.cast || rule.scheme;
    const bool hasSchemes = std::ranges::any_of(plan.rules, [](const Rule& saved) { return saved.scheme.has_value(); });
    if (rule.fit && !rule.scheme && !arguments.budget) {
        if (!hasSchemes) {
            fail("--fit says how to quantize, so it needs --quantize or --budget");
        }
        std::ranges::for_each(plan.rules, [&](Rule& saved) { saved.fit = saved.scheme ? rule.fit : saved.fit; });
    }
    if (!converts && !rule.only.empty()) {
        fail("--only narrows a conversion, so it needs --cast, --quantize or --budget; to leave tensors out, use "
             "--drop");
    }
    if (converts && !arguments.budget) {
        // As beside --quantize, a cast is for what a recipe's schemes leave over.
        if (!rule.scheme && hasSchemes) {
            plan.rules.insert(plan.rules.begin(), rule);
        } else {
            addRule(plan, rule);
        }
    }
    // As an exception to the flags' own rule, it would leave a recipe's rules in force.
    if (!rule.except.empty() && (!converts || arguments.recipe)) {
        plan.rules.push_back({.action = Rule::Action::Keep, .only = rule.except});
    }
}

Plan planOf(const Arguments& arguments, const Converter& converter) {
    Plan plan = arguments.recipe ? loadRecipe(*arguments.recipe) : Plan();
    const Rule rule = ruleOf(arguments);
    addConversion(arguments, rule, plan);
    if (!arguments.drop.empty()) {
        plan.rules.push_back({.action = Rule::Action::Drop, .only = arguments.drop});
    }
    plan.target = arguments.target.value_or(plan.target);
    for (const auto& [name, value] : arguments.options) {
        plan.options[name] = value;
    }
    plan.weights = arguments.weights.value_or(plan.weights);
    plan.calibrationText = arguments.calibrationText.value_or(plan.calibrationText);
    if (arguments.calibrationText && rule.fit != Fit::Tuned && !asksToTune(plan)) {
        fail("--calibration-text needs --fit tuned");
    }
    if (!arguments.strengths.empty() && arguments.strengths.size() != arguments.merges.size()) {
        fail("give one --strength for each --merge, or none at all");
    }
    for (std::size_t i = 0; i < arguments.merges.size(); ++i) {
        plan.merges.push_back({arguments.merges[i], arguments.strengths.empty() ? 1 : arguments.strengths[i]});
    }
    plan.shardSize = arguments.shardSize ? parseSize(*arguments.shardSize) : plan.shardSize;
    std::ranges::copy(arguments.leaveOut, std::back_inserter(plan.leaveOut));
    std::ranges::copy(arguments.takeAlong, std::back_inserter(plan.takeAlong));
    inferTarget(plan, *converter.source(), arguments.output);
    for (const std::string& rename : arguments.renames) {
        auto [from, to] = splitAssignment("--rename", rename);
        plan.renames.push_back({std::move(from), std::move(to)});
    }
    for (const std::string& key : arguments.removeMetadata) {
        plan.metadata.push_back({key, std::nullopt});
    }
    for (const std::string& entry : arguments.setMetadata) {
        auto [key, value] = splitAssignment("--set-metadata", entry);
        plan.metadata.push_back({std::move(key), std::move(value)});
    }
    if (arguments.budget) {
        const std::uint64_t size = parseSize(*arguments.budget);
        return BudgetCurve(converter, plan, rule).planFor(size, arguments.output);
    }
    return plan;
}

/// What an export did, or would do.
struct Result {
    Outcome outcome;
    Errors errors; ///< Empty if they were not measured.
    std::optional<std::uint64_t> size;
    std::vector<std::string> notices;
    std::uint64_t companionSize = 0;
    std::optional<OutputComparison> outputs;

    [[nodiscard]] Difference errorOf(std::size_t index) const {
        return errors.empty() ? Difference() : errors[index].value_or(Difference());
    }

    /// As the user knows it, unless a pass added the tensor.
    [[nodiscard]] std::string_view nameAsOpened(std::size_t index) const {
        return (index < outcome.original->tensors.size() ? outcome.original : outcome.source)->tensors[index].name;
    }

    [[nodiscard]] std::vector<const Tensor*> listed() const {
        std::vector<const Tensor*> tensors = inNaturalOrder(outcome.original->tensors);
        std::ranges::copy(inNaturalOrder(std::span(outcome.source->tensors).subspan(tensors.size())),
                          std::back_inserter(tensors));
        return tensors;
    }

    void printAsJson() const {
        const std::vector<const Tensor*> tensors = listed();
        Json head{{"output_bytes", size ? Json(*size) : Json()},
                  {"companion_bytes", size ? Json(companionSize) : Json()},
                  {"converted", outcome.convertedCount()},
                  {"notices", notices}};
        if (outputs) {
            head["outputs"] = toJson(*outputs);
        }
        printJson(head, "tensors", tensors.size(), [&](std::size_t i) {
            const Tensor& tensor = *tensors[i];
            const Tensor* after = outcome.after[tensor.id];
            const Decision& decision = outcome.decisions[tensor.id];
            Json row{{"name", tensor.name},
                     {"from", tensor.typeLabel()},
                     {"to", after ? Json(after->typeLabel()) : Json()},
                     {"bytes", after ? after->storedSize() : 0}};
            if (after != nullptr && after->name != tensor.name) {
                row["written_as"] = after->name;
            }
            if (!errors.empty()) {
                addDifference(row, errorOf(tensor.id));
            }
            row["kept"] = decision.kept.empty() ? Json() : Json(decision.kept);
            row["note"] = decision.note.empty() ? Json() : Json(decision.note);
            return row;
        });
    }

    [[nodiscard]] std::string remarkOn(std::size_t index) const {
        const Decision& decision = outcome.decisions[index];
        std::string remark = decision.remark();
        if (const Difference error = errorOf(index);
            decision.action == Decision::Action::Cast && error.clipped + error.flushed > 0) {
            remark += fmt::format("{}{} clipped, {} flushed to zero", remark.empty() ? "" : "; ", error.clipped,
                                  error.flushed);
        }
        return remark;
    }

    void printEachTensor() const {
        Table table{.columns = {"name", "from", "to", "size", "SQNR", "max error", ""}};
        for (const Tensor* tensor : listed()) {
            const Tensor* after = outcome.after[tensor->id];
            const bool isChanged = outcome.isChanged(tensor->id);
            table.rows.push_back(
                {tensor->name, tensor->typeLabel(), after ? after->typeLabel() : "dropped",
                 after ? formatBytes(after->storedSize()) : "", isChanged ? formatSqnr(errorOf(tensor->id)) : "",
                 isChanged ? formatNumber(errorOf(tensor->id).maxAbsError) : "", remarkOn(tensor->id)});
        }
        printTable(table, "lllrrr");
    }

    void printRemarks() const {
        std::map<std::string, std::vector<std::string_view>> byRemark;
        for (const Tensor& tensor : outcome.source->tensors) {
            byRemark[remarkOn(tensor.id)].push_back(nameAsOpened(tensor.id));
        }
        byRemark.erase("");
        for (const auto& [remark, names] : byRemark) {
            printLine(fmt::format("{}: {}", listOf(names, 3), remark), stderr);
        }
    }

    void printSummary(std::string_view verb) const {
        for (const std::string& notice : notices) {
            printLine(notice, stderr);
        }
        if (size) {
            printLine(fmt::format("{}: {} of {} converted, {} -> {} ({} bytes)", verb, outcome.convertedCount(),
                                  countOf(outcome.decisions.size(), "tensor"),
                                  formatBytes(outcome.original->storedSize()), formatBytes(*size), *size));
        }
        if (outputs) {
            printOutputs(*outputs);
        }
    }
};

/// It comes before an export, so that a model which cannot be run is refused before anything is written.
std::optional<OutputComparison> outputsOf(const Arguments& arguments, const Converter& converter, const Plan& plan) {
    if (!arguments.eval) {
        return std::nullopt;
    }
    const std::string text = readText(arguments.evalText, evaluationText);
    return evaluate(converter, converter.applyChecked(plan), text);
}

void dryRun(const Arguments& arguments, const Converter& converter, const Plan& plan) {
    Result result{asksToTune(plan) ? converter.applyChecked(plan) : converter.applyUnchecked(plan)};
    result.outputs = outputsOf(arguments, converter, plan);
    result.errors = measureErrors(result.outcome);
    if (std::optional<Outcome> revised = converter.recheck(result.outcome)) {
        result.outcome = std::move(*revised);
        result.errors = measureErrors(result.outcome);
    }
    // The reasons are worth seeing most when the export would be refused.
    std::exception_ptr refusal;
    try {
        Output output = result.outcome.layOut(arguments.output);
        result.size = output.modelSize();
        result.companionSize = companionSize(output);
        result.notices = std::move(output.notices);
        if (compressionOf(arguments.output) != Compression::None) {
            result.notices.push_back(fmt::format("The size is before compression; after it, about {}.",
                                                 formatBytes(estimateExportSize(result.outcome, arguments.output))));
        }
    } catch (const Error&) {
        refusal = std::current_exception();
    }
    if (arguments.json) {
        result.printAsJson();
    } else {
        result.printEachTensor();
        result.printSummary("Would write");
    }
    if (refusal) {
        std::rethrow_exception(refusal);
    }
}

/// Returns whether the recipe may replace a file: one of its own kind that the export brings along, or any if forced.
bool requireRoomForRecipe(const Arguments& arguments, std::span<const InputFile> sources) {
    const fs::path recipe = requireClearance({*arguments.saveRecipe, arguments.force, sources, Content::Recipe}).place;
    const fs::path output = (realPath(arguments.output) / "").parent_path();
    if (recipe == output || (isWithin(recipe, output) && isLoaderFile(recipe))) {
        fail("{}: is a name that the export needs; choose another for the recipe", *arguments.saveRecipe);
    }
    return arguments.force || isWithin(recipe, output);
}

} // namespace

Status runConvert(const Arguments& arguments) {
    if (arguments.output.empty() && !arguments.dryRun) {
        fail("convert needs -o OUT, or --dry-run to write nothing");
    }
    const Converter converter(openCheckpoint(arguments.path));
    keepUntilExit(converter.source());
    const Plan plan = planOf(arguments, converter);
    const std::vector<InputFile> sources = converter.prepared(plan)->files;
    if (arguments.dryRun) {
        if (arguments.saveRecipe) {
            saveRecipe(plan, *arguments.saveRecipe, arguments.force, sources);
        }
        dryRun(arguments, converter, plan);
        return Status::Done;
    }
    // The recipe comes last, since it may go into the new folder.
    const bool replacesRecipe = arguments.saveRecipe && requireRoomForRecipe(arguments, sources);
    const std::optional<OutputComparison> outputs = outputsOf(arguments, converter, plan);
    Exported exported = exportCheckpoint(converter, plan, arguments.output, arguments.force);
    if (arguments.saveRecipe) {
        saveRecipe(plan, *arguments.saveRecipe, replacesRecipe, sources);
    }
    Result result{std::move(exported.outcome), {},     exported.modelSize, std::move(exported.notices),
                  exported.companionSize,      outputs};
    keepUntilExit(result.outcome.result);
    // Whoever clamps is told how many values that changed.
    if (std::ranges::any_of(plan.rules, &Rule::clamp)) {
        result.errors = measureErrors(result.outcome);
    }
    if (arguments.json) {
        result.printAsJson();
    } else {
        result.printRemarks();
        result.printSummary("Wrote " + arguments.output);
    }
    return Status::Done;
}

} // namespace ingot::cli
