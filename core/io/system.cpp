#include "core/io/system.h"

#include <fnmatch.h>
#include <unistd.h>

namespace ingot {

bool globMatches(const std::string& glob, const std::string& name) {
    return ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

bool errorsGoToTerminal() {
    return ::isatty(STDERR_FILENO) != 0;
}

} // namespace ingot
