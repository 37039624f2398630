// A user's own metrics: patterns, reductions, bounds and expressions.
#include <algorithm>
#include <numeric>
#include <random>

#include "base/text.h"
#include "extract/lines/line_cutter.h"
#include "extract/samples.h"
#include "notices.h"
#include "reader.h"
#include "refusal.h"

namespace trainmark {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<double> samples(const std::string& pattern, const std::string& log) {
  return read({.rules = {{.name = "x", .text = pattern}}, .keep_values = true}, {log})
      .metrics[0]
      .values;
}

double reduced(MetricRule rule, const Transcript& printed) {
  rule.text = "v=(\\S+)";
  return value(read({.rules = {rule}}, printed), rule.name);
}

TEST(Patterns, ReadTheWholeNumberThatACaptureCutsInto) {
  EXPECT_THAT(samples("n (\\d+)", "n 12,345,678 n 12,34 n 0,125 n 7.9 n 1.5e3"),
              ElementsAre(12345678, 12, 0, 7, 1500));
  EXPECT_THAT(samples("n ([\\d.]+)", "n 4,321.5 n 2.5E-2, n 3.25."),
              ElementsAre(4321.5, .025, 3.25));
  EXPECT_THAT(samples("([\\d.]+) tok/s", "9,876.5 tok/s 1.25e+04 tok/s 3, 250 tok/s"),
              ElementsAre(9876.5, 12500, 250));
  EXPECT_THAT(samples("n ([\\d,.]+)", "n 1,500, then"), ElementsAre(1500));
}

TEST(Patterns, PassOverCapturesThatAreNoNumbers) {
  EXPECT_THAT(samples("rate (.*?) /s", "rate ? /s\nrate  8 /s"), ElementsAre(8));
  const Attempt attempt = read({.rules = {{.name = "x", .text = "r (.+)"}}}, {"r 900\nr 1.2k\n"});
  EXPECT_THAT(attempt.warnings,
              Contains(says(NoticeCode::captures_left_out, "1 capture with more than a number")));
}

TEST(Patterns, NeverGuessAtADecimalComma) {
  for (const char* pattern : {"r ([\\d,.]+)", "r ([\\d.]+)", "([\\d.]+) it", "r (.*?) it"}) {
    const Attempt attempt =
        read({.rules = {{.name = "x", .text = pattern}}}, {"r 1,234 it\nr 12,5 it\n"});
    EXPECT_THAT(attempt.reason.cause, HasSubstr("\"12,5\" may have a decimal comma")) << pattern;
  }
  EXPECT_THAT(samples("([\\d.]+) it", "1,2,5 it\n7,2.5 it\n0.1,3 it"), ElementsAre(5, 2.5, 3));
  EXPECT_THAT(samples("r ([\\d.]+),", "r 12,5"), ElementsAre(12));
  EXPECT_THAT(samples(",([\\d.]+) it", "12,5 it"), ElementsAre(5));
}

TEST(Patterns, HavePythonsSyntax) {
  EXPECT_THAT(samples("(?i)RATE (?P<v>\\d{,3})\\Z", "rate 12\nrate 1234"), ElementsAre(12));
  EXPECT_THAT(samples("\\u00b5s: (\\d+)", "\xff µs: 4"), ElementsAre(4));
  EXPECT_THAT(samples("^\\w+ (\\d+)$", "débit 5\nno débit 6"), ElementsAre(5));
  EXPECT_THAT(samples("(?x) speed \\s* (\\d+) # comment", "speed 3"), ElementsAre(3));
  EXPECT_THAT(samples("(?<=ips=)\\d+", "ips=7 ops=8"), ElementsAre(7));
  EXPECT_THAT(samples("slow (\\d+)|(\\d+) fast", "slow 1\n2 fast"), ElementsAre(1, 2));
  EXPECT_THAT(samples("[\\w-.]+=(\\d+)", "a-b.c=9"), ElementsAre(9));
}

TEST(Patterns, NeverMatchAcrossLinesOrSeeColours) {
  EXPECT_THAT(samples("a:\\s*(\\d+)", "a:\n1\ra: \x1b[1;32m2\x1b[0m\r\n\x1b]0;a: 9\aa: 3"),
              ElementsAre(2, 3));
}

TEST(Patterns, ThatAreBrokenAreRefusedWithACaret) {
  const MetricRule rule{.name = "x", .text = "a(b", .place = {"f.yml", 3, 11, "  regexp: 'a(b'"}};
  EXPECT_THAT(refusal_of([&] { read({.rules = {rule}}, {}); }),
              AllOf(HasSubstr("f.yml:3:15"), HasSubstr("missing closing parenthesis")));
}

TEST(Patterns, ThatBacktrackWithoutEndAreNamed) {
  const Attempt attempt = read({.rules = {{.name = "x", .text = "x (\\d+\\s?)+$"}}},
                               {"x " + std::string(60, '1') + "!"});
  EXPECT_EQ(attempt.outcome, Outcome::no_metric);
  EXPECT_THAT(attempt.reason.cause, HasSubstr("backtracks"));
}

TEST(Patterns, SeeANaNThatTheyWereNotWrittenFor) {
  const MetricPlan plan{.rules = {{.name = "loss", .text = "loss (\\d+\\.\\d+)"}}};
  EXPECT_EQ(read(plan, {"loss 2.5\nloss NaN\n"}).outcome, Outcome::diverged);
  EXPECT_EQ(read(plan, {"loss 2.5\nloss -inf\n"}).outcome, Outcome::diverged);
  EXPECT_EQ(read(plan, {"loss 2.5\nloss information\n"}).outcome, Outcome::ok);
  EXPECT_THAT(samples("(\\d+\\.\\d+)", "0 nan steps, 1.5"), ElementsAre(1.5));
}

TEST(Patterns, WithoutAMatchShowTheNearestLine) {
  std::string log = "start\nThroughput = 41.5 img/s\n";
  for (int i = 0; i < 5000; ++i) log += "reading shard 7\n";
  const Attempt attempt = read({.rules = {{.name = "x", .text = "throughput: (\\d+)"}}}, {log});
  EXPECT_EQ(attempt.outcome, Outcome::no_metric);
  EXPECT_THAT(attempt.reason.cause, HasSubstr("Throughput = 41.5 img/s"));
}

TEST(Reductions, TakeStandardOutputFirst) {
  const Transcript printed{"v=5 v=1\nv=9\n", "v=3"};
  EXPECT_EQ(reduced({.reduction = Reduction::first}, printed), 5);
  EXPECT_EQ(reduced({.reduction = Reduction::final}, printed), 3);
  EXPECT_EQ(reduced({.reduction = Reduction::median}, printed), 4);
  EXPECT_EQ(reduced({.reduction = Reduction::percentile, .percentile = 75}, printed), 6);
  EXPECT_EQ(reduced({.reduction = Reduction::mean, .warmup = 2}, printed), 6);
}

TEST(Reductions, SkipDropsTheWorstSamplesOfAMean) {
  const Transcript printed{"v=8 v=2 v=2 v=20"};
  EXPECT_EQ(reduced({.name = "x", .reduction = Reduction::mean, .skip = 1}, printed), 10);
  EXPECT_EQ(reduced({.name = "latency", .reduction = Reduction::mean, .skip = 1}, printed), 4);
  EXPECT_EQ(reduced({.reduction = Reduction::min, .skip = 3}, printed), 2);
  EXPECT_EQ(reduced({.reduction = Reduction::min, .skip = 4}, printed), kNoValue);
}

TEST(Reductions, ReplicasMultiplyOnlyThroughput) {
  const Transcript printed{.out = "v=10", .trial = {.replicas = 3}};
  EXPECT_EQ(reduced({.name = "throughput"}, printed), 30);
  EXPECT_EQ(reduced({.name = "speed"}, printed), 10);
}

TEST(Reductions, GiveNothingAfterACrashOrForANaNPastTheWarmup) {
  EXPECT_EQ(reduced({}, {.out = "v=1", .exit_code = 1}), kNoValue);
  EXPECT_EQ(reduced({}, {"v=inf v=2"}), kNoValue);
  EXPECT_EQ(reduced({.warmup = 1}, {"v=inf v=2"}), 2);
}

TEST(Reductions, AreExactAtAnySize) {
  std::mt19937 random(1);
  for (const auto& [size, kinds] :
       {std::pair{1, 9}, {2, 9}, {999, 5}, {16385, 9999}, {270000, 1}, {300000, 99999}}) {
    std::vector<double> all;
    Samples first;
    Samples second;
    for (int i = 0; i < size; ++i) {
      const int quarters = static_cast<int>(random() % kinds) - kinds / 3;
      all.push_back(quarters * 0.25);
      (i < size / 3 ? first : second).add(all.back());
    }
    const Series series{{&first, &second}};
    ASSERT_EQ(series.load(), all);
    EXPECT_EQ(reduce(series, {.reduction = Reduction::final}), all.back());
    std::sort(all.data(), all.data() + size);
    EXPECT_EQ(reduce(series, {}), (all[(size - 1) / 2] + all[size / 2]) / 2) << size;
    const size_t skip = size / 4;
    EXPECT_DOUBLE_EQ(reduce(series, {.reduction = Reduction::mean, .skip = skip}),
                     std::accumulate(all.begin() + skip, all.end(), 0.0) / (size - skip));
  }
}

TEST(Bounds, FailTheAttemptAndKeepTheValue) {
  const MetricPlan plan{.rules = {{.name = "accuracy", .text = "a=(\\S+)", .at_least = 75}}};
  EXPECT_EQ(read(plan, {"a=75"}).outcome, Outcome::ok);
  const Attempt attempt = read(plan, {"a=74.5"});
  EXPECT_EQ(attempt.outcome, Outcome::failed);
  EXPECT_EQ(attempt.reason.cause, "accuracy is 74.5, but at least 75 is expected");
  EXPECT_EQ(value(attempt, "accuracy"), 74.5);
}

double derived(const std::string& expression) {
  const MetricPlan plan{.rules = {{.name = "v", .text = "v=(\\d+)"},
                                  {.name = "d", .source = Source::expression, .text = expression}}};
  return value(read(plan, {.out = "v=6", .trial = {.parameters = {{"batch", "4"}}}}), "d");
}

TEST(Expressions, ArePythonsArithmetic) {
  EXPECT_EQ(derived("{v} + {batch} * 2 ** 3 ** 0 / 4"), 8);
  EXPECT_EQ(derived("-2 ** 2 + -7 // 2 + -7 % 4"), -7);
  EXPECT_EQ(derived("max(1_000, 2e+3) * round(2.5) * 2 ** -1"), 2000);
  EXPECT_EQ(derived("1 / (1 / ({v} - 6))"), kNoValue);
}

TEST(Expressions, AreNeverCode) {
  for (const char* text : {"__import__('os')", "{v}.real", "1 if {v} else 2", "(1", ""}) {
    EXPECT_THAT(refusal_of([&] { derived(text); }), HasSubstr("broken expression")) << text;
  }
  EXPECT_THAT(refusal_of([] { derived(std::string(5000, '(')); }), HasSubstr("nested"));
  EXPECT_THAT(refusal_of([] { derived("{bacth}"); }), HasSubstr("did you mean \"batch\""));
}

std::string as_utf16(const std::u16string& text, bool little) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(little ? unit : unit >> 8U);
    bytes += static_cast<char>(little ? unit >> 8U : unit);
  }
  return bytes;
}

