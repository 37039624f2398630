// The benchmark_results.json of Graphcore's runner: each benchmark's name, with its variants.
#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "core/users_metric.h"
#include "interop/import_records.h"

namespace trainmark {
namespace {

/// Each result is stored under its reduction's name. What is no number is no metric.
Metrics read_results(const Json& results) {
  Metrics metrics;
  for (const auto& [name, result] : results.get_ref<const Json::object_t&>()) {
    const Json& value = result.is_object() && !result.empty() ? result.front() : result;
    const bool is_extra = name == "test_duration" || name == "git_commit_hash" ||
                          (name == "total_compiling_time" && value.is_null());
    if (is_extra || !(value.is_number() || value.is_null())) continue;
    Metric& metric = metrics.emplace_back(Metric{.name = name, .better = usual_direction(name)});
    value.get_to(metric.value);
    metric.n = metric.value ? 1 : 0;
  }
  // The file's keys are sorted, which says nothing of what matters.
  const auto rank = [](const Metric& metric) {
    return std::tuple(!metric.value, metric.name != "throughput", metric.name != "latency",
                      metric.name == "total_compiling_time");
  };
  std::stable_sort(metrics.begin(), metrics.end(),
                   [&](const Metric& a, const Metric& b) { return rank(a) < rank(b); });
  return metrics;
}

ImportedAttempt read_variant(const std::string& benchmark, const Json& variant) {
  ImportedAttempt record{.benchmark = benchmark,
                         .environment = {{"imported from", "Graphcore's runner"}}};
  Attempt& attempt = record.attempt;
  variant.at("variant_name").get_to(attempt.trial.name);
  const Json parameters = field_or(variant, "params", Json::object());
  for (const auto& [name, value] : parameters.items()) {
    attempt.trial.parameters.set(name,
                                 value.is_string() ? value.get<std::string>() : dump_json(value));
  }
  attempt.trial.command = field_or<std::string>(variant, "command");
  record.recipe = *attempt.trial.command;
  record.experiment = benchmark;
  read_field(variant, "exitcode", attempt.exit_code);
  attempt.metrics = read_results(field_or(variant, "results", Json::object()));
  const auto duration = field_or<Json>(variant, "test_duration");
  const auto seconds =
      parse_number(duration.is_string() ? duration.get<std::string>() : duration.dump());
  if (seconds && std::isfinite(*seconds)) attempt.seconds = Seconds(*seconds);
  if (const auto sdk = field_or<Json>(variant, "sdk_version"); sdk.is_string()) {
    record.environment.set("sdk", sdk.get<std::string>());
  }
  attempt.outcome = Outcome::ok;
  if (const int code = attempt.exit_code.value_or(0); code != 0) {
    attempt.outcome = Outcome::failed;
    attempt.reason = {NoticeCode::exit_status, fmt::format("exit status {}", code)};
  } else if (!attempt.metrics.empty() && !attempt.metrics.front().value) {
    attempt.outcome = Outcome::no_metric;
    attempt.reason = {NoticeCode::metric_missing, "every result is null"};
  }
  return record;
}

}  // namespace

bool is_graphcore_results(const Json& json) {
  return json.is_object() && std::any_of(json.begin(), json.end(), [](const Json& variants) {
           return variants.is_array() && !variants.empty() && variants[0].contains("variant_name");
         });
}

ImportedAttempts read_graphcore_results(const Json& json, const std::string& file) {
  ImportedAttempts records;
  for (const auto& [benchmark, variants] : json.get_ref<const Json::object_t&>()) {
    try {
      for (const Json& variant : variants.get_ref<const Json::array_t&>()) {
        records.push_back(read_variant(benchmark, variant));
      }
    } catch (const Json::exception& fault) {
      throw InputError(fmt::format("the benchmark \"{}\" is damaged: {}", benchmark, fault.what()),
                       "", {file});
    }
  }
  return records;
}

}  // namespace trainmark
