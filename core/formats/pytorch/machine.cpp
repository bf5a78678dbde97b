#include "core/formats/pytorch/opcodes.h"
#include "core/formats/pytorch/pickle.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"

#include <algorithm>
#include <charconv>
#include <utility>

namespace ingot::pickle {

/// Follows one pickle's instructions.
class Machine {
public:
    Machine(Objects& objects, Cursor& input) : objects_(objects), input_(input), inputStart_(sizeOf(objects.inputs_)) {
        objects.inputs_.push_back(input.bytes());
    }

    Value run() {
        // A sound pickle has fewer than two for each object.
        constexpr std::uint64_t mostInstructions = 4 * limits::objects;
        for (std::uint64_t count = 0;; ++count) {
            if (count % 4096 == 0) {
                Job::current().throwIfCancelled();
                require(count < mostInstructions, "far more instructions than objects");
            }
            const auto op = static_cast<Op>(input_.number(1));
            if (op == Op::Stop) {
                return pop();
            }
            if (const std::optional<Value> value = make(op)) {
                push(*value);
            } else {
                perform(op);
            }
        }
    }

private:
    /// Longer text stays in the file.
    static constexpr std::size_t longestText = std::size_t{64} << 10;

    /// The result of an instruction that has one.
    std::optional<Value> make(Op op) {
        // clang-format off
        switch (op) {
        case Op::None: return Value{};
        case Op::NewTrue: return Value{Type::Bool, 0, 1};
        case Op::NewFalse: return Value{Type::Bool, 0, 0};
        case Op::BinInt1: return Value{Type::Integer, 0, input_.number(1)};
        case Op::BinInt2: return Value{Type::Integer, 0, input_.number(2)};
        case Op::BinInt: return signedInteger(4);
        case Op::Long1: return signedInteger(input_.number(1));
        case Op::Long4: return signedInteger(input_.number(4));
        case Op::BinFloat: return Value{Type::Float, 0, __builtin_bswap64(input_.number(8))};
        case Op::Int: case Op::Long: return writtenInteger(line());
        case Op::Float: case Op::String: case Op::Unicode: return store(Type::Text, line());
        case Op::ShortBinString: case Op::ShortBinUnicode: return text(input_.number(1), Type::LongText);
        case Op::BinString: return text(input_.number(4), Type::Binary);
        case Op::BinUnicode: return text(input_.number(4), Type::LongText);
        case Op::BinUnicode8: return text(input_.number(8), Type::LongText);
        case Op::ShortBinBytes: return leaveInFile(input_.number(1), Type::Binary);
        case Op::BinBytes: return leaveInFile(input_.number(4), Type::Binary);
        case Op::BinBytes8: case Op::ByteArray8: return leaveInFile(input_.number(8), Type::Binary);
        case Op::EmptyTuple: return container(Type::Tuple, {});
        case Op::EmptyList: return container(Type::List, {});
        case Op::EmptySet: return container(Type::Set, {});
        case Op::EmptyDict: return container(Type::Dict, {});
        case Op::Tuple1: return container(Type::Tuple, pop(1));
        case Op::Tuple2: return container(Type::Tuple, pop(2));
        case Op::Tuple3: return container(Type::Tuple, pop(3));
        case Op::Tuple: return container(Type::Tuple, popToMark());
        case Op::List: return container(Type::List, popToMark());
        case Op::FrozenSet: return container(Type::Set, popToMark());
        case Op::Dict: return container(Type::Dict, paired(popToMark()));
        case Op::Dup: return top();
        case Op::Get: return recall(writtenInteger(line()).bits);
        case Op::BinGet: return recall(input_.number(1));
        case Op::LongBinGet: return recall(input_.number(4));
        case Op::Global: return writtenGlobal();
        case Op::StackGlobal: return stackGlobal();
        case Op::Ext1: return extension(1);
        case Op::Ext2: return extension(2);
        case Op::Ext4: return extension(4);
        case Op::Reduce: case Op::NewObj: return call(pop(2));
        case Op::NewObjEx: return call(pop(3));
        case Op::Inst: return instantiate(writtenGlobal());
        case Op::Obj: return instantiate(std::nullopt);
        case Op::PersId: return persistent(store(Type::Text, line()));
        case Op::BinPersId: return persistent(pop());
        default: return std::nullopt;
        }
        // clang-format on
    }

