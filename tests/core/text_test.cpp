#include "core/io/text.h"

#include "core/io/error.h"
#include "core/io/glob.h"
#include "core/io/system.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace ingot {
namespace {

TEST(Text, FormatsAmounts) {
    EXPECT_EQ(formatBytes(999), "999 B");
    EXPECT_EQ(formatBytes(16'060'522'496), "15.0 GiB");
    EXPECT_EQ(formatCount(8'030'261'248), "8.03 B");
    EXPECT_EQ(countOf(1, "tensor"), "1 tensor");
    EXPECT_EQ(countOf(1024, "tensor"), "1,024 tensors");
}

TEST(Text, ReadsSizes) {
    EXPECT_EQ(parseSize("1000"), 1000);
    EXPECT_EQ(parseSize("5GB"), 5'000'000'000);
    EXPECT_EQ(parseSize("512MiB"), 512U << 20);
    EXPECT_EQ(parseSize("1.5 kb"), 1500);
    for (const char* bad : {"", "GB", "-1", "0", "5 apples", "nan", "1e30", "5GBs"}) {
        EXPECT_THROW(parseSize(bad), Error) << bad;
    }
}

TEST(Text, OrdersNumbersByValue) {
    const std::vector<std::string> ordered{
        "a", "a.02.b", "a.2.b", "a.2.c", "a.10", "a.10.b", "a.100000000000000000000", "a.b"};
    for (std::size_t i = 0; i < ordered.size(); ++i) {
        for (std::size_t j = 0; j < ordered.size(); ++j) {
            EXPECT_EQ(naturalLess(ordered[i], ordered[j]), i < j) << ordered[i] << " " << ordered[j];
        }
    }
}

TEST(Text, KeepsANameAsText) {
    EXPECT_EQ(printable("caf\xc3\xa9\x1b[2J\n\xff\xc2\x9b"), "caf\xc3\xa9\\x1b[2J\\n\\xff\\xc2\\x9b");
    const bool isPosix = usualShell() == Shell::Posix;
    EXPECT_EQ(shellQuote("it's $(x)"), isPosix ? R"('it'\''s $(x)')" : R"x("it's `$(x)")x");
    EXPECT_EQ(shellQuote(R"(“a" `b\)"), isPosix ? R"('“a" `b\')" : R"("`“a"" ``b\\")");
    EXPECT_EQ(shellQuote(R"(C:\a)"), isPosix ? R"('C:\a')" : R"(C:\a)");
    EXPECT_EQ(shellQuote("a/b.c"), "a/b.c");
    EXPECT_EQ(csvField("=SUM(1,\"2\")"), R"x("'=SUM(1,""2"")")x");
}

TEST(Glob, MatchesAsAShellDoes) {
    using Cases = std::initializer_list<std::pair<const char*, const char*>>;
    for (const auto& [glob, name] : Cases{{"", ""},
                                          {"**", ""},
                                          {"*.w", ".a/b.w.w"},
                                          {"a*b*c", "abcbc"},
                                          {"?-?", "é-模"},
                                          {"[0-37]x", "7x"},
                                          {"[!0-3]", "4"},
                                          {"[^a]", "é"},
                                          {"[à-ü]", "é"},
                                          {"[]a]", "]"},
                                          {"[a-]", "-"},
                                          {"a[0", "a[0"},
                                          {R"(\*\[\\)", R"(*[\)"}}) {
        EXPECT_TRUE(globMatches(glob, name)) << glob;
    }
    for (const auto& [glob, name] : Cases{{"", "a"},
                                          {"?", ""},
                                          {"a", "A"},
                                          {"a", "ab"},
                                          {"*.w", "a.wx"},
                                          {"??", "é"},
                                          {"[0-3]", "4"},
                                          {"[!0-3]", "2"},
                                          {R"(\*)", "a"}}) {
        EXPECT_FALSE(globMatches(glob, name)) << glob;
    }
}

} // namespace
} // namespace ingot
