#include <algorithm>
#include <numeric>
#include <random>

#include "base/csv.h"
#include "base/text.h"
#include "extract/lines/line_cutter.h"
#include "extract/lines/line_finder.h"
#include "extract/patterns/pattern.h"
#include "extract/samples.h"
#include "notices.h"
#include "os/files.h"
#include "reader.h"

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
  EXPECT_EQ(reduced({.reduction = Reduction::min, .skip = 4}, printed), -1);
}

TEST(Reductions, ReplicasMultiplyOnlyThroughput) {
  const Transcript printed{.out = "v=10", .trial = {.replicas = 3}};
  EXPECT_EQ(reduced({.name = "throughput"}, printed), 30);
  EXPECT_EQ(reduced({.name = "speed"}, printed), 10);
}

TEST(Reductions, GiveNothingAfterACrashOrForANaNPastTheWarmup) {
  EXPECT_EQ(reduced({}, {.out = "v=1", .exit_code = 1}), -1);
  EXPECT_EQ(reduced({}, {"v=inf v=2"}), -1);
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
  EXPECT_EQ(derived("1 / (1 / ({v} - 6))"), -1);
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

Attempt from_file(const std::string& name, const std::string& content, const std::string& key) {
  const TemporaryFolder folder;
  write_file(folder.path() / name, content);
  return read({.rules = {{.name = "x", .source = Source::result_key, .text = key}}},
              {.results_file = folder.path() / name});
}

TEST(ResultsFiles, MayBeJsonWithDottedKeysOrJsonLines) {
  const std::string json =
      R"({"a": {"b.c": 4, "t": "1,200"}, "h": [{"v": 1}, {"v": 5}, {"v": 9}]})";
  EXPECT_EQ(value(from_file("r.json", "\xEF\xBB\xBF" + json, "a.b.c"), "x"), 4);
  EXPECT_EQ(value(from_file("r.json", json, "a.t"), "x"), 1200);
  EXPECT_EQ(value(from_file("r.json", json, "h.v"), "x"), 5);
  EXPECT_EQ(value(from_file("r.json", json, "h.-1.v"), "x"), 9);
  EXPECT_EQ(value(from_file("r", "{\"v\": 2}\r\n\r\n{\"w\": 7}\r\n{\"v\": 4}\r\n", "v"), "x"), 3);
}

TEST(ResultsFiles, ListTheirKeysWhenOneIsMissing) {
  const Attempt attempt = from_file("r.json", R"({"speed": 1, "eval": {"f1": 2}})", "sped");
  EXPECT_EQ(attempt.outcome, Outcome::no_metric);
  EXPECT_THAT(attempt.reason.cause, HasSubstr("it has speed, eval.f1"));
  EXPECT_THAT(attempt.reason.hint, HasSubstr("\"speed\""));
  EXPECT_THAT(from_file("r.csv", "a,b\n1,2", "c").reason.cause, HasSubstr("it has a, b"));
}

TEST(ResultsFiles, ThatAreAbsentOrBrokenAreTheCause) {
  EXPECT_THAT(from_file("r.jsonl", "{\"v\": 1}\n{\"v\": 2}\n{\"v\":", "v").reason.cause,
              HasSubstr("r.jsonl:3"));
  const MetricPlan plan{.rules = {{.name = "x", .source = Source::result_key, .text = "v"}}};
  EXPECT_EQ(read(plan, {.results_file = "absent/r.json"}).reason.cause,
            "the command wrote no r.json");
}

TEST(ResultsFiles, WarnOfAMissingKeyThatIsOnlyReported) {
  const TemporaryFolder folder;
  write_file(folder.path() / "r.json", R"({"v": 1})");
  const MetricRule rule{.name = "w", .source = Source::result_key, .text = "w", .required = false};
  const Attempt attempt = read({.rules = {rule}}, {.results_file = folder.path() / "r.json"});
  EXPECT_EQ(attempt.outcome, Outcome::ok);
  EXPECT_THAT(attempt.warnings, Contains(says(NoticeCode::metric_missing, "it has v")));
}

TEST(ResultsFiles, WithANaNLossDivergeWhicheverKeyIsAskedFor) {
  EXPECT_EQ(from_file("r.json", R"({"train_loss": NaN, "speed": 3})", "speed").outcome,
            Outcome::diverged);
  EXPECT_EQ(from_file("r.json", R"({"train_loss": 1, "f1": NaN, "speed": 3})", "speed").outcome,
            Outcome::ok);
}

TEST(ResultsFiles, TellNullFromNaN) {
  const char* text =
      R"({"rate": [10, null, 10], "train_loss": null, "norm": Infinity, "a": "NaN"})";
  EXPECT_EQ(value(from_file("r.json", text, "rate"), "x"), 10);
}

TEST(Csv, IsReadAsSpreadsheetsSaveIt) {
  for (const char* text :
       {"step,Rate\n1,1200.5\n",
        "Run of May 3, second try\n\nstep , rate,note\n,,\n1, \"1,200.5\",\"a\nb\"",
        "Results;;\nstep;rate;loss\n1;1200,5;0,25\n", "sep=;\nstep;rate\n1;1.200,5",
        "step\trate\n1\t1200,5", ",rate\n0,1200.5", "rate\n1200.5\n", "step;rate\n1;1 200,5",
        "step;rate\n1;1\u202F200,5", "step,rate\n1,1'200.5", "note,rate\na\tb,1200.5",
        "Results, run 3\nstep,rate\n1,1200.5", "My results\nrate\n1200.5",
        "Title;;\nDate;2024;\nstep;rate;loss\n1;1200,5;2",
        "top1,rate\n1,n/a\ntop1,rate\n2,#DIV/0!\n3,1200.5"}) {
    EXPECT_EQ(value(from_file("r.csv", text, "rate"), "x"), 1200.5) << text;
  }
  EXPECT_THAT(CsvTable("a,b\n\"say \"\"hi\"\"\"", "f").rows()[0].cells,
              ElementsAre("say \"hi\"", ""));
}

TEST(Csv, RefusesWhatIsAmbiguous) {
  EXPECT_THAT(from_file("r.csv", "rate;loss\n1.234;0,5\n", "rate").reason.cause,
              HasSubstr("r.csv:2: \"1.234\" is ambiguous beside decimal commas"));
  for (const std::string cell : {"about 5", "5 ms", "５", "12 34"}) {
    EXPECT_THAT(from_file("r.csv", "a,rate\n1,4\n2," + cell, "rate").reason.cause,
                HasSubstr("r.csv:3: \"" + cell + "\" is not a number"));
  }
  EXPECT_THAT(from_file("r.json", R"({"rate": [4, "5 ms"]})", "rate").reason.cause,
              HasSubstr("\"5 ms\" is not a number"));
  EXPECT_THAT(from_file("r.csv", "a;rate\n1;1.234\n2;987", "rate").reason.cause,
              HasSubstr("ambiguous"));
  EXPECT_THAT(from_file("r.csv", "a,rate\n1,9\nrate,a\n9,2", "rate").reason.cause,
              HasSubstr("r.csv:3: the headings change"));
  EXPECT_THAT(from_file("r.csv", "rate,rate\n1,2\n", "rate").reason.cause,
              HasSubstr("two columns"));
  EXPECT_THAT(from_file("r.csv", "rate\n1,5\n2,5\n", "rate").reason.cause, HasSubstr("headings"));
  EXPECT_THAT(from_file("r.csv", "a,rate\n1,2\n1,2\n1,2,5\n", "rate").reason.cause,
              HasSubstr("3 cells"));
  EXPECT_THAT(from_file("r.csv", "a,rate\n\"1,2\n", "rate").reason.cause,
              HasSubstr("never closed"));
}

TEST(Csv, TakesACommaForDecimalsWhereTheFileHasNoOtherKind) {
  EXPECT_EQ(value(from_file("r.csv", "rate;loss\n1,234;0,5\n", "rate"), "x"), 1.234);
}

TEST(Csv, RefusesRowsThatMayBelongUnderOtherHeadings) {
  const Properties cases{
      {"n,rate,loss\n1,10,2\n1,3\n2,10,2\n", "r.csv:3: this row has fewer cells"},
      {"n,loss,rate\n1,2,10\nepoch,top1,top5\n1,0.5,0.7\n", "r.csv:3: the headings change"},
      {"name,rate\na,10\nname,memory\na,5000\n", "r.csv:3: the headings change"},
      {"rate\n10\nloss\n0.1\n", "r.csv:3: the headings change"},
      {"n,rate\n1,10\nn,rate,lr\n2,5,1\n3,5,1\n", "r.csv:3: the headings change"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(from_file("r.csv", text, "rate").reason.cause, HasSubstr(cause));
  }
  for (const char* text : {"n,rate,note\n1,10\n2,10\n3,10,slow\n", "rate\n10\nOOM\n10\n",
                           "n,rate,loss\n1,10,2\n2,10,2\nsaved\n"}) {
    EXPECT_EQ(value(from_file("r.csv", text, "rate"), "x"), 10) << text;
  }
}

TEST(Csv, LeavesOutSummariesAndSaysSo) {
  for (const char* text :
       {"n,rate\n1,10\n2,10\nTotal,20\n", "n,rate\n1,10\n2,10\n,20\n",
        "n,rate\n1,10\n2,10\nSumme,20\n", "n,rate\n1,10\n2,10\n# 3,99\n# 4,99\n# 5,99\n",
        "rate,note\n10,\n10,\n20,Total (2)\n20,sum\n", "run,rate\na,10\nb,10\nstd,0\n"}) {
    const Attempt attempt = from_file("r.csv", text, "rate");
    EXPECT_EQ(value(attempt, "x"), 10) << text;
    EXPECT_THAT(attempt.warnings.at(0).cause, HasSubstr("r.csv:4: rate leaves out this row"));
  }
  EXPECT_EQ(value(from_file("r.csv", "pool,rate\nmax,10\navg,20\nnone,90\n", "rate"), "x"), 20);
  const char* lines = "{\"n\": 1, \"rate\": 10}\n{\"n\": \"total\", \"rate\": 30}";
  EXPECT_EQ(value(from_file("r.jsonl", lines, "rate"), "x"), 10);
  EXPECT_EQ(value(from_file("r.csv", "of,rate\nmean,10\n", "rate"), "x"), 10);
}

}  // namespace
}  // namespace trainmark
