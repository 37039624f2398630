#include <gmock/gmock.h>

#include <random>

#include "base/decoder.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wrapping.h"

namespace trainmark {
namespace {

using namespace std::string_literals;

TEST(Wrapping, OnlyAChartsTextBreaksALongWord) {
  using testing::ElementsAre;
  EXPECT_THAT(wrap_words("a meta-llama/Llama b", 12), ElementsAre("a", "meta-llama/Llama", "b"));
  EXPECT_THAT(wrap("a meta-llama/Llama b", 12), ElementsAre("a", "meta-llama/", "Llama b"));
  EXPECT_THAT(wrap("日本語日本", 4), ElementsAre("日本", "語日", "本"));
  EXPECT_THAT(wrap("needs 5 GiB", 8), ElementsAre("needs", "5 GiB"));
}

TEST(Wrapping, AContinuedCommandLeavesRoomForItsBackslash) {
  EXPECT_EQ(continued_command({"run", "--a 1", "--b 2"}, 11, 2), "run --a 1 \\\n  --b 2");
  EXPECT_EQ(continued_command({"run", "--a 1"}, 10, 4), "run \\\n    --a 1");
}

TEST(Error, ShowsPlaceCaretAndHint) {
  const InputError error("unknown reduction_type \"avg\"", "did you mean \"mean\"?",
                         {"bert.yml", 14, 23, "      reduction_type: avg"});
  EXPECT_EQ(error.render(),
            "error: bert.yml:14:23: unknown reduction_type \"avg\"\n"
            "   14 |       reduction_type: avg\n"
            "      |                       ^\n"
            "hint: did you mean \"mean\"?\n");
}

TEST(Text, EscapeCodesAndStrayBytesDoNotReachATerminal) {
  EXPECT_EQ(printable("\x1b[31mred\x1b[0m \x1b]0;title\aé\xff\tz\a"), "red é\uFFFD z");
}

TEST(Text, PrintableIsValidAndStableForAnyBytes) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 24, ' ');
    for (char& c : bytes) c = static_cast<char>(random());
    const std::string safe = printable(bytes);
    EXPECT_EQ(printable(safe), safe);
    EXPECT_NO_THROW(static_cast<void>(Json(safe).dump()));
  }
}

TEST(Text, WideCharactersTakeTwoColumns) {
  EXPECT_EQ(display_width("模型 é"), 6);
  EXPECT_EQ(shorten("模型模型", 6), "模型…");
}

TEST(Text, FilesReadTheSameInAnyEncoding) {
  for (const std::string& bytes : {"a é\n"s,
                                   "\xEF\xBB\xBF"
                                   "a é\r\n"s,
                                   "\xFF\xFE"
                                   "a\0 \0\xE9\0\r\0\n\0"s,
                                   "\xFE\xFF\0a\0 \0\xE9\0\n"s, "a\0 \0\xE9\0\n\0"s}) {
    EXPECT_EQ(decode_text(bytes), "a é\n");
  }
  EXPECT_EQ(decode_text("\xFF\xFE\x3D\xD8\x00\xDE"s), "😀");
  // Half of a surrogate pair.
  EXPECT_EQ(decode_text("\xFF\xFE\x3D\xD8x\0"s), "\uFFFDx");
  // UTF-16 without a byte order mark, whose second character has no zero byte.
  EXPECT_EQ(decode_text("#\0\x2D\x4E\n\0"s), "#中\n");
  EXPECT_EQ(decode_text("a\0 is no UTF-16"s), "a\0 is no UTF-16"s);
}

TEST(Text, TyposGetASuggestionAndOtherWordsDoNot) {
  EXPECT_EQ(closest("bacth", {"seq", "batch"}), "batch");
  EXPECT_EQ(closest("banana", {"seq", "batch"}), std::nullopt);
  EXPECT_EQ(choose("method", " LoRA", {"full", "lora"}), "lora");
}

TEST(Units, TimesSizesAndFractionsReadAsPeopleWriteThem) {
  EXPECT_EQ(read_duration("t", "1h30m"), Seconds(5400));
  EXPECT_EQ(read_duration("t", "90"), Seconds(90));
  EXPECT_EQ(read_duration("t", "250 ms"), Seconds(0.25));
  EXPECT_EQ(read_size("m", "2GiB").count, 2147483648);
  EXPECT_EQ(read_size("m", "1.5 gb").count, 1500000000);
  for (const char* text : {"3%", "3", "0.03"}) EXPECT_DOUBLE_EQ(read_fraction("f", text), 0.03);
}

TEST(Units, WhatIsAmbiguousOrSenselessIsRefused) {
  for (const char* text : {"1h30", "", "0", "-1s", "1,5s", "soon"}) {
    EXPECT_THROW(static_cast<void>(read_duration("t", text)), InputError) << text;
  }
  EXPECT_THROW(static_cast<void>(read_size("m", "80")), InputError);
  EXPECT_THROW(static_cast<void>(read_count("n", "1.5")), InputError);
}

TEST(Units, NumbersAreShownWithoutFalsePrecision) {
  EXPECT_EQ(format_number(12480.4), "12,480");
  EXPECT_EQ(format_number(0.94531), "0.9453");
  EXPECT_EQ(format_bytes(1.5 * 1024 * 1024 * 1024), "1.50 GiB");
  EXPECT_EQ(format_duration(Seconds(0.0345)), "34.5 ms");
  EXPECT_EQ(format_duration(Seconds(200)), "3m 20s");
}

TEST(Json, PythonsBareNanIsNullButNotInsideText) {
  const Json json = parse_json(R"({"a": NaN, "b": -Infinity, "c": "NaN \" NaN", "d": -1})", "f");
  EXPECT_EQ(dump_json(json), R"({"a":null,"b":null,"c":"NaN \" NaN","d":-1})");
}

TEST(Json, AFaultHasItsLineAndDeepNestingIsRefused) {
  try {
    static_cast<void>(parse_json("{\n  \"a\": 1,\n}", "f.json"));
    FAIL();
  } catch (const InputError& error) {
    EXPECT_EQ(error.place().line, 3);
  }
  EXPECT_THROW(static_cast<void>(parse_json(std::string(100000, '['), "f")), InputError);
}

}  // namespace
}  // namespace trainmark
