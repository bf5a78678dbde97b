#pragma once

#include "core/model/options.h"

#include "core/io/input_file.h"

namespace ingot::cli {

enum class Status : std::uint8_t { Done = 0, Found = 1, Failed = 2 };

/// The command line, as typed.
struct Arguments {
    std::string path;
    std::string other; ///< The second operand: a path, a tensor or a dtype.
    std::string output;
    bool json = false;
    bool force = false;

    bool raw = false;
    bool values = false;
    bool quantiles = false;
    bool spectrum = false;
    std::string csv;
    std::vector<std::string> only;
    std::vector<std::string> keep;

    std::optional<std::string> cast;
    std::optional<std::string> quantize;
    std::optional<std::string> fit;
    std::optional<std::string> target;
    std::optional<std::string> budget;
    std::optional<std::string> recipe;
    std::optional<std::string> saveRecipe;
    std::optional<std::string> shardSize;
    bool clamp = false;
    Options options; ///< The runtime's own.
    std::optional<std::string> calibrationText;
    bool eval = false;
    std::string evalText;
    std::optional<std::string> weights;
    std::vector<std::string> merges;
    std::vector<double> strengths;
    bool dryRun = false;
    std::vector<std::string> drop;
    std::vector<std::string> renames;
    std::vector<std::string> setMetadata;
    std::vector<std::string> removeMetadata;
    std::vector<std::string> leaveOut;
    std::vector<std::string> takeAlong;
};

/// A model of many tensors takes a tenth of a job's time to free, and the system takes back its memory all at once.
void keepUntilExit(std::shared_ptr<const void> object);

Status runInfo(const Arguments& arguments);
Status runStats(const Arguments& arguments);
Status runCheck(const Arguments& arguments);
Status runConvert(const Arguments& arguments);
Status runDiff(const Arguments& arguments);
Status runExtract(const Arguments& arguments);
Status runPack(const Arguments& arguments);
Status runUnpack(const Arguments& arguments);
Status runDTypes(const Arguments& arguments);

} // namespace ingot::cli
