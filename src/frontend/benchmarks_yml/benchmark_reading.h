#pragma once

#include <string>
#include <vector>

#include "core/metric_rule.h"
#include "core/suite.h"
#include "os/files.h"

namespace trainmark {

/// What `scan --spec FILE --benchmark NAME` applies to a log.
struct BenchmarkReading {
  MetricPlan metrics;
  /// Those of the variant, or those that all the entry's variants share.
  Properties parameters;
  int64_t replicas = 1;
};

/// `name` is an entry's or a variant's; it may be empty for a file of one entry. Throws InputError.
[[nodiscard]] BenchmarkReading read_benchmark(const Path& file, const std::string& name);

}  // namespace trainmark
