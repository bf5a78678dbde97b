#include "core/formats/impostor.h"

#include "core/io/text.h"

#include <array>

namespace ingot {
namespace {

using namespace std::string_view_literals;

struct Signature {
    std::string_view start;
    std::string_view description;
};

constexpr std::string_view webPage =
    "is an HTML page, not a model; the download probably met an error or a sign-in page, "
    "so download the file itself again";

constexpr auto binarySignatures = std::to_array<Signature>({

    {"\x89HDF", "is an HDF5 (Keras) file, which Ingot does not read; get the model's safetensors version"},
    {"\x28\xb5\x2f\xfd", "is compressed with zstd twice, or under a name without .zst; unpack it with zstd -d first"},
    {"\x89INGOT", "is an Ingot archive inside another, or under a name without .ingot; unpack it first"},
    {"\x1f\x8b", "is compressed with gzip; unpack it with gunzip first"},
    {"\xfd"
     "7zXZ",
     "is compressed with xz; unpack it with unxz first"},
    {"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"sv,
     "starts with nothing but zeros, as an unfinished download does; download it again"},
});

constexpr auto textSignatures = std::to_array<Signature>({
    {"version https://git-lfs",
     "is a Git LFS pointer, not the model itself; run `git lfs pull` in its repository, or download the file"},
    {"/annex/objects/", "is a git-annex pointer, not the model itself; run `git annex get` on it"},
    {"<!doctype", webPage},
    {"<html", webPage},
    {"<head", webPage},
    {"<?xml", "is an XML document, probably a server's error message; download the file again"},
    {"{\"error", "is a server's error message, not a model; check that you have access, and download it again"},
    {"entry not found", "is a server's error message, not a model; check the address, and download it again"},
    {"access to model", "is a server's refusal, not a model; ask for access, sign in, and download it again"},
});

} // namespace

std::string headOf(const InputFile& file) {
    return file.bytes.slice(0, std::min<std::uint64_t>(file.bytes.size(), 512)).toString();
}

std::string_view describeImpostor(std::string_view head) {
    if (head.empty()) {
        return "is empty; the download or the save did not finish, so get the file again";
    }
    for (const auto& [start, description] : binarySignatures) {
        if (head.starts_with(start)) {
            return description;
        }
    }
    const std::string text =
        lowerCase(head.substr(std::min(head.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), head.size())));
    for (const auto& [start, description] : textSignatures) {
        if (text.starts_with(start)) {
            return description;
        }
    }
    return {};
}

} // namespace ingot
