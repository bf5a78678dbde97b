#include "core/tokenizer/tokenizer.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/tokenizer/pre_tokenizers.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <utf8proc.h>

#include <algorithm>
#include <queue>
#include <unordered_map>

namespace ingot {
namespace {

const utf8proc_uint8_t* bytesOf(std::string_view text) {
    return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// The length of the first letter; negative if it is not UTF-8.
std::ptrdiff_t letterLength(std::string_view text) {
    utf8proc_int32_t letter = 0;
    return utf8proc_iterate(bytesOf(text), std::ssize(text), &letter);
}

std::string toNfc(std::string_view text) {
    utf8proc_uint8_t* composed = nullptr;
    const auto size = utf8proc_map(bytesOf(text), std::ssize(text), &composed,
                                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
    const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(composed, std::free);
    return size < 0 ? std::string(text)
                    : std::string(reinterpret_cast<const char*>(composed), static_cast<std::size_t>(size));
}

class Pattern {
public:
    explicit Pattern(const std::string& pattern) {
        int error = 0;
        std::size_t offset = 0;
        code_.reset(pcre2_compile(bytesOf(pattern), pattern.size(), PCRE2_UTF | PCRE2_UCP, &error, &offset, nullptr));
        match_.reset(pcre2_match_data_create(1, nullptr));
    }

    /// Adds the matches and what lies between them.
    void cut(std::string_view text, std::vector<std::string_view>& pieces) const {
        for (std::size_t done = 0; done < text.size();) {
            const bool isFound = pcre2_match(code_.get(), bytesOf(text), text.size(), done,
                                             PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match_.get(), nullptr) >= 0;
            const std::size_t* ends = pcre2_get_ovector_pointer(match_.get());
            for (const std::size_t end : {isFound ? ends[0] : done, isFound ? ends[1] : text.size()}) {
                if (end > done) {
                    pieces.push_back(text.substr(done, end - done));
                }
                done = end;
            }
        }
    }

private:
    std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
    std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match_{nullptr, pcre2_match_data_free};
};

class Tokenizer {
public:
    explicit Tokenizer(const Vocabulary& vocabulary) : vocabulary_(vocabulary) {
        for (std::uint32_t id = 0; id < vocabulary.tokens.size(); ++id) {
            const TokenType type = vocabulary.types[id];
            const std::string& token = vocabulary.tokens[id];
            ids_[token] = id;
            if (!token.empty() && (type == TokenType::Control || type == TokenType::UserDefined)) {
                added_[static_cast<std::uint8_t>(token.front())].push_back(token);
            }
        }
        for (std::size_t rank = 0; rank < vocabulary.merges.size(); ++rank) {
            ranks_.emplace(vocabulary.merges[rank], static_cast<float>(rank));
        }
        if (vocabulary.model == TokenModel::WordPiece) {
            fail("Ingot does not cut text by WordPiece");
        }
        if (vocabulary.model == TokenModel::ByteLevel) {
            const PreTokenizer* cutter = findPreTokenizer(vocabulary.preTokenizer);
            if (!cutter) {
                fail("Ingot does not know the pre-tokenizer \"{:.60}\"", vocabulary.preTokenizer);
            }
            patterns_ = std::vector<Pattern>(cutter->patterns.begin(), cutter->patterns.end());
            takesWholeWords_ = cutter->ignoresMerges.value_or(true);
        }
    }

    std::vector<std::uint32_t> encode(std::string_view text) && {
        addSpecial("bos", vocabulary_.addsBos);
        std::size_t start = 0;
        for (std::size_t at = 0; at < text.size();) {
            const std::string_view added = addedTokenAt(text.substr(at));
            if (!added.empty()) {
                addPlain(text.substr(start, at - start), start == 0);
                result_.push_back(ids_.at(added));
                start = at + added.size();
            }
            at = std::max(at + 1, start);
        }
        addPlain(text.substr(start), start == 0);
        addSpecial("eos", vocabulary_.addsEos);
        return std::move(result_);
    }

private:
    void addSpecial(const char* role, bool isWanted) {
        if (isWanted && vocabulary_.specialIds.contains(role)) {
            result_.push_back(vocabulary_.specialIds.at(role));
        }
    }

    /// The longest.
    [[nodiscard]] std::string_view addedTokenAt(std::string_view text) const {
        std::string_view longest;
        for (const std::string_view token : added_[static_cast<std::uint8_t>(text.front())]) {
            longest = token.size() > longest.size() && text.starts_with(token) ? token : longest;
        }
        return longest;
    }

    void addPlain(std::string_view text, bool isFirst) {
        if (text.empty()) {
            return;
        }
        if (vocabulary_.model != TokenModel::ByteLevel) {
            std::string marked(isFirst && vocabulary_.addsSpacePrefix ? spaceMark : "");
            for (const char& c : text) {
                marked += c == ' ' ? spaceMark : std::string_view(&c, 1);
            }
            addMerged(marked);
            return;
        }
        const std::string normal = vocabulary_.isNfc ? toNfc(text) : std::string(text);
        std::vector<std::string_view> words{normal};
        for (const Pattern& pattern : patterns_) {
            for (const std::string_view word : std::exchange(words, {})) {
                pattern.cut(word, words);
            }
        }
        for (const std::string_view word : words) {
            Job::current().throwIfCancelled();
            std::string letters;
            for (const char byte : word) {
                letters += letterOfByte(static_cast<std::uint8_t>(byte));
            }
            if (takesWholeWords_ && ids_.contains(letters)) {
                addPiece(letters);
            } else {
                addMerged(letters);
            }
        }
    }

    /// Lower is sooner; nothing if the two do not merge.
    [[nodiscard]] std::optional<float> rankOf(std::string_view left, std::string_view right) const {
        if (ranks_.empty()) {
            const auto id = ids_.find({left.data(), left.size() + right.size()});
            return id == ids_.end() || vocabulary_.types[id->second] != TokenType::Normal
                       ? std::nullopt
                       : std::optional(-vocabulary_.scores[id->second]);
        }
        const auto rank = ranks_.find(fmt::format("{} {}", left, right));
        return rank == ranks_.end() ? std::nullopt : std::optional(rank->second);
    }

    /// Starts from single letters, and always merges the soonest pair, or of equals the leftmost.
    void addMerged(std::string_view word) {
        // By the byte that a piece starts at: its length, which is 0 once it is merged away, and the piece before.
        std::vector<std::size_t> lengths(word.size() + 1);
        std::vector<std::size_t> previous(word.size() + 1);
        using Pair = std::tuple<float, std::size_t, std::size_t>; // Its rank, its start and its length.
        std::priority_queue<Pair, std::vector<Pair>, std::greater<>> pairs;
        const auto offer = [&](std::size_t left) {
            const std::size_t right = left + lengths[left];
            if (const auto rank = lengths[right] > 0
                                      ? rankOf(word.substr(left, lengths[left]), word.substr(right, lengths[right]))
                                      : std::nullopt) {
                pairs.emplace(*rank, left, lengths[left] + lengths[right]);
            }
        };
        for (std::size_t at = 0; at < word.size(); at += lengths[at]) {
            lengths[at] = static_cast<std::size_t>(std::max<std::ptrdiff_t>(letterLength(word.substr(at)), 1));
            previous[at + lengths[at]] = at;
            if (at > 0) {
                offer(previous[at]);
            }
        }
        while (!pairs.empty()) {
            const auto [rank, left, length] = pairs.top();
            pairs.pop();
            const std::size_t right = left + lengths[left];
            if (lengths[left] > 0 && lengths[right] > 0 && lengths[left] + lengths[right] == length) {
                lengths[left] += std::exchange(lengths[right], 0);
                previous[left + length] = left;
                offer(left);
                if (left > 0) {
                    offer(previous[left]);
                }
            }
        }
        for (std::size_t at = 0; at < word.size(); at += lengths[at]) {
            addPiece(word.substr(at, lengths[at]));
        }
    }

    /// One that is no token goes as its bytes, where the vocabulary has those.
    void addPiece(std::string_view piece) {
        if (const auto id = ids_.find(piece); id != ids_.end()) {
            result_.push_back(id->second);
            return;
        }
        for (const char byte : piece) {
            if (const auto id = ids_.find(fmt::format("<0x{:02X}>", static_cast<std::uint8_t>(byte)));
                id != ids_.end()) {
                result_.push_back(id->second);
            }
        }
    }

    const Vocabulary& vocabulary_;
    std::unordered_map<std::string_view, std::uint32_t> ids_;
    std::unordered_map<std::string_view, float> ranks_;
    std::array<std::vector<std::string_view>, 256> added_; ///< By their first byte.
    std::vector<Pattern> patterns_;
    bool takesWholeWords_ = false;
    std::vector<std::uint32_t> result_;
};

} // namespace

std::string letterOfByte(std::uint8_t byte) {
    // Printable bytes stand for themselves, and the others take the letters from U+0100 on, in order.
    int letter = byte;
    if (byte <= 0x20) {
        letter = 0x100 + byte;
    } else if (byte >= 0x7F && byte <= 0xA0) {
        letter = 0x121 + byte - 0x7F;
    } else if (byte == 0xAD) {
        letter = 0x143;
    }
    std::array<utf8proc_uint8_t, 4> bytes{};
    return {bytes.begin(), bytes.begin() + utf8proc_encode_char(letter, bytes.data())};
}

std::vector<std::uint32_t> tokenize(const Vocabulary& vocabulary, std::string_view text) {
    return Tokenizer(vocabulary).encode(text);
}

std::string bytesOfToken(const Vocabulary& vocabulary, std::uint32_t id) {
    static const std::map<std::string, char, std::less<>> byteOfLetter = [] {
        std::map<std::string, char, std::less<>> bytes;
        for (int byte = 0; byte < 256; ++byte) {
            bytes[letterOfByte(static_cast<std::uint8_t>(byte))] = static_cast<char>(byte);
        }
        return bytes;
    }();
    std::string_view token = vocabulary.tokens[id];
    if (vocabulary.types[id] == TokenType::Byte && token.size() == 6) {
        return {static_cast<char>(std::strtol(&vocabulary.tokens[id][3], nullptr, 16))};
    }
    const bool spellsBytes = vocabulary.model == TokenModel::ByteLevel && vocabulary.types[id] == TokenType::Normal;
    std::string bytes;
    while (!token.empty()) {
        const std::string_view letter =
            token.substr(0, static_cast<std::size_t>(std::max<std::ptrdiff_t>(letterLength(token), 1)));
        if (const auto byte = byteOfLetter.find(letter); spellsBytes && byte != byteOfLetter.end()) {
            bytes += byte->second;
        } else {
            bytes += letter == spaceMark ? " " : letter;
        }
        token.remove_prefix(letter.size());
    }
    return bytes;
}

} // namespace ingot
