#include "base/json.h"
#include "core/codec.h"
#include "notices.h"

namespace trainmark {
namespace {

using testing::ElementsAre;

TEST(Notice, EveryCodeHasANameThatLeadsBackToIt) {
  for (int number = 1; number <= static_cast<int>(NoticeCode::observer_failed); ++number) {
    const auto code = static_cast<NoticeCode>(number);
    EXPECT_EQ(notice_code_named(name_of(code)), code) << number;
  }
  EXPECT_EQ(notice_code_named("of-a-later-version"), NoticeCode::none);
}

TEST(Notice, IsStoredAsTextWithItsCodeBeside) {
  const Json stored = Attempt{.reason = {NoticeCode::time_limit, "too slow", "wait"},
                              .warnings = {{NoticeCode::stalled, "3 steps stalled", "why?"}}};
  EXPECT_EQ(dump_json({stored["cause"], stored["hint"], stored["cause_code"], stored["warnings"],
                       stored["warning_codes"]}),
            R"(["too slow","wait","time-limit",["3 steps stalled; why?"],["stalled"]])");
  const auto read = stored.get<Attempt>();
  EXPECT_THAT(read.reason, says(NoticeCode::time_limit, "too slow; wait"));
  EXPECT_THAT(read.warnings, ElementsAre(says(NoticeCode::stalled, "3 steps stalled; why?")));
}

TEST(Notice, ThatWasStoredWithoutACodeGetsTheOneThatMatters) {
  const auto read = parse_json(R"({"trial": {"parameters": {"model": "m"}},
      "cause": "ValueError: Expected more than 1 value per channel when training",
      "warnings": ["did not settle to 3% in 9 steps", "something else"]})",
                               "")
                        .get<Attempt>();
  EXPECT_EQ(read.reason.code, NoticeCode::batch_of_one);
  EXPECT_THAT(read.warnings,
              ElementsAre(says(NoticeCode::unsettled, "9 steps"), says(NoticeCode::none, "else")));
  EXPECT_TRUE(read.trial.is_model());
}

}  // namespace

}  // namespace trainmark
