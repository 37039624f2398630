#pragma once

#include <optional>

#include "core/notice.h"

namespace trainmark {

/// A change to a script that its measurement supports.
struct Advice {
  Notice notice;  ///< What was found, and as its hint the setting to change.
  /// The most that it could save, as a share of the step. Empty where it is not about speed.
  std::optional<double> saves;

  [[nodiscard]] bool changes_learning() const {
    return notice.code == NoticeCode::full_precision || notice.code == NoticeCode::unused_memory;
  }
};

}  // namespace trainmark
