// The logs of VectorLM's profiling/benchmark.py: a JSON object a line, a file a run.
#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "core/metric_table.h"
#include "interop/import_records.h"
#include "stats/steady_state.h"

namespace trainmark {
namespace {

struct Log {
  Json facts = Json::object();  ///< The last value under each name that describes the run.
  std::vector<double> seconds;
  std::vector<double> tokens;  ///< Of each step, over all devices.
  std::vector<int> damaged_lines;
  double duration = 0;
  bool ends_in_step = false;
  bool is_cut = false;
};

void read_line(std::string_view line, Log& log) {
  const Json entry = parse_json(line, "");
  const auto name = entry.at("name").get<std::string>();
  const Json& value = entry.at("value");
  if (name == "train_step") {
    const auto seconds = value.at("time_elapsed").get<double>();
    const auto tokens = value.at("num_tokens").get<double>();
    if (seconds <= 0 || tokens <= 0) throw InputError("not a step");
    log.seconds.push_back(seconds);
    log.tokens.push_back(tokens);
  } else if (!name.starts_with("profiler")) {
    log.facts[name] = value;
  }
  log.ends_in_step = name == "train_step";
  read_field(entry, "time_since_launch", log.duration);
}

Log read_log(std::string_view text) {
  Log log;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    if (trim(line).empty()) continue;
    try {
      read_line(line, log);
      continue;
    } catch (const InputError&) {
    } catch (const Json::exception&) {
    }
    log.is_cut = trim(text).empty();
    if (!log.is_cut) log.damaged_lines.push_back(number);
  }
  return log;
}

/// A timed block is logged even when it raises, so a run that dies ends in a step that looks fast.
bool died(const Log& log) {
  if (!log.ends_in_step || log.is_cut) return false;
  const std::span<const double> before(log.seconds.data(), log.seconds.size() - 1);
  return before.empty() || log.seconds.back() < 0.8 * median(before);
}

std::string count_text(const Json& count, const char* name) {
  const auto number = count.is_string() ? parse_number(count.get<std::string>())
                                        : std::optional(count.get<double>());
  if (!number || !(*number >= 1 && *number < 1e12) || *number != std::floor(*number)) {
    throw InputError(fmt::format("{} is not a count", name));
  }
  return fmt::format("{:.0f}", *number);
}

Attempt describe_run(const Json& facts) {
  const std::vector<std::string> path = split_list(facts["model_name"].get<std::string>(), '/');
  const auto method = facts["peft_method"].get<std::string>();
  const Json& device = facts["device_info"];
  Attempt attempt;
  attempt.trial.parameters = {
      {"model", path.empty() ? "" : path.back()},
      {"method", method == "full_rank" ? "full" : method},
      {"seq", count_text(facts["max_length"], "max_length")},
      {"batch", count_text(facts["training_batch_size"], "training_batch_size")},
      {"devices", count_text(device.at("world_size"), "world_size")}};
  device.at("device_name").get_to(attempt.hardware);
  return attempt;
}

Metrics measure(const Log& log, size_t skip, const Properties& parameters) {
  std::vector<double> rates;
  std::vector<double> seconds_per_token;
  for (size_t at = skip; at < log.seconds.size(); ++at) {
    rates.push_back(log.tokens[at] / log.seconds[at]);
    seconds_per_token.push_back(log.seconds[at] / log.tokens[at]);
  }
  const auto context = static_cast<double>(count_of(parameters, "seq"));
  Metric samples = standard_metric("samples_per_second", median(rates) / context);
  samples.n = rates.size();
  const Estimate slowness = steady_state(seconds_per_token, 0).usual;
  if (slowness.low > 0 && slowness.high) {
    samples.low = 1 / (slowness.high.value_or(1) * context);
    samples.high = 1 / (slowness.low.value_or(1) * context);
  }
  Metrics metrics = rates_of(samples, parameters);
  metrics.push_back(standard_metric("step_seconds", median(std::span(log.seconds).subspan(skip))));
  metrics.back().n = rates.size();
  return metrics;
}

}  // namespace

bool is_vectorlm_log(std::string_view text) {
  return trim(text).starts_with('{') && contains(text.substr(0, 4096), "\"time_since_launch\"");
}

ImportedAttempt read_vectorlm_log(std::string_view text, const std::string& file, size_t skip) {
  Log log = read_log(text);
  for (const char* name :
       {"training_batch_size", "model_name", "device_info", "peft_method", "max_length"}) {
    if (!log.facts.contains(name)) {
      throw NoResult(fmt::format("this VectorLM log has no {}", name),
                     "its run ended before it began to train", {file});
    }
  }
  ImportedAttempt record{.environment = {{"imported from", "VectorLM"}}};
  Attempt& attempt = record.attempt;
  try {
    attempt = describe_run(log.facts);
  } catch (const std::exception& fault) {
    throw InputError(fmt::format("this VectorLM log is damaged: {}", fault.what()), "", {file});
  }
  const std::string name = file.substr(file.rfind('/') + 1);
  attempt.settings = {{"file", name}};
  attempt.seconds = Seconds(log.duration);
  attempt.steps = log.seconds;
  attempt.warmup_steps = std::min(skip, log.seconds.size());
  if (!log.damaged_lines.empty()) {
    attempt.warnings.push_back(
        {NoticeCode::log_incomplete, fmt::format("left out {} of {}, from line {} on",
                                                 plural(log.damaged_lines.size(), "damaged line"),
                                                 name, log.damaged_lines.front())});
  }
  const bool is_dead = died(log);
  // Each step that ended is followed by a reading of the device.
  if (!is_dead && log.ends_in_step && !log.is_cut && log.facts.contains("torch.cuda.utilization")) {
    log.seconds.pop_back();
    attempt.steps.pop_back();
  }
  if (is_dead) {
    attempt.outcome = Outcome::likely_out_of_memory;
    attempt.reason = {NoticeCode::log_incomplete,
                      fmt::format("{} ends within step {}", name, log.seconds.size())};
  } else if (log.seconds.size() <= skip) {
    attempt.outcome = Outcome::no_metric;
    attempt.reason = {NoticeCode::metric_missing,
                      fmt::format("{} has {}, and the first {} are left out", name,
                                  plural(log.seconds.size(), "step"), skip)};
    attempt.reason.hint = "--skip sets how many are left out";
  } else {
    attempt.outcome = Outcome::ok;
    attempt.metrics = measure(log, skip, attempt.trial.parameters);
    if (log.is_cut)
      attempt.warnings.push_back(
          {NoticeCode::log_incomplete, name + " is cut off; its whole lines count"});
  }
  return record;
}

}  // namespace trainmark
