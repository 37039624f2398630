#include "workload/script/emulated_runner.h"

#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "os/process_tree.h"
#include "predict/reserve.h"
#include "workload/command/command_start.h"
#include "workload/script/guard_folder.h"
#include "workload/script/observer_folder.h"
#include "workload/script/script_verdict.h"
#include "workload/torch/emulated_gpu.h"

namespace trainmark {
namespace {

constexpr Seconds kVerdictPeriod{0.05};
constexpr Seconds kLongSilence{120};
constexpr int64_t kGpusOfNode = 8;
/// A script that fails after so many steps and a skipped save has most likely missed its file.
constexpr int64_t kStepsThatTell = 3;

/// One attempt, from the variables that it starts with to its forecast.
class ScriptEmulation {
 public:
  ScriptEmulation(const AttemptContext& context, Attempt& attempt)
      : context_(context),
        attempt_(attempt),
        folder_(attempt.folder),
        card_(card_to_emulate(settings_for(context.suite, attempt.trial))),
        devices_(count_of(attempt.trial.parameters, "devices")),
        earlier_warnings_(std::exchange(attempt.warnings, {})) {
    const Forecast earlier = std::exchange(attempt.forecast, std::nullopt).value_or(Forecast());
    const Seconds wanted =
        context.workload().command()->observation.value_or(Observation()).read_ahead;
    // Data in which all batches had one shape need not be read again for each size.
    knows_data_ = std::ranges::any_of(
        earlier.verdicts, [](const BatchVerdict& each) { return each.fits && each.is_uniform; });
    folder_.order_emulation(context.suite.settings.steps, knows_data_ ? Seconds() : wanted,
                            devices_);
  }

  [[nodiscard]] Properties variables() const {
    const Forecast room = room_for(devices_);
    DeviceModel card = card_;
    card.memory = room.capacity;
    Properties all =
        emulated_gpu_variables(card, std::min(devices_, kGpusOfNode),
                               {.has_overhead = room.outside.count > 0, .is_guarded = true});
    all.merge(folder_.variables(context_.workload()));
    all.merge(guard_.variables({folder_.path(), emulator_folder()}));
    if (const auto allocator = attempt_.trial.parameters.find("allocator")) {
      const std::string theirs = variable("PYTORCH_CUDA_ALLOC_CONF").value_or("");
      all.set("PYTORCH_CUDA_ALLOC_CONF",
              fmt::format("{}{}expandable_segments:{}", theirs, theirs.empty() ? "" : ",",
                          allocator == "expandable" ? "True" : "False"));
    }
    return all;
  }

  /// Takes in what is new. True once the script need not go on.
  bool follow() {
    folder_.read([&](const std::string& /*process*/, const Json& event) {
      context_.watch.note_progress();
      since_step_ = Stopwatch();
      const auto kind = field_or<std::string>(event, "event");
      if (kind == "recorded") record_ = read_script_step(event);
      if (is_recording()) {
        has_halted_ = has_halted_ || kind == "halted" || kind == "failed";
        return;
      }
      if (kind == "failed") fault_ = printable(field_or<std::string>(event, "cause"));
      if (kind == "stepped") context_.progress.status(fmt::format("emulated step {}", ++steps_));
      // A process that only prepares data reports too, when it ends.
      if (kind == "verdict" &&
          (!verdict_ || (verdict_->has_ended && verdict_->memory.steps == 0))) {
        verdict_ = event.get<ScriptVerdict>();
      }
    });
    if (is_recording()) return has_halted_ || since_step_.elapsed() > kLongSilence;
    if (since_step_.elapsed() > kLongSilence) {
      since_step_ = Stopwatch();
      context_.progress.notice(
          fmt::format("no step for {}; with --timeout, fit says where the script is",
                      format_duration(kLongSilence)));
    }
    return !fault_.empty() || (verdict_ && !verdict_->has_ended);
  }

  /// For an attempt that has the outcome of its process.
  void conclude() {
    follow();
    if (attempt_.outcome == Outcome::cancelled) return;
    if (is_recording()) attempt_.outcome = Outcome::ok;
    const ScriptVerdict verdict =
        verdict_.value_or(ScriptVerdict{.memory = BatchVerdict{.fits = true}});
    const std::string place = folder_.last_place();
    if (const auto failure = failure_of(verdict, place)) return attempt_.fail(*failure);

    Forecast forecast = room_for(verdict.ranks);
    forecast.parameter_count = verdict.parameters;
    forecast.trainable_parameter_count = verdict.trainable;
    BatchVerdict& memory = forecast.verdicts.emplace_back(verdict.memory);
    memory.batch = count_of(attempt_.trial.parameters, "batch");
    attempt_.warnings = memory.fits ? warnings_of(verdict, place) : what_was_invented(verdict);
    if (!memory.fits) memory.where = where_it_ran_out(verdict, place);
    context_.progress.notice(fmt::format("{}: {}", attempt_.trial.name,
                                         memory.fits ? "fits" : "runs out " + memory.where));
    attempt_.forecast = std::move(forecast);
    attempt_.record = std::move(record_);
    if (attempt_.record) attempt_.record->gpu = card_.name;
    attempt_.hardware = card_.name;
    attempt_.outcome = Outcome::ok;
    attempt_.reason = {};
  }

