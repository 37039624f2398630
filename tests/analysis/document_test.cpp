#include "analysis/document/document.h"

#include <gmock/gmock.h>

#include <random>

#include "analysis/merge.h"
#include "analysis/runs.h"
#include "base/error.h"

namespace trainmark {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Result random_result(unsigned seed) {
  std::mt19937 random(seed);
  const auto text = [&] {
    const std::vector<std::string> pieces{"a", " ",  "\"",  "\\",   "\n",
                                          "é", "漢", "<b>", "--x=", "{"};
    std::string words = "x";
    for (size_t left = random() % 6; left > 0; --left) words += pieces[random() % pieces.size()];
    return words;
  };
  const auto number = [&] { return std::exp(std::uniform_real_distribution<>(-20, 20)(random)); };
  RunBuilder runs(seed % 2 == 0 ? SuiteKind::model : SuiteKind::sweep);
  runs.run.info.environment.set(text(), text());
  for (size_t origin = 0; origin <= seed % 5; ++origin) {
    const bool search = random() % 2 == 0;
    const Properties axes{{"batch", search ? "auto" : "3"}, {"seq", std::to_string(origin + 1)}};
    const Trial planned = seed % 2 == 0 ? runs.model(axes) : runs.variation(text(), axes);
    if (search) runs.run.findings.push_back({origin, 1, {2}, "plateau", text()});
    for (size_t left = random() % 5; left > 0; --left) {
      const Trial trial =
          search ? with_batch(planned, 1 + static_cast<int>(random() % 2)) : planned;
      Attempt& attempt = random() % 4 > 0
                             ? runs.ok(trial, number(), number())
                             : runs.fail(trial, static_cast<Outcome>(2 + random() % 10), text());
      attempt.steps = {number(), number()};
      attempt.warmup_steps = random() % 2;
      attempt.cut_short = random() % 5 == 0;
      attempt.settings.set(text(), text());
      attempt.warnings = {{NoticeCode::stalled, text()}};
    }
  }
  return runs.result();
}

TEST(Document, ReadingAndWritingItAgainChangesNothing) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const std::string document = write_document(random_result(seed));
    const Result read = read_document(document, "a.json");
    ASSERT_EQ(write_document(read), document) << seed;
    ASSERT_EQ(write_document(summarise(run_of(read))), document) << seed;
  }
}

TEST(Document, OneWithOnlyTheDocumentedFieldsIsRead) {
  const Result result = read_document(
      R"({"schema": 1, "run": {"id": "7", "name": null, "argv": ["sweep"]}, "trials": [
          {"name": "a", "parameters": {"variation": "a"}, "outcome": "ok", "best": true,
           "metrics": {"t": {"value": 2, "unit": "s", "better": "lower", "n": 2, "over": "attempts"}},
           "attempts": [{"outcome": "ok", "metrics": {"t": 1}}, {"outcome": "ok", "metrics": {"t": 3}}]}]})",
      "a.json");
  EXPECT_EQ(result.suite.kind, SuiteKind::sweep);
  const Metric& metric = result.trials.at(0).attempts.at(1).metrics.at(0);
  EXPECT_EQ(metric.value, 3);
  EXPECT_EQ(metric.better, Better::lower);
}

TEST(Document, ADamagedOneIsRefusedWithItsFault) {
  const Properties faults{
      {"[]", "not a result document"},
      {R"({"schema": 2, "trials": []})", "schema 2"},
      {R"({"schema": 1, "trials": 3})", "\"trials\" is damaged"},
      {R"({"schema": 1, "trials": [{"name": "a", "outcome": "fine"}]})", "trial 1 is damaged"},
      {R"({"schema": 1, "suite": {"kind": "run"}, "trials": [{"name": "a"}]})", "origin"}};
  for (const Properties::Entry& fault : faults) {
    EXPECT_THAT([&] { return read_document(fault.first, "a.json"); },
                ThrowsMessage<InputError>(HasSubstr(fault.second)));
  }
}

}  // namespace
}  // namespace trainmark
