#include "core/formats/pytorch/tree.h"

#include "core/formats/pytorch/describe.h"
#include "core/formats/pytorch/tensors.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"
#include "core/model/values.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace ingot::pytorch {
namespace {

using pickle::Type;
using pickle::Value;

constexpr std::size_t longestKey = 1024;
constexpr std::size_t mostMetadata = 10'000;
constexpr std::size_t largestMetadata = std::size_t{4} << 20;

/// Where the walk is.
struct Place {
    std::string path;
    Branch* branch = nullptr;
    std::size_t depth = 0;
    bool isInModule = false;  ///< Its tensors all belong to the outermost module's branch.
    bool isAttribute = false; ///< No part of a module's state.
    bool isQuiet = false;     ///< Its scalars are not worth showing.
};

class Walker {
public:
    explicit Walker(const Container& container) : objects_(container.objects), maker_(container) {
        visit(container.root, {.branch = &tree_.root});
        if (!objects_.items(container.constants).empty()) {
            visitChild("CONSTANTS", container.constants, {.branch = &tree_.root, .isQuiet = true});
        }
    }

    Tree finish() && {
        if (unshown_ > 0) {
            tree_.findings.push_back({Severity::Info, fmt::format("the metadata is past its limit, and lacks {}",
                                                                  countOf(unshown_, "value"))});
        }
        return std::move(tree_);
    }

private:
    enum class Seen : std::uint8_t { Open, Barren, Fruitful };

    /// Objects that are shared can be reached in more ways than there are objects.
    void spend(std::uint64_t steps) {
        Job::current().throwIfCancelled();
        steps_ += steps;
        if (steps_ > 2 * pickle::limits::objects) {
            fail("its objects refer to one another so often that they stand for more than {}, which is the limit",
                 countOf(pickle::limits::objects, "object"));
        }
    }

    void addTensor(Tensor tensor, const Place& place) {
        const std::string name = place.path.empty() ? "tensor" : place.path;
        // {"a.b": x, "a": {"b": y}} gives one name twice.
        tensor.name = name;
        for (std::size_t& copies = names_[name]; copies++ > 0;) {
            tensor.name = fmt::format("{}#{}", name, copies);
            if (names_[tensor.name]++ == 0) {
                break;
            }
        }
        // A tensor takes as much memory as some tens of objects.
        spend(16 + (name.size() + 8 * tensor.shape.size()) / 16);
        if (place.isAttribute) {
            tree_.attributes.insert(tensor.name);
        }
        place.branch->tensors.push_back(tree_.tensors.size());
        tree_.tensors.push_back(std::move(tensor));
    }

    template <typename Describe>
    void addMetadata(const Place& place, const Describe& describe) {
        if (place.isQuiet) {
            return;
        }
        if (keys_.size() >= mostMetadata || metadataSize_ > largestMetadata) {
            ++unshown_;
        } else if (const std::string key = place.path.empty() ? "object" : place.path; keys_.insert(key).second) {
            metadataSize_ += key.size() + tree_.metadata.emplace_back(key, describe()).second.size();
        }
    }

    void addDescription(Value value, const Place& place) {
        addMetadata(place, [&] { return describe(objects_, value); });
    }

    void visitChild(std::string_view key, Value value, const Place& parent) {
        Place place = parent;
        place.path += parent.path.empty() ? "" : ".";
        place.path += key;
        spend(1 + place.path.size() / 256);
        if (addLeaf(value, place)) {
            return;
        }
        Branch branch{.key = std::string(key), .path = place.path};
        place.branch = parent.isInModule ? parent.branch : &branch;
        visitInside(value, place);
        if (!branch.tensors.empty() || !branch.branches.empty()) {
            spend(16 + place.path.size() / 8);
            parent.branch->branches.push_back(std::move(branch));
        }
    }

    void visit(Value value, const Place& place) {
        if (!addLeaf(value, place)) {
            visitInside(value, place);
        }
    }

    /// Whether the value has nothing more to walk.
    bool addLeaf(Value value, const Place& place) {
        // Arrays of strings or of objects are no weights, and should not stop an export.
        if (std::optional<Tensor> tensor = maker_.tensorOf(value);
            tensor && (tensor->dtype != DType::Unknown || !tensor->notes().storedSize)) {
            addTensor(std::move(*tensor), place);
            return true;
        }
        if (const std::optional<Tensor> scalar = maker_.scalarOf(value); scalar && scalar->isReadable()) {
            double number = 0;
            readValues(*scalar, 0, {&number, 1});
            addMetadata(place, [&] {
                return scalar->dtype == DType::F32 ? fmt::format("{}", static_cast<float>(number))
                                                   : fmt::format("{}", number);
            });
            return true;
        }
        const std::span<const Value> items = objects_.items(value);
        spend(items.size() / 16);
        if (value.is(Type::Record) || value.is(Type::Dict) || !std::ranges::all_of(items, pickle::isScalar)) {
            return false;
        }
        addDescription(value, place);
        return true;
    }