 private:
  [[nodiscard]] bool is_recording() const { return verdict_ && verdict_->records; }

  [[nodiscard]] Forecast room_for(int64_t ranks) const {
    Forecast forecast{.is_emulated = true};
    allow_for_gpu(forecast, card_.memory, static_cast<uint64_t>(ranks), context_.suite.settings);
    return forecast;
  }

  [[nodiscard]] std::optional<Failure> failure_of(const ScriptVerdict& verdict,
                                                  const std::string& place) const {
    const std::string at = place.empty() ? "" : place + ": ";
    if (!fault_.empty()) {
      return Failure{Outcome::no_metric,
                     {NoticeCode::observer_failed, "the observer failed: " + fault_}};
    }
    if (!verdict.obstacle.empty()) {
      return Failure{Outcome::unsupported,
                     {NoticeCode::unsupported_mix, printable(verdict.obstacle)}};
    }
    if (!verdict.unsupported.empty()) {
      return Failure{
          Outcome::unsupported,
          {NoticeCode::unsupported_call,
           fmt::format("{}the emulated GPU does not support {}", at, verdict.unsupported),
           "`trainmark profile` measures the script's memory on a real GPU"}};
    }
    if (!verdict.memory.fits) return std::nullopt;
    if (attempt_.outcome == Outcome::ok) {
      return verdict.memory.steps > 0 ? std::nullopt : std::optional(folder_.why_no_step());
    }
    if (verdict.skipped_saving && verdict.memory.steps >= kStepsThatTell) return std::nullopt;
    // The host's own lack of memory is no verdict on the GPU.
    Failure failure{is_out_of_memory(attempt_.outcome) ? Outcome::failed : attempt_.outcome,
                    attempt_.reason};
    failure.reason.cause.insert(0, at);
    if (guard_.is_sealed()) {
      failure.reason.hint =
          "on the emulator the GPU's values are invented, mostly as 0, and nothing is written or "
          "downloaded once the model has run";
    }
    return failure;
  }

  [[nodiscard]] Notices warnings_of(const ScriptVerdict& verdict, const std::string& place) const {
    Notices warnings = what_was_not_seen(verdict);
    if (knows_data_ && verdict.memory.is_uniform) {
      const auto is_of_data = [](const Notice& each) {
        return each.code == NoticeCode::data_not_seen;
      };
      std::erase_if(warnings, is_of_data);
      std::ranges::copy_if(earlier_warnings_, std::back_inserter(warnings), is_of_data);
    }
    if (attempt_.outcome != Outcome::ok) {
      warnings.push_back(
          {NoticeCode::run_not_seen,
           fmt::format(
               "after a save that was skipped the script stopped{}, so the rest was not seen: {}",
               place.empty() ? "" : " at " + place, attempt_.reason.cause)});
    }
    return warnings;
  }

  const AttemptContext& context_;
  Attempt& attempt_;
  ObserverFolder folder_;
  GuardFolder guard_;
  DeviceModel card_;
  int64_t devices_;
  Notices earlier_warnings_;
  bool knows_data_ = false;
  int64_t steps_ = 0;
  Stopwatch since_step_;
  std::string fault_;
  std::optional<ScriptVerdict> verdict_;
  std::optional<StepRecord> record_;
  bool has_halted_ = false;
};

}  // namespace

std::optional<Telemetry> EmulatedScriptRunner::run(const AttemptContext& context,
                                                   Attempt& attempt) {
  ScriptEmulation emulation(context, attempt);
  if (const auto process = start_command(context, attempt, emulation.variables())) {
    context.progress.status("starting");
    bool is_known = false;
    while (!process->poll() && !is_known && context.watch.wait({}, kVerdictPeriod)) {
      is_known = emulation.follow();
    }
    const std::optional<Exit> exit = process->poll();
    // A script that is out of time gets SIGTERM, at which the observer notes where it is.
    if (is_known) kill_descendants(context.spared);
    context.watch.end_processes(context.spared);
    context.watch.finish({exit.value_or(Exit())}, attempt);
    emulation.conclude();
  }
  static_cast<void>(context.sampler.finish());
  return std::nullopt;
}

}  // namespace trainmark