    void perform(Op op) {
        // clang-format off
        switch (op) {
        case Op::Proto: require(input_.number(1) <= 5, "a protocol later than 5"); break;
        case Op::Frame: input_.skip(8); break;
        case Op::ReadOnlyBuffer: break;
        case Op::Mark: count(); marks_.push_back(stack_.size()); break;
        case Op::PopMark: popToMark(); break;
        case Op::Pop: stack_.size() > floor() ? pop(1) : popToMark(); break;
        case Op::Put: remember(writtenInteger(line()).bits); break;
        case Op::BinPut: remember(input_.number(1)); break;
        case Op::LongBinPut: remember(input_.number(4)); break;
        case Op::Memoize: remember(remembered_); break;
        case Op::Append: extend(Type::List, pop(1)); break;
        case Op::Appends: extend(Type::List, popToMark()); break;
        case Op::AddItems: extend(Type::Set, popToMark()); break;
        case Op::SetItem: extend(Type::Dict, pop(2)); break;
        case Op::SetItems: extend(Type::Dict, paired(popToMark())); break;
        case Op::Build: build(pop()); break;
        case Op::NextBuffer: require(false, "a buffer that was saved outside it"); break;
        default: require(false, "an instruction that does not exist");
        }
        // clang-format on
    }

    void require(bool isSound, std::string_view fault) const {
        if (!isSound) {
            fail("its pickle is damaged: it has {} at byte {}; get the file again", fault, input_.position() - 1);
        }
    }

    void count() {
        if (++objects_.count_ > limits::objects) {
            fail("its pickle has more than {}, which is the limit", countOf(limits::objects, "object"));
        }
    }

    void push(Value value) {
        count();
        stack_.push_back(value);
    }

    [[nodiscard]] std::size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }

    [[nodiscard]] Value top() const {
        require(stack_.size() > floor(), "an instruction with nothing to work on");
        return stack_.back();
    }

    Value pop() {
        const Value value = top();
        stack_.pop_back();
        return value;
    }

