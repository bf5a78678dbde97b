#include "core/io/glob.h"

#include <optional>

namespace ingot {
namespace {

/// Takes one character of UTF-8 off the text. Such pieces compare as their code points do.
std::string_view takeCharacter(std::string_view& text) {
    std::size_t size = text.empty() ? 0 : 1;
    while (size < text.size() && (text[0] & 0xC0) == 0xC0 && (text[size] & 0xC0) == 0x80) {
        ++size;
    }
    const std::string_view character = text.substr(0, size);
    text.remove_prefix(size);
    return character;
}

bool take(std::string_view& glob, char sign) {
    const bool isNext = glob.starts_with(sign);
    glob.remove_prefix(isNext ? 1 : 0);
    return isNext;
}

std::string_view takePlain(std::string_view& glob) {
    take(glob, '\\');
    return takeCharacter(glob);
}

/// Takes what follows a `[` off the glob, and says whether the character is in that set. Nothing, if it has no end.
std::optional<bool> takeSet(std::string_view& glob, std::string_view character) {
    const bool isInverted = take(glob, '!') || take(glob, '^');
    bool isIn = false;
    while (!glob.empty()) {
        const std::string_view low = takePlain(glob);
        const std::string_view high = !glob.starts_with("-]") && take(glob, '-') ? takePlain(glob) : low;
        isIn = isIn || (low <= character && character <= high);
        if (take(glob, ']')) {
            return isIn != isInverted;
        }
    }
    return std::nullopt;
}

/// Takes what stands for one character off the glob, and says whether this is such.
bool takeMatch(std::string_view& glob, std::string_view character) {
    if (std::string_view rest = glob; take(rest, '[')) {
        if (const std::optional<bool> isIn = takeSet(rest, character)) {
            glob = rest;
            return *isIn;
        }
    }
    return take(glob, '?') || takePlain(glob) == character;
}

} // namespace

bool globMatches(std::string_view glob, std::string_view name) {
    // After a mismatch, only the latest star has to take one more character.
    std::optional<std::string_view> afterStar;
    std::string_view untaken;
    while (!name.empty()) {
        if (take(glob, '*')) {
            afterStar = glob;
            untaken = name;
        } else if (!takeMatch(glob, takeCharacter(name))) {
            if (!afterStar) {
                return false;
            }
            takeCharacter(untaken);
            // Most globs go on with a plain letter, and it is quick to find.
            if (const char next = afterStar->empty() ? '*' : afterStar->front();
                std::string_view("*?[\\").find(next) == std::string_view::npos) {
                untaken.remove_prefix(std::min(untaken.find(next), untaken.size()));
            }
            glob = *afterStar;
            name = untaken;
        }
    }
    return glob.find_first_not_of('*') == std::string_view::npos;
}

} // namespace ingot
