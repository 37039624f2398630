#include "core/users_metric.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace trainmark {
namespace {

/// In lower case, split at anything but letters, with "per" for a slash.
std::vector<std::string> words_in(std::string_view name) {
  std::string text = replace_all(lowercase(name), "/", " per ");
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return std::isalpha(c) == 0; }, ' ');
  return split_list(text, ' ');
}

/// Whether a word of the metric's name or unit is among these.
bool mentions(const Metric& metric, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words_in(metric.name + " " + metric.unit),
                             [&](const std::string& word) { return is_among(word, words); });
}

bool is_part_of_a_second(std::string_view word) {
  return is_among(word, {"ms", "msec", "msecs", "millis", "milliseconds", "us", "usec", "ns"});
}

bool is_unit_of_time(std::string_view word) {
  return is_part_of_a_second(word) ||
         is_among(word, {"s", "sec", "secs", "second", "seconds", "min", "minutes", "h", "hours"});
}

/// "ms" and "s/it" are times; "it/s" is not.
bool is_time(std::string_view unit) {
  const std::vector<std::string> words = words_in(replace_all(std::string(unit), "µ", "u"));
  return !words.empty() && is_unit_of_time(words[0]) && (words.size() == 1 || words[1] == "per");
}

/// Work that people count, and so put before a unit of time to name a rate.
bool is_work(std::string_view word) {
  return is_among(
      word, {"tokens", "toks",       "tok",   "samples",   "examples", "images",   "imgs", "img",
             "frames", "words",      "seqs",  "sequences", "items",    "requests", "it",   "its",
             "iters",  "iterations", "steps", "batches",   "updates",  "ops",      "flop", "flops",
             "gflops", "tflops",     "bytes", "kb",        "mb",       "gb",       "mib",  "gib"});
}

/// "step_ms" and "avg_sec_per_it" are times. "tokens_per_ms" is not, nor are "samples_sec",
/// "tokens_ms" and "img_s_per_gpu", which people write for rates.
bool names_a_time(std::string_view name) {
  const std::vector<std::string> words = words_in(name);
  const auto per = std::ranges::find(words, "per");
  if (per == words.begin()) return false;
  if (per - words.begin() > 1 && is_work(per[-2])) return false;
  if (per == words.end()) return is_part_of_a_second(words.back());
  // What is counted for each device is a rate, whatever its work is called.
  const bool is_per_device =
      per + 1 != words.end() && is_among(per[1], {"gpu", "device", "chip", "core", "node", "rank"});
  return !is_per_device && is_unit_of_time(per[-1]) && !is_among(per[-1], {"min", "h"});
}

bool is_rate_of_steps(const Metric& metric) {
  return mentions(metric, {"it", "its", "iter", "iters", "iterations", "step", "steps", "batches",
                           "updates"}) &&
         !mentions(metric, {"samples", "tokens", "images", "examples", "tflops"});
}

bool is_time_of_step(const Metric& metric) {
  return (mentions(metric, {"time", "steptime", "seconds", "sec", "s", "ms", "latency"}) ||
          is_time(metric.unit) || names_a_time(metric.name)) &&
         !mentions(metric, {"wall", "total", "epoch", "runtime", "elapsed", "sample", "token"});
}

}  // namespace

Better usual_direction(std::string_view name, std::string_view unit) {
  const std::string lower = lowercase(name);
  for (const std::string_view word : {"loss", "time", "seconds", "latency", "memory"}) {
    if (contains(lower, word)) return Better::lower;
  }
  return is_time(unit) || names_a_time(name) ? Better::lower : Better::higher;
}

void renew_guessed_directions(const Suite& suite, const Trial& trial, Metrics& metrics) {
  if (trial.workload >= suite.workloads.size()) return;
  const CommandWorkload* command = suite.workloads[trial.workload].command();
  if (command == nullptr) return;
  const MetricPlan& plan = command->metrics;
  for (Metric& metric : metrics) {
    const auto rule = std::ranges::find(plan.rules, metric.name, &MetricRule::name);
    if (rule == plan.rules.end() || rule->source == Source::preset) continue;
    if (!rule->better && !plan.better.has(metric.name))
      metric.better = usual_direction(rule->name, rule->unit);
  }
}

MetricKind kind_of(const Metric& metric) {
  const MetricDefinition* ours = find_definition(metric.name);
  if (ours != nullptr && ours->unit == metric.unit) return ours->kind;
  if (metric.better == Better::higher) {
    return is_rate_of_steps(metric) ? MetricKind::step_rate : MetricKind::rate;
  }
  if (is_time_of_step(metric)) return MetricKind::step_time;
  return mentions(metric, {"wall", "runtime", "elapsed"}) ||
                 (mentions(metric, {"total"}) && mentions(metric, {"time", "seconds", "s"}))
             ? MetricKind::total
             : MetricKind::level;
}

}  // namespace trainmark