TEST(Chunks, CutAnywhereGiveTheSameAttempt) {
  std::mt19937 random(2);
  const std::vector<std::string> parts{"speed: 1,2",
                                       "34",
                                       ".5",
                                       "e2",
                                       " ",
                                       "\n",
                                       "\r",
                                       "\r\n",
                                       "\x1b[3",
                                       "1m",
                                       "é",
                                       "\xff",
                                       "7 ms",
                                       "speed: 8",
                                       "\nTraceback (most recent call last):\n",
                                       "  File \"a\"\n",
                                       "KeyError: 1\n"};
  std::vector<std::string> logs{as_utf16(u"\uFEFFspeed: 1 \U0001F680\r\nspeed: 2", true),
                                as_utf16(u"speed: 1 \U0001F680\r\nspeed: 2", false),
                                "\xEF\xBB\xBFspeed: 1\nspeed: 2"};
  for (const std::string& log : logs) EXPECT_THAT(samples("^speed: (\\d)", log), ElementsAre(1, 2));
  while (logs.size() < 150) {
    std::string& log = logs.emplace_back();
    for (int i = 0; i < 120; ++i) log += parts[random() % parts.size()];
  }
  const Extractor extractor({.rules = {{.name = "a", .text = "speed: ([\\d.]+)", .required = false},
                                       {.name = "b", .text = "(\\d+) ms", .required = false}},
                             .keep_values = true});
  const auto in_chunks = [&](std::string_view log, size_t longest) {
    Extraction extraction(extractor);
    while (!log.empty()) {
      const size_t size = longest == 0 ? log.size() : std::min(log.size(), 1 + random() % longest);
      extraction.feed(Stream::out, log.substr(0, size));
      log.remove_prefix(size);
    }
    Attempt attempt;
    extraction.finish({}, attempt);
    return std::tuple(attempt.metrics[0].values, attempt.metrics[1].values, attempt.reason.cause);
  };
  for (const std::string& log : logs) {
    for (const size_t longest : {1, 7, 200})
      ASSERT_EQ(in_chunks(log, longest), in_chunks(log, 0)) << log;
  }
}

TEST(Chunks, ALineWithoutEndIsReadInPiecesThatKeepNumbersWhole) {
  std::string log;
  while (log.size() < 3 * kLongestLine) log += "rate=123456 ";
  const Attempt attempt =
      read({.rules = {{.name = "x", .text = "rate=(\\d+)", .reduction = Reduction::min}}}, {log});
  EXPECT_EQ(value(attempt, "x"), 123456);
  EXPECT_EQ(attempt.metrics[0].n, log.size() / 12);
  EXPECT_THAT(attempt.warnings, Contains(says(NoticeCode::line_split, "in pieces")));
}

}  // namespace
}  // namespace trainmark
