// Metrics that come from a JSON, JSON Lines or CSV file that a command wrote.
#include "base/csv.h"
#include "notices.h"
#include "os/files.h"
#include "reader.h"

namespace trainmark {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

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
