#include "report/views/reference.h"

#include "base/text.h"
#include "core/metric_table.h"
#include "training/axes.h"

namespace trainmark {
namespace {

std::string axes_reference() {
  std::string text = "| axis | value | what it sets |\n| --- | --- | --- |\n";
  for (const Axis& axis : axes_as_listed()) {
    text += fmt::format("| `--{}` | `{}` | {} |\n", axis.name,
                        replace_all(axis.value_name, "|", "\\|"), axis.describe());
  }
  return text;
}

std::string metrics_reference() {
  constexpr const char* kJudged[] = {"yes", "for commands", "no"};
  std::string text =
      "| metric | what it is | unit | scope | better | judged by `compare` |\n"
      "| --- | --- | --- | --- | --- | --- |\n";
  for (const MetricDefinition& metric : metric_table()) {
    text += fmt::format("| `{}` | {} | {} | {} | {} | {} |\n", metric.name, metric.about,
                        metric.unit, name_of(metric.scope), name_of(metric.better),
                        kJudged[static_cast<size_t>(metric.gate)]);
  }
  return text;
}

}  // namespace

std::string reference_page(const std::string& commands, const std::string& flags) {
  return fmt::format(R"(# Reference

<!-- `make docs` writes this page from the tables in the code. -->

## Commands

{}
## Axes

`model` and `fit` take a comma list for each axis, and make a trial for every combination. Each axis is also a key of
a [`benchmarks.yml`](benchmarks-yml.md#models) entry and a keyword of the [Python API](python.md), with `_` for `-`.

{}
## Flags

`trainmark COMMAND --help` lists those of one command.
{}
## Metrics

These are the metrics that trainmark itself measures or predicts. A scope of `global` means all devices together.
[`compare`](compare.md) always judges a trial's first metric, and any that you name with `--metric`.

{})",
                     commands, axes_reference(), flags, metrics_reference());
}

}  // namespace trainmark
