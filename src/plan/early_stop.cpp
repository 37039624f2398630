#include "plan/early_stop.h"

#include "base/text.h"
#include "core/failure.h"

namespace trainmark {
namespace {

constexpr size_t kFailuresAlike = 3;

}  // namespace

void EarlyStop::observe(const Attempt& attempt) {
  if (reason_ || attempt.action != Action::measure || attempt.outcome == Outcome::unsupported) {
    return;
  }
  if (suite_.settings.stop_on_error && is_failure(suite_, attempt.trial, attempt.outcome)) {
    reason_ = {
        NoticeCode::stopped_early,
        fmt::format("stopped after \"{}\" ended {}", attempt.trial.name, name_of(attempt.outcome)),
        "without --stop-on-error the other trials run"};
    return;
  }
  if (!watching_) return;
  if (failed_alike_.empty()) first_cause_ = attempt.reason.cause;
  watching_ = attempt.outcome != Outcome::ok && !is_out_of_memory(attempt.outcome) &&
              attempt.reason.cause == first_cause_;
  failed_alike_.insert(attempt.trial.origin);
  if (watching_ && failed_alike_.size() == kFailuresAlike) {
    reason_ = {NoticeCode::stopped_early, "the first three trials failed alike: " + first_cause_,
               "--keep-going runs every trial all the same"};
  }
}

}  // namespace trainmark
