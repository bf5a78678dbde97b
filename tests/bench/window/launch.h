#pragma once

#include <QString>

namespace ingot::bench {

/// Starts this program again to show a model or, with no path, an empty Qt window. Returns the milliseconds from the
/// start of the process to the end of the first paint of the tree, or of the empty window.
double timeLaunch(const QString& path);

/// What that process does.
int runLaunched(const QString& path);

} // namespace ingot::bench
