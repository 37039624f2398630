#pragma once

#include <string>
#include <vector>

#include "core/properties.h"

namespace trainmark {

struct TestCase {
  enum class Status { passed, failed, skipped };

  std::string name;
  std::string group;  ///< JUnit's "classname".
  double seconds = 0;
  Status status = Status::passed;
  std::string type;     ///< Of a failure.
  std::string message;  ///< Why it failed or was skipped.
  std::vector<std::string> output;
};

/// JUnit XML with one suite.
[[nodiscard]] std::string render_junit(const std::string& suite, const std::vector<TestCase>& cases,
                                       const Properties& properties = {});

}  // namespace trainmark