    /// What is shared is walked again only if it holds tensors, which then have two names, as in `state_dict()`.
    void visitInside(Value value, Place place) {
        if (++place.depth > pickle::limits::depth) {
            fail("its objects nest more than {} deep, which is the limit", pickle::limits::depth);
        }
        const auto [entry, isNew] = seen_.try_emplace(value.bits * 2 + (value.is(Type::Record) ? 1 : 0), Seen::Open);
        Seen& seen = entry->second;
        if (!isNew && seen != Seen::Fruitful) {
            return;
        }
        seen = Seen::Open;
        const std::size_t before = tree_.tensors.size();
        if (value.is(Type::Record)) {
            visitRecord(value, place);
        } else if (value.is(Type::Dict)) {
            visitEntries(value, place);
        } else {
            visitItems(value, place);
        }
        seen = tree_.tensors.size() > before ? Seen::Fruitful : Seen::Barren;
    }

    void visitItems(Value list, const Place& place) {
        for (std::size_t index = 0; const Value item : objects_.items(list)) {
            visitChild(std::to_string(index++), item, place);
        }
    }

    template <typename Visit>
    void forEachEntry(Value dict, const Visit& visitEntry) {
        const std::span<const Value> entries = objects_.entries(dict);
        for (std::size_t i = 0; i < entries.size(); i += 2) {
            const std::string key = describe(objects_, entries[i]);
            spend(pickle::isScalar(entries[i]) ? 1 + key.size() / 64 : 64);
            visitEntry(key.size() > longestKey ? pickle::validText(key.substr(0, longestKey)) : key, entries[i + 1]);
        }
    }

    void visitEntries(Value dict, const Place& place) {
        place.branch->isOptimizer |= !place.isInModule && objects_.find(dict, "param_groups").has_value();
        forEachEntry(dict, [&](std::string_view key, Value value) { visitChild(key, value, place); });
    }

    void visitRecord(Value value, const Place& place) {
        const pickle::Record& record = objects_.record(value);
        const std::string_view name = objects_.calleeName(value);
        if (name.starts_with("torch.jit._pickle.")) {
            visit(objects_.argument(value, 0), place);
            return;
        }
        const bool isDict = name == "collections.OrderedDict";
        if (!isDict) {
            addDescription(value, place);
        }
        Place quiet = place;
        quiet.isQuiet = true;
        visitItems(record.arguments, quiet);
        visitItems(record.appended, place);
        visitEntries(record.assigned, place);
        spend(objects_.entries(record.state).size() / 8);
        if (objects_.find(record.state, "_modules") && objects_.find(record.state, "_parameters")) {
            visitModule(record.state, place);
        } else if (name.starts_with("__torch__.")) {
            visit(record.state, insideModule(place));
        } else if (!isDict && !record.state.is(Type::None)) {
            visit(record.state, place);
        }
    }

    /// Only the outermost module's settings are shown.
    static Place insideModule(Place place) {
        place.isQuiet |= std::exchange(place.isInModule, true);
        return place;
    }

    /// Names a pickled `nn.Module`'s tensors as its `state_dict()` would.
    void visitModule(Value state, const Place& outer) {
        Place place = insideModule(outer);
        Place attribute = place;
        attribute.isAttribute = true;
        place.isQuiet = true;
        const Value set = objects_.find(state, "_non_persistent_buffers_set").value_or(Value{});
        std::set<std::string_view> passing;
        for (const Value name : objects_.items(set.is(Type::Record) ? objects_.argument(set, 0) : set)) {
            spend(1 + name.size / 64);
            passing.insert(objects_.text(name));
        }
        forEachEntry(state, [&](std::string_view key, Value value) {
            if (key == "_parameters" || key == "_buffers" || key == "_modules") {
                forEachEntry(value, [&](std::string_view name, Value member) {
                    visitChild(name, member, passing.contains(name) ? attribute : place);
                });
            } else if (!key.starts_with('_') || maker_.tensorOf(value)) {
                visitChild(key, value, attribute);
            }
        });
    }

    const pickle::Objects& objects_;
    TensorMaker maker_;
    Tree tree_;
    std::unordered_map<std::uint64_t, Seen> seen_;
    std::unordered_map<std::string, std::size_t> names_;
    std::unordered_set<std::string> keys_;
    std::uint64_t steps_ = 0;
    std::size_t metadataSize_ = 0;
    std::uint64_t unshown_ = 0;
};

} // namespace

Tree walk(const Container& container) {
    return Walker(container).finish();
}

} // namespace ingot::pytorch
