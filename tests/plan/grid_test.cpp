#include <gmock/gmock.h>

#include <map>

#include "plan/early_stop.h"
#include "plan/rehearsal.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// One workload with one trial for each letter.
Suite suite_of(std::string_view letters, Settings settings = {}) {
  Suite suite{.kind = SuiteKind::run, .settings = std::move(settings)};
  for (const char letter : letters) {
    const std::string name(1, letter);
    suite.workloads.push_back({.name = name, .what = CommandWorkload{}});
    suite.add({.name = name, .parameters = {{"benchmark", name}}});
  }
  return suite;
}

/// The trials that are named end with these outcomes, and the others succeed.
Machine ending(std::map<std::string, Outcome> outcomes) {
  return [outcomes = std::move(outcomes)](Attempt& attempt, const Proposal&) {
    const auto found = outcomes.find(attempt.trial.name);
    if (found == outcomes.end()) return;
    attempt.outcome = found->second;
    attempt.reason.cause = name_of(found->second);
  };
}

std::string story(const Suite& suite, std::map<std::string, Outcome> outcomes = {}) {
  return story_of(rehearse(suite, ending(std::move(outcomes))).attempts);
}

constexpr Outcome kFailed = Outcome::failed;
constexpr Outcome kMemory = Outcome::out_of_memory;

TEST(Grid, RepeatsInterleaveAndAWorkloadMayHaveItsOwn) {
  Suite suite = suite_of("abc", {.repeat = 2});
  suite.workloads[1].repeat = 3;
  EXPECT_EQ(story(suite), "a b c a b c b");
  EXPECT_EQ(make_schedule(suite, make_jobs(suite, Grain::whole)[0])->remaining(), 7U);
}

TEST(Grid, WhatCannotRunIsNotRepeatedAndTheRestGoesOn) {
  Suite suite = suite_of("abcd", {.repeat = 2});
  suite.trials[2].verdict = Outcome::unsupported;
  EXPECT_EQ(story(suite, {{"a", kMemory}, {"b", kFailed}}),
            "a:out-of-memory b:failed c:unsupported d b:failed d");
}

TEST(Grid, ThreeLikeFailuresAtTheStartSkipTheRest) {
  const std::map<std::string, Outcome> typo{{"a", kFailed}, {"b", kFailed}, {"c", kFailed}};
  const auto attempts = rehearse(suite_of("abcd", {.repeat = 2}), ending(typo)).attempts;
  EXPECT_EQ(story_of(attempts), "a:failed b:failed c:failed d:skipped");
  EXPECT_THAT(attempts.back().reason.hint, HasSubstr("--keep-going"));
  EXPECT_EQ(story(suite_of("abcd", {.keep_going = true}), typo), "a:failed b:failed c:failed d");
  EXPECT_EQ(story(suite_of("xabcd"), typo), "x a:failed b:failed c:failed d");
}

TEST(Grid, FailuresOfMemoryOrOfSeveralCausesSkipNothing) {
  EXPECT_THAT(story(suite_of("abcd"), {{"a", kMemory}, {"b", kMemory}, {"c", kMemory}}),
              testing::EndsWith(" d"));
  EXPECT_THAT(story(suite_of("abcd"), {{"a", kFailed}, {"b", Outcome::timeout}, {"c", kFailed}}),
              testing::EndsWith(" d"));
}

TEST(Grid, StopOnErrorEndsAtTheFirstFailure) {
  EXPECT_EQ(story(suite_of("abc", {.repeat = 2, .stop_on_error = true}), {{"b", kFailed}}),
            "a b:failed c:skipped");
}

TEST(Grid, NeedsRunFirstAndTheirFailureSkipsTheWholeChain) {
  Suite suite = suite_of("cbax", {.repeat = 2});
  suite.workloads[0].needs = {"b"};
  suite.workloads[1].needs = {"a", "left out"};
  EXPECT_EQ(story(suite), "a x a x b b c c");
  EXPECT_EQ(story(suite, {{"a", kFailed}}), "a:failed x a:failed x b:skipped c:skipped");
}

TEST(Grid, ResumingRunsWhatWasCancelledOrLeftOutAndNothingElse) {
  const Suite suite = suite_of("abc", {.repeat = 2});
  std::vector<Attempt> earlier = rehearse(suite, ending({})).attempts;
  earlier[5].outcome = Outcome::cancelled;
  earlier.erase(earlier.begin());
  EXPECT_EQ(story_of(rehearse(suite, ending({}), earlier).attempts), "b c a b c:cancelled a c");
}

TEST(Jobs, FineJobsKeepNeedsAndSearchedCellsTogether) {
  Suite suite = suite_of("abcde");
  suite.workloads[4].needs = {"a"};
  for (const size_t i : {1, 3}) {
    suite.trials[i].parameters = {{"batch", "auto"}, {"devices", "4"}};
    suite.trials[i].cell = "same";
  }
  const std::vector<Job> jobs = make_jobs(suite, Grain::fine);
  ASSERT_EQ(jobs.size(), 3U);
  EXPECT_THAT(jobs[0].trials, ElementsAre(0, 4));
  EXPECT_THAT(jobs[1].trials, ElementsAre(1, 3));
  EXPECT_EQ(jobs[1].devices, 4);
  EXPECT_EQ(jobs[2].id, 2U);
  EXPECT_EQ(make_jobs(suite, Grain::whole).size(), 1U);
}

TEST(Jobs, FineJobsInterleaveRepeatsToo) {
  Suite suite = suite_of("abc", {.repeat = 2});
  suite.trials[1].verdict = Outcome::unsupported;
  std::string order;
  for (const Job& job : make_jobs(suite, Grain::fine)) {
    order += suite.trials[job.trials.front()].name;
    order += std::to_string(make_schedule(suite, job)->remaining());
  }
  EXPECT_EQ(order, "a1b0c1a1c1");
}

TEST(Jobs, AJobThatMakesOneRepeatExpectsOneAttempt) {
  const Suite suite = suite_of("ab", {.repeat = 3});
  EXPECT_EQ(expected_attempts(suite, make_jobs(suite, Grain::whole).front()), 6U);
  EXPECT_EQ(expected_attempts(suite, make_jobs(suite, Grain::fine).front()), 1U);
}

TEST(EarlyStop, StopsOnErrorExactlyWhereTheExitStatusWouldBeOne) {
  for (const SuiteKind kind : {SuiteKind::model, SuiteKind::run}) {
    Suite suite{.kind = kind,
                .workloads = {{.what = ModelWorkload{"m"}}},
                .settings = {.stop_on_error = true}};
    suite.add({.parameters = {{"batch", "8"}}, .kind = WorkloadKind::model});
    EarlyStop early_stop(suite);
    early_stop.observe({.trial = suite.trials[0], .outcome = Outcome::out_of_memory});
    EXPECT_EQ(early_stop.reason().has_value(), kind == SuiteKind::run);
  }
}

}  // namespace
}  // namespace trainmark
