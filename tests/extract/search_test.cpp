// The quick ways to find a literal and to read a pattern, against the plain ones.
#include <algorithm>
#include <random>
#include <set>

#include "base/text.h"
#include "extract/lines/line_finder.h"
#include "extract/lines/long_literals.h"
#include "extract/patterns/pattern.h"
#include "notices.h"
#include "reader.h"

namespace trainmark {
namespace {

TEST(LongLiterals, FindWhatASearchOfEveryPlaceFinds) {
  std::mt19937 random(1);
  const auto draw = [&](size_t size, std::string_view alphabet) {
    std::string text;
    while (text.size() < size) text += alphabet[random() % alphabet.size()];
    return text;
  };
  std::vector<std::string> literals;
  LongLiterals finder;
  for (uint32_t number = 0; number < 12; ++number) {
    finder.add(literals.emplace_back(draw(7 + number / 3, "aA@")), number);
  }
  size_t total = 0;
  for (size_t size = 0; size < 1000; size += 7) {
    // '@' and '`' differ in the same bit as 'A' and 'a', and must not be taken for each other.
    const std::string text = draw(size, "aaAA@@@`");
    std::multiset<std::pair<size_t, size_t>> expected;
    for (size_t number = 0; number < literals.size(); ++number) {
      const std::string all = lowercase(text);
      const std::string wanted = lowercase(literals[number]);
      for (size_t at = all.find(wanted); at < size; at = all.find(wanted, at + 1)) {
        expected.emplace(at, number);
      }
    }
    std::vector<Occurrence> found;
    finder.find(text, found);
    std::multiset<std::pair<size_t, size_t>> actual;
    for (const Occurrence& one : found) actual.emplace(one.start, one.literal);
    EXPECT_EQ(actual, expected) << text;
    total += found.size();
  }
  EXPECT_GT(total, 100U);
}

TEST(Literals, NeverHideALineThatThePatternMatches) {
  std::mt19937 random(3);
  const std::vector<std::string> atoms{"a",      "b",       "ab",   "abab",      "baab",
                                       "B",      ".",       "[ab]", "(a|bb)",    "(?:abba|baba)",
                                       "(?!aa)", "(?<=ab)", "\\.",  "(?i:AABB)", "(ab$)"};
  const std::vector<std::string> joints{"", "", "", "", "", "?", "*", "+", "{2}", "{,2}", "|"};
  std::string lines;
  for (int i = 0; i < 1500; ++i) lines += "aaaaaaabbbbbbbB.\n"[random() % 17];
  lines += '\n';
  size_t matches = 0;
  for (int round = 0; round < 300; ++round) {
    std::string text;
    for (int i = 0; i < 3; ++i)
      text += atoms[random() % atoms.size()] + joints[random() % joints.size()];
    const Pattern pattern(text, {});
    std::vector<LineFinder::Hit> hits;
    LineFinder({pattern.literals()}).find(lines, hits);
    for (std::string_view rest = lines; !rest.empty();) {
      const std::string_view line = take_line(rest);
      if (!pattern.matches(line)) continue;
      ++matches;
      const auto hit = std::ranges::find(hits, line.data() - lines.data(), &LineFinder::Hit::start);
      ASSERT_NE(hit, hits.end()) << text << " in " << line;
      size_t in_line = 0;
      for (size_t from = 0;
           from <= line.size() && pattern.search(line, from) == Pattern::Found::yes; ++in_line) {
        from = pattern.match().data() - line.data() + std::max<size_t>(pattern.match().size(), 1);
      }
      ASSERT_TRUE(!pattern.consumes_literal() || in_line <= hit->most) << text << " in " << line;
    }
  }
  EXPECT_GT(matches, 1000U);
}

Attempt scan_with(const std::string& pattern, const std::string& log) {
  return scan(log, {.rules = {{.name = "rate", .text = pattern}}, .keep_values = true});
}

TEST(NamedNumbers, ReadWhatTheSamePatternInOtherWordsReads) {
  const std::string log =
      "rate: 1.5 tok/s\nrate:2\nRATE: 3.5 tok/s\nrate:   4.25 tok/s rate: 5 tok/s\nrate: 6e2 "
      "tok/s\n"
      "rate: 1,234.5 tok/s\nrate: 7. tok/s\nrate: .5\nrate: 0.1234567890123456789 tok/s\nrate: 8 "
      "x\n";
  for (const std::string rest :
       {R"( ([\d.]+))", R"( *(\d+\.\d+))", R"(\s+(\S+) tok/s)", " *(.*?) tok/s", R"((\d*\.\d*))"}) {
    EXPECT_EQ(scan_with("rate:" + rest, log).metrics[0].values,
              scan_with("(?:rate:)" + rest, log).metrics[0].values)
        << rest;
  }
}

TEST(CutNumbers, GiveNoFigureOrAWarning) {
  const std::string pattern = R"(rate: ([\d.]+))";
  EXPECT_EQ(scan_with(pattern, "rate: 950\nrate: 1.2k\n").outcome, Outcome::no_metric);
  EXPECT_EQ(scan_with(pattern, "rate: 950k\nrate: 1.2M\n").outcome, Outcome::no_metric);
  EXPECT_EQ(scan_with(pattern, "rate: 1.234,5\n").outcome, Outcome::no_metric);
  EXPECT_THAT(scan_with(pattern, "rate: 1.2k\n").warnings,
              testing::Contains(says(NoticeCode::reading_assumed, "1.2k")));
  EXPECT_THAT(scan_with(pattern + "k", "rate: 1.2k\n").warnings, testing::IsEmpty());
  EXPECT_EQ(value(scan_with(pattern, "rate: 0.234,5\nrate: 0.234MB\n"), "rate"), 0.234);
}

}  // namespace
}  // namespace trainmark
