#pragma once

#include <gmock/gmock.h>

#include <ostream>

#include "core/notice.h"

namespace trainmark {

inline std::ostream& operator<<(std::ostream& out, const Notice& notice) {
  return out << name_of(notice.code) << ": " << notice.line();
}

/// Matches a notice that has this code and these words.
inline auto says(NoticeCode code, const std::string& words) {
  return testing::AllOf(testing::Field(&Notice::code, code),
                        testing::Property(&Notice::line, testing::HasSubstr(words)));
}

}  // namespace trainmark
