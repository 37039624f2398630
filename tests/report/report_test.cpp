#include "report/report.h"

#include <gmock/gmock.h>

#include <random>

#include "analysis/merge.h"
#include "analysis/runs.h"
#include "base/error.h"
#include "core/command_line.h"
#include "core/metric_table.h"
#include "report/charts/plots.h"
#include "report/formats/escape.h"
#include "report/views/view.h"

namespace trainmark {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

/// With each run of spaces and line ends as one space.
std::string squeezed(const Result& result, Format format = Format::table,
                     const PivotAxes& axes = {}) {
  return join(
      split_list(replace_all(
                     render_report(
                         result, {.format = format, .width = 100, .detail = Detail::verbose}, axes),
                     "\n", " "),
                 ' '),
      " ");
}

RunBuilder searched() {
  RunBuilder runs;
  for (const std::string method : {"full", "lora"}) {
    const Trial search =
        runs.model({{"method", method}, {"batch", "auto"}, {"model", "org/llama"}});
    runs.ok(with_batch(search, 4), 3000);
    Attempt& winner = runs.ok(with_batch(search, 8), method == "full" ? 3550.48 : 4079.28);
    winner.metrics.push_back(standard_metric("memory_headroom_bytes", 1 << 29));
    winner.steps = {9, 2, 1, 1, 1};
    winner.warmup_steps = 2;
    runs.ok(with_batch(search, 12), 3551);
    runs.fail(with_batch(search, 16), Outcome::out_of_memory, "no room").reason.hint = "try less";
    runs.run.findings.push_back({search.origin, 8, {12}, "memory", "batch 16 ran out of memory"});
  }
  return runs;
}

TEST(Report, ASearchShowsThePivotTableAndTheAnswerInWords) {
  EXPECT_THAT(
      squeezed(searched().result()),
      AllOf(HasSubstr("tokens/s (global) at the best batch size llama (128)"),
            HasSubstr("(full) A100 x1 3550.48 (batch: 8) (lora) A100 x1 4079.28 (batch: 8)"),
            HasSubstr("* full 8 3,550 2 1.00 GiB"),
            HasSubstr("out-of-memory: no room hint: try less"),
            HasSubstr("Best for method=full: batch=8, at 3,550 tokens/s (global), peak memory "
                      "1.00 GiB, headroom 512 MiB. Batch 16 ran out of memory. A tie with "
                      "batch 12"),
            ::testing::EndsWith("Repeat with: trainmark model tiny")));
}

TEST(Report, ABriefReportHasTheAnswerFirstAndNoScouting) {
  const std::string report = render_report(searched().result(), {});
  EXPECT_THAT(report,
              AllOf(::testing::StartsWith("Best for method=full: batch=8, at 3,550"),
                    Not(HasSubstr("3,000")), Not(HasSubstr("no room")),
                    Not(HasSubstr("Repeat with")), HasSubstr("--verbose` shows all 8 trials")));
}

TEST(Report, ABriefReportShortensALongCause) {
  RunBuilder runs;
  std::string cause;
  for (int left = 100; left > 0; --left) cause += "word ";
  runs.fail(runs.model({}), Outcome::failed, cause + "last");
  EXPECT_THAT(render_report(runs.result(), {}), AllOf(HasSubstr("word …"), Not(HasSubstr("last"))));
  EXPECT_THAT(squeezed(runs.result()), HasSubstr("word last"));
}

TEST(Report, AFigureHasTheDigitsThatItsIntervalSupports) {
  const auto shown = [](const char* unit, double value, double arm) {
    const Metric metric{.unit = unit, .value = value, .low = value - arm, .high = value + arm};
    return format_value(metric, value, Digits::supported);
  };
  EXPECT_EQ(shown("tokens/s", 12'483, 4'000), "12,000");
  EXPECT_EQ(shown("tokens/s", 12'483, 400), "12,500");
  EXPECT_EQ(shown("tokens/s", 12'483, 0), "12,483");
  EXPECT_EQ(shown("", 2.996, 0.5), "3.0");
  EXPECT_EQ(shown("s", 0.05634, 0.009), "56 ms");
}

TEST(Table, WhatIsTooWideGoesOnBelowAndALongNameStandsAboveItsRow) {
  const std::string name(50, 'n');
  const Table table{{{"name"}, {"activations", true}, {"temporaries", true}, {"rest", true, "", 1}},
                    {{{name, "1", "2", "3"}}}};
  const std::string pad(24, ' ');
  EXPECT_EQ(render_table(table, {.width = 50}),
            "name                      activations  temporaries\n" + std::string(24, '-') +
                "  -----------  -----------\n" + name + "\n" + pad +
                "            1            2\n");
  EXPECT_THAT(render_table(table, {.width = 50, .detail = Detail::verbose}),
              ::testing::ContainsRegex("temporaries.*\n\nname +rest\n.* 3\n$"));
}

TEST(Report, RowsAndColumnsChooseOtherAxes) {
  const Result result = searched().result();
  EXPECT_EQ(render_report(result, {Format::csv}, {{"Batch"}, {"method"}}),
            ",full,lora\nbatch=4,3000.00,3000.00\nbatch=8,3550.48,4079.28\n"
            "batch=12,3551.00,3551.00\nbatch=16,out-of-memory,out-of-memory\n");
  EXPECT_THAT(
      [&] {
        return render_report(result, {}, {{"methd"}, {}});
      },
      ThrowsMessage<InputError>(HasSubstr("unknown axis")));
}

TEST(Report, APivotCellNeverChoosesAmongTrialsThatDidDifferentWork) {
  RunBuilder runs;
  runs.ok(runs.model({{"precision", "fp32"}}), 1);
  runs.ok(runs.model({{"precision", "bf16"}}), 2);
  EXPECT_EQ(render_report(runs.result(), {Format::csv}, {{"method"}, {"seq"}}),
            ",seq=128\nfull precision=fp32,1.00 (batch: 1)\nfull precision=bf16,2.00 (batch: 1)\n");
}

TEST(Report, OnePivotTableSpansMachines) {
  RunBuilder other = searched();
  for (Attempt& attempt : other.run.attempts) attempt.hardware = "H100";
  EXPECT_THAT(squeezed(merge({searched().result(), other.result()})),
              HasSubstr("(lora) A100 x1 4079.28 (batch: 8) (full) H100 x1 3550.48 (batch: 8)"));
}

TEST(Report, LayoutsAreRankedAndScalingIsAgainstTheFewestDevices) {
  RunBuilder runs;
  runs.run.suite.settings.jobs = 2;
  runs.ok(runs.model({}), 100);
  runs.ok(runs.model({{"devices", "4"}, {"parallel", "fsdp"}}), 270);
  runs.ok(runs.model({{"devices", "4"}, {"parallel", "ddp"}}), 360);
  EXPECT_THAT(squeezed(runs.result()),
              AllOf(HasSubstr("* 4 ddp 4 360 1.00 GiB 3.60x 90.0%"),
                    HasSubstr("Layouts, best first: ddp 100%, fsdp 75%."),
                    HasSubstr("Speed-up against 1 device: 3.60x on 4 (90% of ideal)."),
                    HasSubstr("side by side")));
}

TEST(Report, TheSweepTableMarksNoiseAndKeepsFailedRows) {
  RunBuilder runs(SuiteKind::sweep);
  runs.run.info.environment = {{"torch", "2.9"}};
  for (const auto& [flags, rate] : {std::pair{"", 100}, {"--tf32", 101}, {"--bf16", 200}}) {
    const Trial trial = runs.variation(flags);
    for (const int offset : {-2, 0, 2}) runs.ok(trial, rate + offset);
  }
  runs.fail(runs.variation("--oops"), Outcome::failed, "no such flag");
  EXPECT_THAT(squeezed(runs.result(), Format::md),
              AllOf(HasSubstr("| Variation | speed | Diff % | Spread (95%) |"),
                    HasSubstr("| --tf32 | 101.00 | 1.0 (noise) | ±4.9% |"),
                    HasSubstr("| --bf16 | 200.00 | 100 | ±2.5% | 3 attempts | ★ |"),
                    HasSubstr("| --oops | failed: no such flag |"),
                    HasSubstr("against the lowest, (base)."), HasSubstr("- torch: 2.9")));
}

TEST(Report, AWinnerWithTheLongerStepIsExplained) {
  RunBuilder runs(SuiteKind::sweep);
  runs.ok(runs.variation("a", {{"batch", "1"}}), {standard_metric("step_seconds", 1)});
  runs.ok(runs.variation("b", {{"batch", "8"}}), {standard_metric("step_seconds", 2)});
  EXPECT_THAT(
      squeezed(runs.result()),
      HasSubstr("Best: b, at step 2.00 s. Across batch sizes, step is compared per sample."));
}

TEST(Report, ABenchmarkChoosesItsColumns) {
  RunBuilder runs(SuiteKind::run);
  runs.run.suite.workloads[0].columns = {{"Size", "size"}, {"Samples/s", "speed"}};
  runs.ok(runs.variation("big", {{"size", "9"}}), 12.5);
  EXPECT_THAT(squeezed(runs.result(), Format::md),
              AllOf(HasSubstr("| trial | Size | Samples/s |"), HasSubstr("| big | 9 | 12.50 |")));
}

TEST(Report, UnlikeUnitsStandBesideTheirValues) {
  RunBuilder runs(SuiteKind::scan);
  runs.ok(runs.variation("a.log"), {{"throughput", "tokens/s", Scope::per_device, {}, 900}});
  runs.ok(runs.variation("b.log"), {{"throughput", "it/s", Scope::global, {}, 2}});
  EXPECT_THAT(squeezed(runs.result()),
              HasSubstr("a.log 900 tokens/s, per-device b.log 2 it/s, global"));
}

TEST(Report, APlanListsItsCommands) {
  RunBuilder runs(SuiteKind::sweep);
  runs.run.info = {.argv = {"sweep", "--dry-run", "--format", "table", "--repeat", "2"}};
  runs.variation("--fp16");
  EXPECT_EQ(render_report(runs.result(), {}),
            "1 trial: 1 planned.\n\nPlan\n\n--fp16\n    train --fp16\n\n"
            "Run it with: trainmark sweep --repeat 2\n");
}

TEST(Report, OnlyASingleWordIsEverWiderThanTheTerminal) {
  std::mt19937 random(1);
  for (int round = 0; round < 60; ++round) {
    const auto text = [&] {
      std::string words;
      for (size_t left = 1 + random() % 60; left > 0; --left) {
        words += std::vector<std::string>{"ab", "漢", " ", "/c"}[random() % 4];
      }
      return words;
    };
    RunBuilder runs(round % 2 == 0 ? SuiteKind::model : SuiteKind::sweep);
    for (int left = 4; left > 0; --left) {
      const Trial trial = round % 2 == 0 ? runs.model({{"model", text()}, {"attention", text()}})
                                         : runs.variation(text());
      (left > 1 ? runs.ok(trial, 1e6) : runs.fail(trial, Outcome::failed, text())).warnings = {
          {.cause = text()}};
    }
    const size_t width = 60 + random() % 41;
    const PivotAxes axes = round % 4 == 0 ? PivotAxes{{"method"}, {}} : PivotAxes{};
    for (const std::string& line :
         split(render_report(runs.result(), {.width = width}, axes), '\n')) {
      if (display_width(line) <= width) continue;
      ASSERT_LE(split_list(line, ' ').size(), line.starts_with('*') ? 2U : 1U) << line;
    }
  }
}

TEST(Report, TheContinuedCommandHasTheSameWords) {
  const std::vector<std::string> words{"trainmark",         "sweep",        "--base-cmd",
                                       "a.py \\\n --x 'y'", "--variations", "|--fp16",
                                       std::string(50, 'z')};
  EXPECT_EQ(split_words(format_command(words, 40)), words);
}

TEST(Report, NamesAndLogLinesStayText) {
  EXPECT_EQ(escape_markdown("a|b <i> [x](y) `c` _d_ e_f\n"),
            "a\\|b &lt;i&gt; \\[x\\](y) \\`c\\` \\_d\\_ e_f");
  EXPECT_EQ(markdown_code("```"), "``````\n```\n``````\n");
  EXPECT_EQ(escape_csv("=A1,\"x\""), "\"'=A1,\"\"x\"\"\"");
  EXPECT_EQ(escape_csv("--fp16"), "'--fp16");
  EXPECT_EQ(escape_csv("-1.5"), "-1.5");
  const std::string hostile = "<b>\x1b[31m\a";
  RunBuilder runs(SuiteKind::sweep);
  runs.run.info = {.id = "1", .name = hostile, .environment = {{hostile, hostile}}};
  runs.ok(runs.variation(hostile), {{.name = hostile, .unit = hostile, .value = 1}}).steps = {1};
  runs.fail(runs.variation(hostile + "2"), Outcome::failed, hostile).warnings = {
      {.cause = hostile}};
  for (const Format format :
       {Format::table, Format::md, Format::csv, Format::junit, Format::html}) {
    const std::string report = render_report(runs.result(), {format});
    EXPECT_EQ(report.find_first_of("\x1b\a"), std::string::npos);
    EXPECT_EQ(contains(report, "<b>"), format == Format::table || format == Format::csv);
  }
}

TEST(Report, CsvHasEveryFigureInFull) {
  RunBuilder runs(SuiteKind::sweep);
  runs.ok(runs.variation("a"), 1234.56789);
  EXPECT_EQ(render_report(runs.result(), {Format::csv}),
            "name,outcome,best,diff_percent,hardware,run,attempts,cause,variation,speed,speed_low,"
            "speed_high,speed_unit,speed_scope\na,ok,true,0,A100,7,1,,a,1234.56789,,,,global\n");
}

TEST(Report, JunitFailsExactlyWhatFailsTheRun) {
  RunBuilder runs = searched();
  const Trial flaky = runs.model({});
  runs.ok(flaky, 1);
  runs.fail(flaky, Outcome::timeout, "too slow");
  EXPECT_THAT(render_report(runs.result(), {Format::junit}),
              AllOf(HasSubstr(R"(tests="9" failures="1" errors="0" time="0.000" skipped="2")"),
                    HasSubstr(R"(<failure type="timeout" message="timeout: too slow">)")));
}

TEST(Plots, ShowTheMemoryWallAndTheWarmUp) {
  const std::vector<Plot> plots = plot_files(searched().result());
  std::vector<std::string> names;
  for (const Plot& plot : plots) {
    names.push_back(plot.name);
    EXPECT_THAT(plot.svg, AllOf(Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
  }
  ASSERT_THAT(names, ElementsAre("throughput", "memory", "bars", "steps-2", "steps-6"));
  EXPECT_THAT(plots[0].svg, HasSubstr(">out-of-memory</text>"));
  EXPECT_THAT(plots[3].svg, AllOf(HasSubstr("class=\"shade\""), HasSubstr("longest took 9.00 s")));
}

}  // namespace
}  // namespace trainmark
