#include "app/cli/commands.h"
#include "app/cli/progress.h"
#include "core/io/error.h"
#include "core/io/system.h"
#include "core/io/text.h"
#include "core/targets/registry.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace ingot::cli {
namespace {

Job job;

std::string schemeHelp() {
    std::string text = "Quantize Linear weights; options follow a colon, as in int4:g32:asym or fp8:block128";
    for (const SchemeFamily& family : schemeFamilies()) {
        text += fmt::format("\n{:9} {}", family.name, family.summary);
    }
    return text;
}

std::string targetHelp() {
    std::vector<std::string_view> names;
    std::ranges::transform(allTargets(), std::back_inserter(names), &Target::name);
    return "The runtime whose layout is written: " + listOf(names);
}

class CommandLine {
public:
    CommandLine() {
        // Otherwise a path that starts with a slash would be an option there.
        app_.allow_windows_style_options(false);
        app_.require_subcommand(1);
        app_.set_version_flag("--version", "ingot-cli " INGOT_VERSION);
        app_.add_option("--threads", threads_, "Use at most this many threads")
            ->check(CLI::Range(1, 4096))
            ->type_name("N");
        app_.footer("PATH is a file, a shard index or a model folder, which may be compressed (.zst, .ingot).\n"
                    "Exit status: 0 done; 1 check found a problem, or diff a difference; 2 it could not be done.");

        CLI::App* info = addReport("info", "List tensors, totals by dtype, and metadata", runInfo);
        info->add_flag("--raw", arguments_.raw, "List stored parts instead of logical weights");
        info->add_option("--csv", arguments_.csv, "Also save the table of tensors")->type_name("FILE");
        info->add_flag("--force", arguments_.force, "Replace an existing CSV file");

        CLI::App* stats = addReport("stats", "Exact statistics of each tensor's values", runStats);
        addList(stats, "--only", arguments_.only, "GLOB", "Only these tensors");
        stats->add_flag("--quantiles", arguments_.quantiles, "Add exact quantiles and a histogram");
        stats->add_flag("--spectrum", arguments_.spectrum, "Add each matrix's largest singular values and stable rank");

        addReport("check", "Say what is wrong with a checkpoint", runCheck)
            ->add_flag("--values", arguments_.values, "Scan the values too");
        addConvert();
        CLI::App* diff = addReport("diff", "Compare two checkpoints, through quantization", runDiff);
        diff->add_option("OTHER", arguments_.other, "The checkpoint to compare it with")->required();
        addEval(diff);

        CLI::App* extract = addCommand("extract", "Save one tensor's values as .npy", runExtract);
        addPath(extract);
        extract->add_option("TENSOR", arguments_.other, "The tensor's name")->required();
        addOutput(extract)->required();

        addOutput(addReport("pack", "Compress without loss, to X.ingot (the smallest) or X.zst", runPack))->required();
        addOutput(addReport("unpack", "Restore a compressed model byte for byte", runUnpack))->required();

        CLI::App* dtypes = addCommand("dtypes", "Show the table of data types", runDTypes);
        dtypes->add_option("NAME", arguments_.other, "Only the row for this spelling")
            ->check([](const std::string& name) { return name.empty() ? "an empty name is not a dtype" : ""; });
        addJson(dtypes);
    }

    int run(int argc, char** argv) {
        try {
            app_.parse(argc, argv);
        } catch (const CLI::ParseError& error) {
            if (argc == 1) {
                fmt::print(stderr, "{}", app_.help());
            }
            return argc > 1 && app_.exit(error) == 0 ? 0 : static_cast<int>(Status::Failed);
        }
        if (threads_ != 0) {
            limitThreads(threads_);
        }
        const Job::Scope scope(job);
        const Progress progress(job);
        const Status status = command_(arguments_);
        if (std::fflush(stdout) != 0) {
            fail("cannot write to standard output");
        }
        return static_cast<int>(status);
    }

private:
    using Command = Status (*)(const Arguments&);

    CLI::App* addCommand(const char* name, const char* description, Command command) {
        return app_.add_subcommand(name, description)->fallthrough()->callback([=, this] { command_ = command; });
    }

    CLI::App* addReport(const char* name, const char* description, Command run) {
        CLI::App* command = addCommand(name, description, run);
        addPath(command);
        addJson(command);
        return command;
    }

    void addPath(CLI::App* command) { command->add_option("PATH", arguments_.path, "The checkpoint")->required(); }
    void addJson(CLI::App* command) { command->add_flag("--json", arguments_.json, "Print one JSON object"); }

    void addEval(CLI::App* command) {
        command->add_flag("--eval", arguments_.eval,
                          "Run both language models on a text, and compare what they predict");
        command->add_option("--eval-text", arguments_.evalText, "The text for --eval; a built-in one unless given")
            ->type_name("FILE")
            ->each([this](const std::string& /*path*/) { arguments_.eval = true; });
    }

