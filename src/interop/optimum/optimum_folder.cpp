#include "interop/optimum/optimum_folder.h"

#include <cmath>
#include <numeric>

#include "base/json.h"
#include "base/text.h"
#include "interop/log_folder.h"
#include "stats/summary.h"
#include "training/point.h"

namespace trainmark {
namespace {

using Times = std::vector<double>;

double sum_of(const Times& times) { return std::accumulate(times.begin(), times.end(), 0.0); }

Json latency_of(const Times& times) {
  const auto count = static_cast<double>(times.size());
  const double mean = sum_of(times) / count;
  double squares = 0;
  for (const double time : times) squares += (time - mean) * (time - mean);
  const double deviation = std::sqrt(squares / count);
  return {{"unit", "s"},
          {"values", times},
          {"count", times.size()},
          {"total", sum_of(times)},
          {"mean", mean},
          {"p50", quantile(times, 0.5)},
          {"p90", quantile(times, 0.9)},
          {"p95", quantile(times, 0.95)},
          {"p99", quantile(times, 0.99)},
          {"stdev", deviation},
          {"stdev_", 100 * deviation / mean}};
}

Json memory_of(const TrialResult& trial) {
  const auto megabytes = [&](std::string_view name) {
    const auto bytes = value_of(trial.metrics, name);
    return bytes ? Json(*bytes / 1e6) : Json();
  };
  const bool gpu = trial.trial.parameters.get("device") == "cuda";
  return {{"unit", "MB"},
          {"max_ram", gpu ? Json() : megabytes("peak_device_memory_bytes")},
          {"max_global_vram", gpu ? megabytes("peak_device_memory_bytes") : Json()},
          {"max_process_vram", nullptr},
          {"max_reserved", nullptr},
          {"max_allocated", gpu ? megabytes("peak_memory_bytes") : Json()}};
}

Json throughput_of(std::string_view unit, std::optional<double> value) {
  return value ? Json{{"unit", unit}, {"value", *value}} : Json();
}

Json phase_of(const Times& times, double samples_per_step, const Json& memory = {}) {
  Json phase{{"memory", memory},
             {"latency", nullptr},
             {"throughput", nullptr},
             {"energy", nullptr},
             {"efficiency", nullptr}};
  if (times.empty()) return phase;
  phase["latency"] = latency_of(times);
  phase["throughput"] = throughput_of(
      "samples/s", samples_per_step * static_cast<double>(times.size()) / sum_of(times));
  return phase;
}

Json inference_report(const TrialResult& trial, const Json& whole, double samples) {
  const auto first_token = value_of(trial.metrics, "time_to_first_token_seconds");
  if (!first_token) return {{"forward", whole}};
  // Only the medians of these two parts are kept.
  Json prefill = phase_of({}, 0);
  prefill["latency"] = {{"unit", "s"}, {"p50", *first_token}};
  prefill["throughput"] = throughput_of("samples/s", samples / *first_token);
  Json decode = phase_of({}, 0);
  decode["throughput"] =
      throughput_of("tokens/s", value_of(trial.metrics, "decode_tokens_per_second"));
  return {{"generate", whole}, {"prefill", prefill}, {"decode", decode}};
}

/// Ours, with that tool's names and types for what both know.
Json environment_of(const Properties& ours) {
  Json environment = Json::object();
  for (const auto& [name, value] : ours) environment[name] = value;
  environment["platform"] = ours.find("os");
  environment["cpu_count"] = parse_integer(ours.get("cores"));
  if (ours.has("gpu_count")) environment["gpu_count"] = parse_integer(ours.get("gpu_count"));
  for (const std::string name : {"python", "torch", "transformers", "accelerate", "peft"}) {
    environment.erase(name);
    environment[name + "_version"] = ours.find(name);
  }
  return environment;
}

/// The text of benchmark_report.json for a trial that ended `ok`. Its throughput is that of all
/// ranks together.
std::string optimum_report(const TrialResult& trial) {
  Times overall;
  Times warmup;
  Times measured;
  for (const Attempt* attempt : counted_attempts(trial)) {
    for (size_t at = 0; at < attempt->steps.size(); ++at) {
      overall.push_back(attempt->steps[at]);
      (at < attempt->warmup_steps ? warmup : measured).push_back(attempt->steps[at]);
    }
  }
  const TrainingPoint point(trial.trial.parameters);
  const double samples = point.samples_per_step();
  const Json steady = phase_of(measured, samples, memory_of(trial));
  if (point.infers) {
    return dump_json(inference_report(trial, steady, samples), 4);
  }
  return dump_json({{"overall", phase_of(overall, samples, memory_of(trial))},
                    {"warmup", phase_of(warmup, samples)},
                    {"train", steady}},
                   4);
}

}  // namespace

void write_optimum_folder(const Result& result, OptimumStudy& study, const Path& folder) {
  FileNames names;
  // Slurm repeats all of the study's jobs for each partition.
  const std::vector<Trial>& planned = result.suite.trials;
  const size_t jobs = std::count_if(planned.begin(), planned.end(), [&](const Trial& trial) {
    return trial.parameters.get("partitions") == planned.front().parameters.get("partitions");
  });
  for (const TrialResult& trial : result.trials) {
    OptimumRecord record = study.record(trial.trial.origin % jobs);
    if (jobs < planned.size()) {
      record.name += (record.name.empty() ? "partition=" : ",partition=") +
                     trial.trial.parameters.get("partitions");
    }
    const Path own = record.name.empty() ? folder : folder / names.claim(record.name);
    make_folder(own);
    Json config = parse_json(record.config, "the config");
    Properties environment = result.run.environment;
    if (environment.has("gpu") && !trial.hardware.empty()) environment.set("gpu", trial.hardware);
    config["environment"] = environment_of(environment);
    write_file(own / "benchmark_config.json", dump_json(config, 4) + "\n");
    if (trial.outcome == Outcome::ok) {
      const std::string report = optimum_report(trial);
      const Json both{{"config", config}, {"report", parse_json(report, "the report")}};
      write_file(own / "benchmark_report.json", report + "\n");
      write_file(own / "benchmark.json", dump_json(both, 4) + "\n");
    } else {
      // An earlier run's report would pass for this config's.
      std::error_code absent;
      std::filesystem::remove(own / "benchmark_report.json", absent);
      std::filesystem::remove(own / "benchmark.json", absent);
    }
  }
}

}  // namespace trainmark
