#pragma once

#include <optional>
#include <set>
#include <string>

#include "core/attempt.h"
#include "core/suite.h"

namespace trainmark {

/// Decides when failures end a job: at the first with --stop-on-error, and otherwise when the
/// first three trials fail alike, which is a typo more often than a result.
class EarlyStop {
 public:
  /// The suite must outlive it.
  explicit EarlyStop(const Suite& suite) : suite_(suite), watching_(!suite.settings.keep_going) {}

  void observe(const Attempt& attempt);

  /// Nothing while the job may go on.
  [[nodiscard]] const std::optional<Notice>& reason() const { return reason_; }

 private:
  const Suite& suite_;
  bool watching_;
  std::string first_cause_;
  std::set<size_t> failed_alike_;
  std::optional<Notice> reason_;
};

}  // namespace trainmark
