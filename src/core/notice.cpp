#include "core/notice.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"

namespace trainmark {
namespace notice_rows {

using enum NoticeCode;

enum class Repeats { exactly, in_other_figures };

struct Row {
  NoticeCode code;
  std::string_view name;
  Repeats repeats = Repeats::exactly;
  /// How `recognise` knows it. Only codes that something depends on need this.
  std::string_view words;
};

constexpr Row kRows[] = {
    {none, ""},
    {unsettled, "unsettled", Repeats::in_other_figures, "did not settle to "},
    {drifting, "drifting"},
    {stalled, "stalled"},
    {straggler, "straggler"},
    {cpu_quota, "cpu-quota", Repeats::in_other_figures, "throttled by a cgroup's quota"},
    {cpu_heat, "cpu-heat"},
    {cpu_busy, "cpu-busy", Repeats::in_other_figures, "% of the CPU"},
    {gpu_throttled, "gpu-throttled"},
    {gpu_shared, "gpu-shared", Repeats::in_other_figures},
    {whole_device_memory, "whole-device-memory"},
    {node_silent, "node-silent"},
    {environment_changed, "environment-changed"},
    {suspended, "suspended"},
    {other_gpu, "other-gpu"},
    {log_incomplete, "log-incomplete"},
    {line_split, "line-split"},
    {survived_error, "survived-error"},
    {captures_left_out, "captures-left-out", Repeats::in_other_figures},
    {stalls_in_log, "stalls-in-log", Repeats::in_other_figures, "as saving or evaluating causes"},
    {covers_warmup, "covers-warmup"},
    {few_logged_steps, "few-logged-steps", Repeats::in_other_figures,
     ", so warm-up may be inside it"},
    {loss_recovered, "loss-recovered", Repeats::in_other_figures, ", but came back"},
    {preset_caveat, "preset-caveat"},
    {clock_disagrees, "clock-disagrees", Repeats::in_other_figures},
    {reading_assumed, "reading-assumed"},
    {target_missed, "target-missed"},
    {unit_changed, "unit-changed"},
    {mixed_hardware, "mixed-hardware"},
    {attempts_left_out, "attempts-left-out"},
    {not_comparable, "not-comparable", Repeats::exactly, "not compared with the others:"},
    {ranked_per_sample, "ranked-per-sample", Repeats::exactly, "batches differ, so the best does"},
    {work_differs, "work-differs"},
    {learns_differently, "learns-differently"},
    {learning_unchecked, "learning-unchecked"},
    {predicted_without_compile, "predicted-without-compile"},
    {missing_weights, "missing-weights", Repeats::in_other_figures, "; these start random"},
    {ranks_share_cores, "ranks-share-cores"},
    {deepspeed_differs, "deepspeed-differs"},
    {lora_targets_guessed, "lora-targets-guessed"},
    {custom_model, "custom-model"},
    {model_differs, "model-differs"},
    {quantisation_differs, "quantisation-differs"},
    {kernel_differs, "kernel-differs"},
    {recipe_differs, "recipe-differs"},
    {layout_differs, "layout-differs"},
    {beyond_context, "beyond-context"},
    {allocator_flushes, "allocator-flushes"},
    {expandable_helps, "expandable-helps"},
    {predicted_by_margin, "predicted-by-margin"},
    {invented_values, "invented-values"},
    {unknown_workspaces, "unknown-workspaces"},
    {emulated, "emulated"},
    {invented_branch, "invented-branch"},
    {data_not_seen, "data-not-seen"},
    {run_not_seen, "run-not-seen"},
    {search_cut_short, "search-cut-short"},
    {no_predicted_time, "no-predicted-time"},
    {only_data_sheet, "only-data-sheet"},
    {unknown_operations, "unknown-operations"},
    {assumed_network, "assumed-network"},
    {host_bound, "host-bound"},
    {deadline, "deadline"},
    {far_below_prediction, "far-below-prediction", Repeats::in_other_figures},
    {slow_hardware, "slow-hardware"},
    {not_verified, "not-verified"},
    {script_ended, "script-ended", Repeats::in_other_figures},
    {stalls_left_out, "stalls-left-out", Repeats::in_other_figures},
    {apart_in_every_step, "apart-in-every-step", Repeats::in_other_figures},
    {forward_is_gap, "forward-is-gap"},
    {ranks_unclear, "ranks-unclear"},
    {several_trainings, "several-trainings"},
    {unsynchronised_device, "unsynchronised-device"},
    {no_trace, "no-trace"},
    {starved_loader, "starved-loader"},
    {padding, "padding"},
    {unfused_optimizer, "unfused-optimizer"},
    {full_precision, "full-precision"},
    {recompilation, "recompilation"},
    {read_back, "read-back"},
    {unused_memory, "unused-memory"},
    {memory_leak, "memory-leak"},
    {unsupported_mix, "unsupported-mix"},
    {unsupported_config, "unsupported-config"},
    {context_too_long, "context-too-long"},
    {global_batch, "global-batch"},
    {too_large, "too-large"},
    {budget_spent, "budget-spent"},
    {stopped_early, "stopped-early"},
    {need_failed, "need-failed"},
    {cluster_limit, "cluster-limit"},
    {interrupted, "interrupted"},
    {time_limit, "time-limit"},
    {stall_limit, "stall-limit"},
    {cannot_start, "cannot-start"},
    {build_failed, "build-failed"},
    {too_few_turns, "too-few-turns"},
    {logged_error, "logged-error"},
    {exit_status, "exit-status"},
    {worker_error, "worker-error"},
    {unsupported_call, "unsupported-call", Repeats::exactly, "the emulated GPU does not support"},
    {batch_of_one, "batch-of-one", Repeats::exactly, "more than 1 value per channel"},
    {metric_missing, "metric-missing"},
    {ambiguous_log, "ambiguous-log"},
    {not_finite, "not-finite"},
    {out_of_bounds, "out-of-bounds"},
    {slurm_job_ended, "slurm-job-ended"},
    {never_stepped, "never-stepped"},
    {observer_failed, "observer-failed"},
};

/// The first row that matches; that of `none` if there is none.
template <typename Matches>
const Row& find(const Matches& matches) {
  const Row* found = std::ranges::find_if(kRows, matches);
  return found == std::end(kRows) ? kRows[0] : *found;
}

}  // namespace notice_rows

std::string_view name_of(NoticeCode code) {
  return notice_rows::find([&](const auto& row) { return row.code == code; }).name;
}

NoticeCode notice_code_named(std::string_view name) {
  return notice_rows::find([&](const auto& row) { return row.name == name; }).code;
}

NoticeCode recognise(std::string_view text, NoticeCode otherwise) {
  const auto& found = notice_rows::find(
      [&](const auto& row) { return !row.words.empty() && contains(text, row.words); });
  return found.code == NoticeCode::none ? otherwise : found.code;
}

bool repeats_in_other_figures(NoticeCode code) {
  return notice_rows::find([&](const auto& row) { return row.code == code; }).repeats ==
         notice_rows::Repeats::in_other_figures;
}

bool tells_of_neighbours(const Notice& warning) {
  return warning.code == NoticeCode::cpu_busy || warning.code == NoticeCode::gpu_shared ||
         warning.code == NoticeCode::suspended;
}

void add_once(Notices& notices, Notice notice) {
  if (std::ranges::count(notices, notice) == 0) notices.push_back(std::move(notice));
}

void write_field(Json& object, const char* /*key*/, const Notice& reason) {
  object["cause"] = reason.cause;
  object["hint"] = reason.hint;
  object["cause_code"] = text_or_null(std::string(name_of(reason.code)));
}

void read_field(const Json& object, const char* /*key*/, Notice& reason) {
  read_field(object, "cause", reason.cause);
  read_field(object, "hint", reason.hint);
  const auto name = field_or<std::string>(object, "cause_code");
  reason.code = name.empty() ? recognise(reason.cause) : notice_code_named(name);
}

void write_field(Json& object, const char* key, const Notices& warnings) {
  Json lines = Json::array();
  Json codes = Json::array();
  for (const Notice& warning : warnings) {
    lines.push_back(warning.line());
    codes.push_back(text_or_null(std::string(name_of(warning.code))));
  }
  object[key] = std::move(lines);
  object["warning_codes"] = std::move(codes);
}

void read_field(const Json& object, const char* key, Notices& warnings) {
  const auto lines = field_or<std::vector<std::string>>(object, key);
  auto names = field_or<std::vector<std::optional<std::string>>>(object, "warning_codes");
  // Someone may have edited the warnings of a document, and not their codes.
  if (names.size() != lines.size()) names.assign(lines.size(), std::nullopt);
  warnings.clear();
  for (size_t at = 0; at < lines.size(); ++at) {
    warnings.push_back(
        {names[at] ? notice_code_named(*names[at]) : recognise(lines[at]), lines[at]});
  }
}

}  // namespace trainmark
