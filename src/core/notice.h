#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"

namespace trainmark {

/// What a notice is about. Code that depends on a notice tests this, and never its words. Each has
/// a row in notice.cpp, with the name that documents give it.
enum class NoticeCode {
  none,  ///< There is nothing to say, or it was stored without a code.

  // Warnings about a measurement.
  unsettled,
  drifting,
  stalled,
  straggler,
  cpu_quota,
  cpu_heat,
  cpu_busy,
  gpu_throttled,
  gpu_shared,
  whole_device_memory,
  node_silent,
  environment_changed,
  suspended,
  other_gpu,

  // Warnings about a log.
  log_incomplete,
  line_split,
  survived_error,
  captures_left_out,
  stalls_in_log,
  covers_warmup,
  few_logged_steps,
  loss_recovered,
  preset_caveat,
  clock_disagrees,
  reading_assumed,
  target_missed,

  // Warnings about a trial's attempts together.
  unit_changed,
  mixed_hardware,
  attempts_left_out,
  not_comparable,
  ranked_per_sample,
  work_differs,
  learns_differently,
  learning_unchecked,

  // Warnings of the worker.
  predicted_without_compile,
  missing_weights,
  ranks_share_cores,
  deepspeed_differs,
  lora_targets_guessed,
  custom_model,
  model_differs,
  quantisation_differs,
  kernel_differs,
  recipe_differs,
  layout_differs,
  beyond_context,

  // Warnings about a GPU's allocator, and about the emulator.
  allocator_flushes,
  expandable_helps,
  predicted_by_margin,
  invented_values,
  unknown_workspaces,
  emulated,
  invented_branch,
  data_not_seen,
  run_not_seen,
  search_cut_short,

  // Warnings about predicted times, and about a machine's speed.
  no_predicted_time,
  only_data_sheet,
  unknown_operations,
  assumed_network,
  host_bound,
  deadline,
  far_below_prediction,
  slow_hardware,
  not_verified,

  // Warnings about a script.
  script_ended,
  stalls_left_out,
  apart_in_every_step,
  forward_is_gap,
  ranks_unclear,
  several_trainings,
  unsynchronised_device,
  no_trace,

  // Advice for a script, which also has `straggler`.
  starved_loader,
  padding,
  unfused_optimizer,
  full_precision,
  recompilation,
  read_back,
  unused_memory,
  memory_leak,

  // Why a trial was not run.
  unsupported_mix,
  unsupported_config,
  context_too_long,
  global_batch,
  too_large,
  budget_spent,
  stopped_early,
  need_failed,
  cluster_limit,

  // Why an attempt is not `ok`.
  interrupted,
  time_limit,
  stall_limit,
  cannot_start,
  build_failed,
  too_few_turns,
  logged_error,
  exit_status,
  worker_error,
  unsupported_call,
  batch_of_one,
  metric_missing,
  ambiguous_log,
  not_finite,
  out_of_bounds,
  slurm_job_ended,
  never_stepped,
  observer_failed,
};

/// Something that the user is told about a trial: a warning, or the reason for its outcome.
struct Notice {
  NoticeCode code = NoticeCode::none;
  std::string cause;  ///< One line.
  std::string hint;   ///< The fix, where one is known.

  /// "cause; hint", for places that have one line for both.
  [[nodiscard]] std::string line() const { return hint.empty() ? cause : cause + "; " + hint; }

  bool operator==(const Notice& other) const { return line() == other.line(); }
};

using Notices = std::vector<Notice>;

/// "cpu-busy"; empty for `none`.
[[nodiscard]] std::string_view name_of(NoticeCode code);

/// `none` for a name that this version does not know.
[[nodiscard]] NoticeCode notice_code_named(std::string_view name);

/// The code of a text that comes without one: a library's error, or a notice in an older store.
[[nodiscard]] NoticeCode recognise(std::string_view text, NoticeCode otherwise = NoticeCode::none);

/// Whether warnings with this code count as repeats of each other even if their numbers differ.
[[nodiscard]] bool repeats_in_other_figures(NoticeCode code);

/// Whether the warning says that other processes took a share of the device, or of the time.
[[nodiscard]] bool tells_of_neighbours(const Notice& warning);

/// Appends the notice unless the list has it already.
void add_once(Notices& notices, Notice notice);

// In stores and documents a notice is text, with its code in a field beside it.

/// "cause", "hint" and "cause_code".
void write_field(Json& object, const char* key, const Notice& reason);
void read_field(const Json& object, const char* key, Notice& reason);

/// The lines under `key`, and "warning_codes".
void write_field(Json& object, const char* key, const Notices& warnings);
void read_field(const Json& object, const char* key, Notices& warnings);

}  // namespace trainmark
