#include "base/yaml.h"

#include <gmock/gmock.h>

#include "base/text.h"
#include "refusal.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal(const std::string& text) {
  return refusal_of([&] { return parse_yaml(text, "f.yml"); });
}

TEST(Yaml, OwnKeysWinAMergeAndThenTheEarlierAlias) {
  const Yaml root = parse_yaml(
      "a: &a {x: 1, y: 1, deep: {p: 1}}\nb: &b {w: 2, x: 2, deep: {q: 2}}\n"
      "c: {y: 3, <<: [*a, *b]}",
      "f.yml");
  const Yaml merged = root["c"];
  std::vector<std::string> entries;
  for (const auto& [key, value] : merged.entries("c")) entries.push_back(key.text() + value.text());
  EXPECT_THAT(entries, ElementsAre("w2", "x1", "deep", "y3"));
  EXPECT_TRUE(merged["deep"]["q"].is_null());
}

TEST(Yaml, ScalarsReadAsPythonPrintsThem) {
  const Yaml root = parse_yaml(
      "[true, Off, tRue, 'yes', ~, 1_000, 010, 0x1F, 08, 1.50, 2., 1.0e-4, 1e-4, 1.5e-7, -3, a_b]",
      "f.yml");
  std::vector<std::string> texts;
  for (const Yaml& item : root.items("root")) texts.push_back(item.python_text("item"));
  EXPECT_THAT(texts, ElementsAre("True", "False", "tRue", "yes", "None", "1000", "8", "31", "08",
                                 "1.5", "2.0", "0.0001", "1e-4", "1.5e-07", "-3", "a_b"));
}

TEST(Yaml, APartOfAFoldedTextHasItsOwnPlace) {
  const Place place = parse_yaml("cmd: >-\n  one\n    two {x}\n", "f.yml")["cmd"].place("{x}");
  EXPECT_EQ(place.line, 3);
  EXPECT_EQ(place.column, 9);
  EXPECT_EQ(place.source_line, "    two {x}");
}

TEST(Yaml, FaultsNameTheirPlace) {
  EXPECT_THAT(refusal("a: 1\nb: 'open\nc: 2\n"), HasSubstr("f.yml:2:4"));
  EXPECT_THAT(refusal("a: &first 1\nb: *frist\n"), HasSubstr("did you mean \"first\"?"));
  EXPECT_THAT(refusal("a: &a [*a]\n"), HasSubstr("f.yml:1:8"));
  EXPECT_THAT(refusal("a: 1\n---\nb: 2\n"), HasSubstr("second YAML document"));
  EXPECT_THAT(refusal("a: {<<: 1}\n"), HasSubstr("must be a mapping"));
  EXPECT_THAT(refusal("a: 1\nb: \x01\n"), HasSubstr("f.yml:2:4"));
  EXPECT_THAT(refusal("```yaml\na: 1\n```\n"), HasSubstr("Markdown"));
  EXPECT_THAT(refusal("a: 1\nb:\xC2\xA0x\nc: 2\n"), HasSubstr("no-break space"));
  EXPECT_EQ(refusal("---\na: 1\n---\n"), "accepted");
}

TEST(Yaml, NestingIsBoundedThroughAliasesToo) {
  EXPECT_EQ(refusal(std::string(60, '[') + std::string(60, ']')), "accepted");
  EXPECT_THAT(refusal(std::string(100'000, '[')), HasSubstr("nested more than 64"));
  std::string chain = "a0: &a0 x\n";
  for (int n = 1; n < 100; ++n) chain += fmt::format("a{0}: &a{0} [*a{1}]\n", n, n - 1);
  EXPECT_THAT(refusal(chain), HasSubstr("nested more than 64"));
}

TEST(Yaml, AliasesCannotMultiplyWithoutEnd) {
  std::string laughs = "a0: &a0 ha\n";
  for (int n = 1; n < 30; ++n) {
    laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", n, n - 1);
  }
  EXPECT_THAT(refusal(laughs), HasSubstr("more than 2,000,000 values"));
}

}  // namespace
}  // namespace trainmark
