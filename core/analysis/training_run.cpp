#include "core/analysis/training_run.h"

#include "core/formats/folder/file_names.h"
#include "core/formats/folder/folder_reader.h"
#include "core/formats/folder/loader_files.h"
#include "core/io/json.h"

#include <charconv>

namespace ingot {
namespace {

RunCheckpoint withLosses(const fs::path& path, const Json& log) {
    const std::string number = path.filename().string().substr(checkpointPrefix.size());
    std::int64_t step = -1;
    std::from_chars(number.data(), number.data() + number.size(), step);
    RunCheckpoint checkpoint{path};
    for (const Json& entry : log) {
        for (const auto& [key, loss] :
             {std::pair{"loss", &checkpoint.trainingLoss}, {"eval_loss", &checkpoint.evaluationLoss}}) {
            if (integerOf(entry, "step") <= step && member(entry, key).is_number()) {
                *loss = member(entry, key).get<double>();
            }
        }
    }
    return checkpoint;
}

} // namespace

std::vector<RunCheckpoint> trainingRunOf(const fs::path& model) {
    const fs::path named = model.has_filename() ? model : model.parent_path();
    const fs::path folder = named.filename().string().starts_with(checkpointPrefix) ? folderOf(named) : named;
    const std::vector<fs::path> paths = checkpointsIn(folder);
    std::vector<RunCheckpoint> run;
    if (paths.empty()) {
        return run;
    }
    if (!listWeights(folder).empty()) {
        run.push_back({folder});
    }
    const Json state = readSmallJson(paths.front() / "trainer_state.json");
    for (const fs::path& path : paths) {
        run.push_back(withLosses(path, member(state, "log_history")));
    }
    return run;
}

fs::path latestOfRun(const fs::path& path) {
    const std::vector<fs::path> paths = checkpointsIn(path);
    return paths.empty() || !listWeights(path).empty() ? path : paths.front();
}

} // namespace ingot
