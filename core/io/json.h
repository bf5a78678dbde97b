#pragma once

#include <nlohmann/json.hpp>

namespace ingot {

using Json = nlohmann::json;

/// Reads JSON as Python writes it, with bare NaN and Infinity. Throws Error.
Json parseJson(std::string_view text);
/// Writes it back the same way: indented, or with a negative `indent` on one line.
std::string dumpJson(const Json& json, int indent = -1);

/// An object's member; null if there is none, or if `json` is no object.
const Json& member(const Json& json, const char* key);
/// A string member, or else "".
std::string textOf(const Json& json, const char* key);
/// A member that is a whole number, or else `fallback`.
std::int64_t integerOf(const Json& json, const char* key, std::int64_t fallback = 0);

} // namespace ingot
