#pragma once

#include <QStringList>

namespace ingot::bench {

/// Takes each model through all that a user does, and prints a header and then a tab-separated line for each step
/// that applies to it. Returns false if a model could not be taken to the end, with the cause on standard error.
bool sweep(const QStringList& paths);

} // namespace ingot::bench
