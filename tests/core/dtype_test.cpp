#include "core/dtype/dtype.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace ingot {
namespace {

std::string upperCase(std::string_view text) {
    std::string upper(text);
    std::ranges::transform(upper, upper.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    return upper;
}

TEST(DType, EverySpellingLeadsBackToItsRow) {
    for (const DTypeInfo& row : allDTypes()) {
        for (const std::string_view spelling : row.spellings()) {
            EXPECT_EQ(parseDType(spelling), row.type) << spelling;
            EXPECT_EQ(parseDType(upperCase(spelling)), row.type) << spelling;
            EXPECT_EQ(parseDType("torch." + std::string(spelling)), row.type) << spelling;
        }
    }
}

TEST(DType, ReadsTheSpellingsOfOtherTools) {
    const std::map<std::string, std::string> known{{"FP32", "f32"},
                                                   {"FP16", "f16"},
                                                   {"FP8", "f8e4m3fn"},
                                                   {"INT4", "i4"},
                                                   {"UINT8", "u8"},
                                                   {"Float", "f32"},
                                                   {"Double", "f64"},
                                                   {"Bfloat16", "bf16"},
                                                   {"Float8E4M3Fn", "f8e4m3fn"},
                                                   {"Float4E2M1", "f4e2m1"},
                                                   {"F8_E4M3_FNUZ", "f8e4m3fnuz"},
                                                   {"F8_E5M2_FNUZ", "f8e5m2fnuz"},
                                                   {"F4_E2M1", "f4e2m1"},
                                                   {"C128", "c128"},
                                                   {"I4", "i4"},
                                                   {"U4", "u4"},
                                                   {"F8_E4M3", "f8e4m3fn"},
                                                   {"torch.float8_e8m0fnu", "f8e8m0"},
                                                   {"torch.float4_e2m1fn_x2", "f4e2m1"},
                                                   {"float6_e3m2fn", "f6e3m2"}};
    for (const auto& [spelling, name] : known) {
        ASSERT_TRUE(parseDType(spelling)) << spelling;
        EXPECT_EQ(nameOf(*parseDType(spelling)), name);
    }
}

TEST(DType, NeverGuesses) {
    for (const char* name : {"", "unknown", "UNDEFINED", "f3", "float128", "torch.", " f32", "torch.torch.f32"}) {
        EXPECT_FALSE(parseDType(name)) << name;
        EXPECT_FALSE(dtypeFromSafetensors(name)) << name;
    }
    EXPECT_FALSE(dtypeFromSafetensors("f32"));
    EXPECT_FALSE(dtypeFromOnnx(0));
    EXPECT_FALSE(dtypeFromOnnx(29));
    EXPECT_FALSE(dtypeFromIoCode(6));
}

TEST(DType, HasEveryOnnxId) {
    std::string names;
    for (int id = 1; id <= 28; ++id) {
        names += std::string(nameOf(dtypeFromOnnx(id).value())) + " ";
    }
    EXPECT_EQ(names, "f32 u8 i8 u16 i16 i32 i64 string bool f16 f64 u32 u64 c64 c128 bf16 f8e4m3fn f8e4m3fnuz f8e5m2 "
                     "f8e5m2fnuz u4 i4 f4e2m1 f8e8m0 u2 i2 f6e2m3 f6e3m2 ");
}

TEST(DType, HasTheNineEdgeIoTypes) {
    std::map<int, std::string_view> byCode;
    for (const DTypeInfo& row : allDTypes()) {
        if (row.ioCode) {
            byCode[*row.ioCode] = row.name;
            EXPECT_EQ(dtypeFromIoCode(*row.ioCode), row.type);
        }
    }
    EXPECT_EQ(
        byCode,
        (decltype(byCode){
            {0, "u8"}, {1, "i8"}, {2, "u16"}, {3, "i16"}, {4, "u32"}, {5, "i32"}, {7, "i64"}, {8, "f16"}, {9, "f32"}}));
}

TEST(DType, OrdersSafetensorsTypesByAlignment) {
    std::map<int, std::string_view, std::greater<>> ordered;
    for (const DTypeInfo& row : allDTypes()) {
        EXPECT_EQ(row.alignmentOrder >= 0, !row.safetensors.empty());
        if (!row.safetensors.empty()) {
            ordered[row.alignmentOrder] = row.safetensors;
            EXPECT_EQ(dtypeFromSafetensors(row.safetensors), row.type);
        }
    }
    std::string names;
    for (const auto& [order, name] : ordered) {
        names += std::string(name) + " ";
    }
    EXPECT_EQ(names,
              "U64 I64 F64 C64 F32 U32 I32 BF16 F16 U16 I16 F8_E5M2FNUZ F8_E4M3FNUZ F8_E8M0 F8_E4M3 F8_E5M2 I8 U8 "
              "F6_E3M2 F6_E2M3 F4 BOOL ");
}

TEST(DType, AnswersTheThreeQuestions) {
    EXPECT_FALSE(info(DType::Bool).isInteger() || info(DType::Bool).isFloat() || info(DType::Bool).isQuantized());
    EXPECT_TRUE(info(DType::U8).isQuantized() && info(DType::F8E5M2).isQuantized() && info(DType::I2).isQuantized());
    EXPECT_FALSE(info(DType::F16).isQuantized() || info(DType::C64).isFloat() || info(DType::String).isQuantized());
}

TEST(DType, SizesComeFromBits) {
    EXPECT_EQ(info(DType::I4).byteSize(), 1);
    EXPECT_EQ(byteCount(DType::I4, 5), 3);
    EXPECT_EQ(byteCount(DType::F6E2M3, 4), 3);
    EXPECT_EQ(byteCount(DType::U2, 9), 3);
    EXPECT_EQ(byteCount(DType::C128, 3), 48);
}

TEST(DType, KnowsEachRange) {
    struct Range {
        DType type;
        double highest;
        double leastPositive;
    };
    for (const auto [type, highest, least] :
         {Range{DType::F16, 65504, 0x1p-24}, Range{DType::BF16, 0x1.FEp127, 0x1p-133},
          Range{DType::F8E4M3FN, 448, 0x1p-9}, Range{DType::F8E4M3FNUZ, 240, 0x1p-10},
          Range{DType::F8E5M2, 57344, 0x1p-16}, Range{DType::F8E5M2FNUZ, 57344, 0x1p-17},
          Range{DType::F6E2M3, 7.5, 0.125}, Range{DType::F6E3M2, 28, 0.0625}, Range{DType::F4E2M1, 6, 0.5},
          Range{DType::F8E8M0, 0x1p127, 0x1p-127}, Range{DType::F32, 0x1.FFFFFEp127, 0x1p-149},
          Range{DType::I4, 7, 1}}) {
        EXPECT_EQ(info(type).highest(), highest) << nameOf(type);
        EXPECT_EQ(info(type).leastPositive(), least) << nameOf(type);
    }
    EXPECT_EQ(info(DType::I64).lowest(), INT64_MIN);
    EXPECT_EQ(info(DType::U64).highest(), UINT64_MAX);
}

} // namespace
} // namespace ingot