    std::vector<Value> pop(std::size_t count) {
        require(stack_.size() - floor() >= count, "an instruction with nothing to work on");
        std::vector<Value> values(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
        stack_.resize(stack_.size() - count);
        return values;
    }

    std::vector<Value> popToMark() {
        require(!marks_.empty(), "the end of a list that has no start");
        std::vector<Value> values = pop(stack_.size() - floor());
        marks_.pop_back();
        return values;
    }

    [[nodiscard]] std::vector<Value> paired(std::vector<Value> values) const {
        require(values.size() % 2 == 0, "a key without a value");
        return values;
    }

    void remember(std::uint64_t slot) {
        require(slot < limits::objects, "a reference past the limit on objects");
        if (slot >= memo_.size()) {
            memo_.resize(slot + 1);
            isRemembered_.resize(slot + 1);
        }
        remembered_ += isRemembered_[slot] ? 0U : 1U;
        isRemembered_[slot] = true;
        memo_[slot] = top();
    }

    [[nodiscard]] Value recall(std::uint64_t slot) const {
        require(slot < memo_.size() && isRemembered_[slot], "a reference to nothing");
        return memo_[slot];
    }

    std::string line() {
        std::string text;
        for (char next = input_.take(1)[0]; next != '\n'; next = input_.take(1)[0]) {
            require(text.size() < longestText, "a line without an end");
            text += next;
        }
        spend(text.size());
        return text;
    }

    /// One that needs more than 64 bits is left as its bytes.
    Value signedInteger(std::uint64_t size) {
        if (size > sizeof(std::uint64_t)) {
            return leaveInFile(size, Type::Binary);
        }
        const std::uint64_t sign = size == 0 ? 0 : std::uint64_t{1} << (8 * size - 1);
        return {Type::Integer, 0, (input_.number(size) ^ sign) - sign};
    }

    Value writtenInteger(std::string_view digits) {
        std::int64_t number = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), number).ec != std::errc()) {
            return store(Type::Text, digits);
        }
        return {digits == "00" || digits == "01" ? Type::Bool : Type::Integer, 0, std::bit_cast<std::uint64_t>(number)};
    }

    void spend(std::size_t textSize) {
        textSize_ += textSize;
        if (textSize_ > limits::text) {
            fail("its pickle has more than {} of text, which is the limit", formatBytes(limits::text));
        }
    }

    static Value ranged(Type type, std::uint64_t offset, std::uint64_t size) {
        constexpr std::uint64_t sizeMask = (std::uint64_t{1} << 56) - 1;
        return {type, size & sizeMask, offset};
    }

    Value store(Type type, std::string_view text) {
        spend(text.size());
        objects_.texts_ += text;
        return ranged(type, objects_.texts_.size() - text.size(), text.size());
    }

    Value leaveInFile(std::uint64_t size, Type type) {
        input_.skip(size);
        return ranged(type, inputStart_ + input_.position() - std::max<std::uint64_t>(size, 1), size);
    }

    Value text(std::uint64_t size, Type ifLong) {
        return size > longestText ? leaveInFile(size, ifLong) : store(Type::Text, input_.take(size));
    }

    Value container(Type type, std::vector<Value> items) {
        objects_.containers_.push_back(std::move(items));
        return {type, 0, objects_.containers_.size() - 1};
    }

    Value global(std::string_view module, std::string_view name) {
        // Protocol 2 has Python 2's names.
        if (module == "__builtin__" || module == "copy_reg") {
            module = module == "copy_reg" ? "copyreg" : "builtins";
        }
        const std::string& whole = *objects_.imports_.insert(fmt::format("{}.{}", module, name)).first;
        if (objects_.imports_.size() > limits::imports) {
            fail("its pickle has more than {}, which is the limit", countOf(limits::imports, "import"));
        }
        return store(Type::Global, whole);
    }

    Value writtenGlobal() {
        const std::string module = line();
        return global(module, line());
    }

    Value stackGlobal() {
        const std::vector<Value> names = pop(2);
        require(names[0].is(Type::Text) && names[1].is(Type::Text), "an import whose name is not plain text");
        return global(objects_.text(names[0]), objects_.text(names[1]));
    }

    Value extension(std::size_t size) { return global("copyreg", fmt::format("extension_{}", input_.number(size))); }

    Value call(std::span<const Value> calleeAndArguments) {
        Record record{calleeAndArguments[0], calleeAndArguments[1]};
        // Python 2 saves an OrderedDict as a call with a list of pairs.
        const std::span<const Value> pairs = objects_.items(objects_.item(record.arguments, 0));
        if (objects_.globalName(record.callee) == "collections.OrderedDict" && !pairs.empty()) {
            std::vector<Value> entries;
            for (const Value pair : pairs) {
                for (const std::size_t side : {0U, 1U}) {
                    count();
                    entries.push_back(objects_.item(pair, side));
                }
            }
            record = {.callee = record.callee, .assigned = container(Type::Dict, std::move(entries))};
        }
        objects_.records_.push_back(record);
        return {Type::Record, 0, objects_.records_.size() - 1};
    }

    /// Without a class, the first of the marked values is the class.
    Value instantiate(std::optional<Value> type) {
        std::vector<Value> arguments = popToMark();
        if (!type) {
            require(!arguments.empty(), "an object without a class");
            type = arguments.front();
            arguments.erase(arguments.begin());
        }
        return call(std::array{*type, container(Type::Tuple, std::move(arguments))});
    }

    Value persistent(Value id) { return objects_.persistent_.emplace_back(container(Type::Persistent, {id})); }

    void extend(Type type, std::vector<Value> values) {
        Value target = top();
        if (target.is(Type::Record)) {
            Record& record = objects_.records_[target.bits];
            Value& own = type == Type::Dict ? record.assigned : record.appended;
            if (own.is(Type::None)) {
                own = container(type == Type::Dict ? Type::Dict : Type::List, {});
            }
            target = own;
        } else {
            require(target.is(type), "items for something that takes none");
        }
        std::vector<Value>& items = objects_.containers_[target.bits];
        if (items.empty()) {
            items = std::move(values);
        } else {
            items.insert(items.end(), values.begin(), values.end());
        }
    }

    void build(Value state) {
        require(top().is(Type::Record), "attributes for something that is not an object");
        objects_.records_[top().bits].state = state;
    }

    Objects& objects_;
    Cursor& input_;
    std::uint64_t inputStart_;
    std::uint64_t textSize_ = objects_.texts_.size();
    std::deque<Value> stack_;
    std::vector<std::size_t> marks_;
    std::deque<Value> memo_;
    std::vector<bool> isRemembered_;
    std::size_t remembered_ = 0;
};

Value Objects::load(Cursor& input) {
    return Machine(*this, input).run();
}

} // namespace ingot::pickle
