#pragma once

#include <vector>

namespace ingot {
struct Merge;
}

/// What the menus do to an open model, where that is more than one call.
namespace ingot::ui {

class Document;
class Workspace;

void saveTensor(Workspace& workspace);
void saveTensorTable(Workspace& workspace);
void loadPlan(Workspace& workspace);
void savePlan(Workspace& workspace);
/// Makes the merges steps of the plan, and previews them.
void mergeInto(Document& document, const std::vector<Merge>& merges);
void askToMerge(Workspace& workspace);
void copyCommand(Workspace& workspace);
void copyNames(Workspace& workspace);
void selectByPattern(Workspace& workspace);
void selectInEveryLayer(Workspace& workspace);
void renamePrefix(Workspace& workspace);

} // namespace ingot::ui