    CLI::Option* addOutput(CLI::App* command) {
        command->add_flag("--force", arguments_.force, "Replace OUT if it exists");
        return command->add_option("-o,--output", arguments_.output, "Where to write")->type_name("OUT");
    }

    static void addList(CLI::App* command, const char* flag, std::vector<std::string>& values, const char* type,
                        const char* description) {
        command->add_option(flag, values, fmt::format("{}; may repeat", description))
            ->type_name(type)
            ->allow_extra_args(false);
    }

    void addTargetOptions(CLI::App* command) {
        for (const Target* target : allTargets()) {
            for (const TargetOption& option : target->options()) {
                const std::string name(option.name);
                const std::string help = fmt::format("For {}: {}", target->name(), option.help);
                const auto set = [this, name](const std::string& value) { arguments_.options[name] = value; };
                if (findOption(name) != &option) {
                    continue;
                }
                if (option.takesFile || option.choices != nullptr) {
                    command->add_option_function<std::string>("--" + name, set, help)
                        ->type_name(option.takesFile ? "FILE" : "NAME");
                } else {
                    command->add_flag_callback("--" + name, [set] { set(""); }, help);
                }
            }
        }
    }

    void addConvert() {
        Arguments& a = arguments_;
        CLI::App* convert = addReport("convert", "Cast, quantize, edit or just copy a checkpoint", runConvert);
        addOutput(convert);
        convert->add_option("--cast", a.cast, "Cast floats to a float type, or integers to an integer type")
            ->type_name("DTYPE");
        CLI::Option* quantize = convert->add_option("--quantize", a.quantize, schemeHelp())->type_name("SCHEME");
        convert->add_option("--fit", a.fit, "How scales are chosen")->type_name("minmax|search|tuned");
        convert
            ->add_option("--calibration-text", a.calibrationText,
                         "The text that --fit tuned runs the model on; a built-in one unless given")
            ->type_name("FILE");
        addEval(convert);
        convert->add_option("--for", a.target, targetHelp())->type_name("RUNTIME");
        addList(convert, "--only", a.only, "GLOB", "Convert only these tensors");
        addList(convert, "--keep", a.keep, "GLOB", "Leave these tensors as they are");
        convert->add_flag("--clamp", a.clamp, "Saturate values out of range, instead of keeping the tensor");
        addTargetOptions(convert);
        convert->add_option("--weights", a.weights, "Which of a training checkpoint's sets of weights to take")
            ->type_name("NAME");
        addList(convert, "--merge", a.merges, "ADAPTER", "Merge a LoRA first");
        convert->add_option("--strength", a.strengths, "Of each --merge in turn; 1 unless given")
            ->type_name("X")
            ->allow_extra_args(false);
        convert->add_option("--budget", a.budget, "Choose each tensor's scheme so that the output fits")
            ->type_name("SIZE")
            ->excludes(quantize);
        convert->add_option("--recipe", a.recipe, "Start from a saved plan; - is standard input")->type_name("FILE");
        convert->add_option("--save-recipe", a.saveRecipe, "Save the plan")->type_name("FILE");
        convert->add_option("--shard-size", a.shardSize, "Split or merge shards: 5GB, 512MiB")->type_name("SIZE");
        addList(convert, "--drop", a.drop, "GLOB", "Leave these tensors out");
        addList(convert, "--rename", a.renames, "OLD=NEW", "Replace a name prefix; NEW may be empty");
        addList(convert, "--set-metadata", a.setMetadata, "KEY=VALUE", "Add or change metadata");
        addList(convert, "--remove-metadata", a.removeMetadata, "KEY", "Remove metadata");
        addList(convert, "--leave-out", a.leaveOut, "GLOB", "Do not copy these of the folder's other files");
        addList(convert, "--take-along", a.takeAlong, "GLOB", "Copy these files too, which would be left out");
        convert->add_flag("--dry-run", a.dryRun, "Show the exact size and each tensor's error, and write nothing");
    }

    CLI::App app_{"Explore, re-cast and requantize model checkpoints.", "ingot-cli"};
    Arguments arguments_;
    std::size_t threads_ = 0;
    Command command_ = nullptr;
};

} // namespace

void keepUntilExit(std::shared_ptr<const void> object) {
    static auto* const kept = new std::vector<std::shared_ptr<const void>>;
    kept->push_back(std::move(object));
}

} // namespace ingot::cli

int main(int argc, char** argv) {
    using namespace ingot::cli;
    ingot::prepareProcess();
    // The work unwinds, so that a half-written export is removed.
    ingot::onInterrupt([] { job.cancel(); });
    try {
        return CommandLine().run(argc, argv);
    } catch (const ingot::Cancelled&) {
        ingot::endAsInterrupted();
    } catch (const std::exception& error) {
        std::fputs(("ingot-cli: " + ingot::printable(error.what()) + "\n").c_str(), stderr);
    }
    return static_cast<int>(Status::Failed);
}
