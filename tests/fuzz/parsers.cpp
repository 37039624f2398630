#include "fuzz/parsers.h"

#include <array>
#include <cmath>

#include "analysis/compare/comparison.h"
#include "analysis/document/document.h"
#include "analysis/merge.h"
#include "base/decoder.h"
#include "base/json.h"
#include "base/secret_shapes.h"
#include "base/text.h"
#include "base/units.h"
#include "core/command_line.h"
#include "extract/extractor.h"
#include "extract/lines/log_number.h"
#include "extract/patterns/expression.h"
#include "extract/patterns/named_number.h"
#include "extract/patterns/pattern.h"
#include "frontend/benchmarks_yml/benchmark_suite.h"
#include "frontend/model/shared_describe.h"
#include "frontend/sweep/sweep_suite.h"
#include "interop/import_files.h"
#include "interop/optimum/hydra_values.h"
#include "interop/optimum/optimum_suite.h"
#include "launch/slurm/client.h"
#include "launch/slurm/options.h"
#include "predict/pricing.h"
#include "report/report.h"
#include "training/axes.h"
#include "training/device_file.h"

namespace trainmark {
namespace {

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

void require_plain(std::string_view shown) {
  require(!contains(shown, "\x1b"), "no escape code reaches a terminal");
}

template <typename Parse>
void may_refuse(const Parse& parse) {
  try {
    static_cast<void>(parse());
  } catch (const InputError& refusal) {
    require_plain(refusal.render());
  }
}

Path saved(const char* name, std::string_view bytes) {
  static const TemporaryFolder folder;
  write_file(folder.path() / name, bytes);
  return folder.path() / name;
}

/// The text before the first line that is "%%", and that after it.
std::pair<std::string, std::string> halves(std::string_view bytes) {
  const size_t cut = bytes.find("\n%%\n");
  if (cut == std::string_view::npos) return {std::string(bytes), ""};
  return {std::string(bytes.substr(0, cut)), std::string(bytes.substr(cut + 4))};
}

void show(const Result& result) {
  require_plain(render_report(result, {Format::table}));
  for (const Format format : {Format::md, Format::csv, Format::junit, Format::html}) {
    static_cast<void>(render_report(result, {format}));
  }
}

void benchmarks(std::string_view bytes) {
  may_refuse([&] {
    const auto entries = select_entries(read_entries({saved("benchmarks.yml", bytes)}), {}, true);
    for (const Workload& workload :
         make_benchmark_suite(entries, {}, {}, nullptr).suite.workloads) {
      if (workload.command()) const Extractor check(workload.command()->metrics);
    }
  });
}

/// A config, and its overrides a line each.
void optimum(std::string_view bytes) {
  const auto parts = halves(bytes);
  std::vector<std::string> overrides = split_list(parts.second, '\n');
  std::erase_if(overrides, [](const std::string& word) { return !is_override(word); });
  may_refuse([&] {
    return OptimumStudy(saved("config.yaml", parts.first), overrides, true)
        .make_suite({}, describe_blindly);
  });
}

void logs(std::string_view bytes) {
  static const Extractor extractor(
      {.rules = {{.name = "speed", .text = R"(speed: ([\d.]+))", .required = false}},
       .preset = "auto"});
  const auto read_in_pieces = [&](size_t size) {
    Extraction extraction(extractor);
    for (size_t at = 0; at < bytes.size(); at += size) {
      extraction.feed(Stream::out, bytes.substr(at, size));
    }
    Attempt attempt;
    extraction.finish({}, attempt);
    std::vector<std::optional<double>> values;
    for (const Metric& metric : attempt.metrics) {
      values.push_back(metric.value);
      require_plain(metric.source);
      const bool is_speed = metric.name == "throughput" || metric.name == "step_seconds";
      if (is_speed && metric.value) require(*metric.value > 0, "a speed is above zero");
    }
    return std::tuple(attempt.outcome, attempt.reason.cause, values);
  };
  require(read_in_pieces(bytes.size()) == read_in_pieces(61), "where a log is cut does not matter");
}

/// What is typed in a flag or printed by Slurm, and a line for it to search as a pattern.
void words(std::string_view bytes) {
  const auto parts = halves(bytes);
  const std::string& text = parts.first;
  const std::string& line = parts.second;
  may_refuse([&] {
    const Pattern pattern(text, {}, Pattern::Captures::numbers);
    if (pattern.matches(line)) static_cast<void>(whole_number(line, pattern.capture(), true, true));
    const auto shortcut = NamedNumber::from(text);
    if (double value = 0; shortcut && shortcut->read(line, value)) {
      require(pattern.matches(line) && parse_number(pattern.capture()) == value,
              "a pattern's shortcut reads what the pattern does");
    }
  });
  may_refuse([&] { return evaluate(text, {}, [](const std::string&, size_t) { return 2.0; }); });
  may_refuse([&] {
    const std::vector<std::string> split = split_words(text);
    require(split_words(shell_join(split)) == split, "quoted words come back unchanged");
  });
  may_refuse([&] {
    std::vector<std::string> warnings;
    return make_sweep_suite(
        {.base_cmd = text, .variations = {line}, .target_metric_key = "k", .directory = "/"},
        warnings);
  });
  may_refuse([&] {
    return expanded_words(
        text, [&](const std::string&) { return std::optional(line); }, line);
  });
  may_refuse([&] {
    for (const std::string& value : expand_values(text, {line}))
      static_cast<void>(read_value(value, {}));
  });
  may_refuse([&] { return read_duration("flag", text); });
  may_refuse([&] { return read_size("flag", text); });
  may_refuse([&] { return read_fraction("flag", text); });
  for (const Axis& axis : axis_table()) may_refuse([&] { return axis.read(text); });
  static_cast<void>(find_secrets(text));
  static_cast<void>(read_log_number(text));
  static_cast<void>(slurm::parse_minutes(text));
  static_cast<void>(slurm::parse_site(text, line));
}

/// A file that a command or another tool wrote, and the config that lies beside it.
void results(std::string_view bytes) {
  static const Extractor extractor(
      {.rules = {{.name = "speed", .source = Source::result_key, .text = "train.speed"}},
       .results_file = "{output_dir}/results"});
  const auto parts = halves(bytes);
  const Path file = saved("results", parts.first);
  saved("benchmark_config.json", parts.second);
  saved("hydra_config.yaml", parts.second);
  Attempt attempt;
  Extraction(extractor).finish({Exit{}, file}, attempt);
  may_refuse([&] { show(summarise(read_imports({file}, 1).run)); });
}

void documents(std::string_view bytes) {
  may_refuse([&] {
    const Result result = read_document(decode_text(bytes), "result.json");
    show(result);
    static_cast<void>(write_document(result));
    static_cast<void>(compare(result, result, {}));
    static_cast<void>(summarise(run_of(merge({result, result}))));
  });
}

/// Whatever is taken for a device must price a step to a finite time.
void devices(std::string_view bytes) {
  may_refuse([&] {
    const auto speeds = speeds_of(read_device_file(decode_text(bytes), "device.json"));
    const StepRecord step = read_whole_step(Json::parse(R"([{"phase": "forward", "operations": [
        ["product", "", "fp32", [1, 64, 64, 64], 1e5, 1], ["rows", "", "bf16", [1], 1e9, 1],
        ["attention-backward", "", "fp32", [4, 64, 128, 32], 1e5, 1],
        ["all-reduce", "", "", [64, 1], 1e6, 1]]}])"));
    require(std::isfinite(price_step(step, speeds.value_or(Speeds()), 1, 1).seconds),
            "a step takes a finite time");
  });
}

constexpr std::array<FuzzTarget, 7> kTargets{{{"benchmarks", benchmarks},
                                              {"devices", devices},
                                              {"optimum", optimum},
                                              {"logs", logs},
                                              {"words", words},
                                              {"results", results},
                                              {"documents", documents}}};

}  // namespace

std::span<const FuzzTarget> fuzz_targets() { return kTargets; }

}  // namespace trainmark
