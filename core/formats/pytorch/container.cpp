#include "core/formats/pytorch/container.h"

#include "core/archive/zip.h"
#include "core/io/error.h"
#include "core/io/text.h"

#include <algorithm>

namespace ingot::pytorch {
namespace {

using pickle::Type;
using pickle::Value;

/// TorchScript numbers the storages of its constants from 0 again, so those get keys of their own.
void readConstants(Container& container, const Bytes& pickled) {
    Cursor input(pickled);
    container.firstOfConstants = container.objects.persistent().size();
    container.constants = container.objects.load(input);
}

void readZip(Container& container, const InputFile& file) {
    const std::vector<archive::ZipMember> members = archive::listZip(file);
    // PyTorch takes the first member's folder for the root, and ignores letter case.
    const std::string root = members.empty() ? "" : members[0].name.substr(0, members[0].name.find('/') + 1);
    std::map<std::string, Bytes, std::less<>>& parts = container.storages;
    std::set<std::string> seen;
    for (const archive::ZipMember& member : members) {
        if (!seen.insert(lowerCase(member.name)).second) {
            fail("holds {} twice, so what PyTorch would load is not certain; get the file as it was saved",
                 member.name);
        }
        if (member.name.starts_with(root)) {
            parts[member.name.substr(root.size())] = member.content;
        }
    }
    if (!parts.contains("data.pkl")) {
        std::vector<std::string_view> names;
        std::ranges::transform(members, std::back_inserter(names),
                               [](const auto& member) { return std::string_view(member.name); });
        fail("is a zip archive of {}, and not one that torch.save wrote; if the model is inside, unzip it first",
             listOf(names, 3));
    }
    const auto order = parts.find("byteorder");
    container.isBigEndian = order != parts.end() && order->second.size() == 3 && order->second.toString() == "big";
    Cursor input(parts["data.pkl"]);
    container.root = container.objects.load(input);
    if (const auto constants = parts.find("constants.pkl"); constants != parts.end()) {
        readConstants(container, constants->second);
    }
}

/// Each storage is a count and then that many elements, whose size only the persistent ids tell.
void readLegacyStorages(Container& container, Value keys, Cursor& input) {
    const pickle::Objects& objects = container.objects;
    std::map<std::string_view, DType> types;
    for (const Value persistent : objects.persistent()) {
        const Value id = objects.item(persistent, 0);
        types.emplace(objects.text(objects.item(id, 2)), storageType(objects.globalName(objects.item(id, 1))));
    }
    for (const Value key : objects.items(keys)) {
        const auto type = types.find(objects.text(key));
        if (type == types.end() || type->second == DType::Unknown || input.left() < sizeof(std::uint64_t)) {
            return;
        }
        const std::uint64_t count = std::min(input.number(sizeof(std::uint64_t)), input.bytes().size());
        const std::uint64_t size = std::min(count * info(type->second).byteSize(), input.left());
        container.storages[fmt::format("data/{}", type->first)] = input.bytes().slice(input.position(), size);
        input.skip(size);
    }
}

void readLegacy(Container& container, const InputFile& file) {
    constexpr std::string_view magic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
    pickle::Objects& objects = container.objects;
    Cursor input(file.bytes);
    container.root = objects.load(input);
    if (container.root.size != magic.size() || objects.content(container.root).toString() != magic) {
        return;
    }
    objects.load(input); // The format's version.
    objects.load(input); // Facts about the machine. The data is little-endian whatever they say.
    container.root = objects.load(input);
    readLegacyStorages(container, objects.load(input), input);
}

} // namespace

void Container::read(const InputFile& file) {
    if (Cursor(file.bytes).take(std::min<std::uint64_t>(file.bytes.size(), 4)) == archive::zipSignature) {
        readZip(*this, file);
    } else {
        readLegacy(*this, file);
    }
}

const Bytes* Container::storageOf(Value persistent) const {
    const std::span<const Value> all = objects.persistent();
    const bool isConstant = firstOfConstants < all.size() && persistent.bits >= all[firstOfConstants].bits;
    const auto found = storages.find(fmt::format("{}/{}", isConstant ? "constants" : "data",
                                                 objects.text(objects.item(objects.item(persistent, 0), 2))));
    return found == storages.end() || !persistent.is(Type::Persistent) ? nullptr : &found->second;
}

DType storageType(std::string_view className) {
    using enum DType;
    static const std::map<std::string_view, DType> types{
        {"Double", F64},       {"Float", F32},          {"Half", F16},    {"BFloat16", BF16}, {"Long", I64},
        {"Int", I32},          {"Short", I16},          {"Char", I8},     {"Byte", U8},       {"Bool", Bool},
        {"ComplexFloat", C64}, {"ComplexDouble", C128}, {"Untyped", U8},  {"QInt8", I8},      {"QUInt8", U8},
        {"QInt32", I32},       {"QUInt4x2", U8},        {"QUInt2x4", U8},
    };
    const std::string_view name = className.substr(className.rfind('.') + 1);
    const auto type = types.find(name.substr(0, name.rfind("Storage")));
    return type == types.end() ? Unknown : type->second;
}

} // namespace ingot::pytorch
