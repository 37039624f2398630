// A script is ended in two moves. Its ranks halt between two steps, so that no checkpoint is half
// written. Then all its processes are killed at once, so that none of their code runs on.
#include "workload/script/script_runner.h"

#include <set>

#include "base/json.h"
#include "base/text.h"
#include "os/process_tree.h"
#include "workload/checkouts.h"
#include "workload/command/command_start.h"
#include "workload/script/observer_folder.h"
#include "workload/script/script_session.h"

namespace trainmark {
namespace {

constexpr Seconds kReadingPeriod{0.05};
constexpr int64_t kTracedSteps = 3;
/// How long the other ranks get once one has halted. A rank that got its orders late waits for the
/// halted one for ever. A rank that writes a trace needs longer, but does end.
constexpr Seconds kPatienceWithHalt{20};
constexpr Seconds kPatienceWithTrace{300};
constexpr Seconds kLongStartup{120};

/// The user's name, or with several trials that name with the trial's number and batch.
Path trace_destination(const Suite& suite, const Trial& trial, Path file) {
  if (suite.trials.size() == 1 && !suite.is_searched(trial)) return file;
  std::string name = file.filename();
  const std::string batch =
      suite.is_searched(trial) ? "-batch" + trial.parameters.get("batch") : "";
  name.insert(std::min(name.find('.', 1), name.size()),
              fmt::format("-{}{}", trial.origin + 1, batch));
  return file.replace_filename(name);
}

/// One attempt of a script, from its first event to its halt.
class ObservedScript {
 public:
  ObservedScript(const AttemptContext& context, Attempt& attempt)
      : context_(context),
        attempt_(attempt),
        folder_(attempt.folder),
        trace_(context.workload().command()->observation.value_or(Observation()).trace),
        session_(std::make_unique<ScriptSession>(context, attempt)) {}

  [[nodiscard]] Properties variables() const {
    const Workload& workload = context_.workload();
    return folder_.variables(
        workload, variables_of_commit(*workload.command(), context_.job, attempt_.trial));
  }

  /// Takes in what is new. True once the script has halted.
  bool follow() {
    if (since_reading_.elapsed() < kReadingPeriod) return false;
    since_reading_ = Stopwatch();
    read();
    if (!has_ordered_ && !failure_ && session_->has_enough()) order_halt();
    if (!has_stepped() && context_.watch.elapsed() > kLongStartup &&
        !std::exchange(has_noted_slow_start_, true)) {
      context_.progress.notice(fmt::format("no step after {}: so far {}",
                                           format_duration(kLongStartup),
                                           folder_.why_no_step().reason.cause));
    }
    if (halted_.empty()) return false;
    return std::ssize(halted_) == session_->record().ranks_seen() ||
           since_halt_.elapsed() > (trace_.empty() ? kPatienceWithHalt : kPatienceWithTrace);
  }

  /// For an attempt that has the outcome of its process.
  void conclude(const Telemetry& telemetry) {
    read();
    const bool is_ok = attempt_.outcome == Outcome::ok;
    if (is_ok && failure_ && !has_ordered_) return attempt_.fail(*failure_);
    if (is_ok && !has_stepped()) return attempt_.fail(folder_.why_no_step());
    session_->conclude(telemetry);
    if (attempt_.outcome != Outcome::ok) return;
    if (recorded_) session_->compare_with_prediction(*recorded_);
    if (!earlier_.empty()) {
      attempt_.warnings.push_back({NoticeCode::several_trainings,
                                   "several processes trained apart from each other, and the "
                                   "figures are of the last to begin"});
    }
    if (!trace_.empty()) deliver_trace();
  }

 private:
  [[nodiscard]] bool has_stepped() const { return session_->record().ranks_seen() > 0; }
  [[nodiscard]] Path own_trace() const {
    return Path(attempt_.folder) / (trace_.ends_with(".gz") ? "trace.json.gz" : "trace.json");
  }

  void read() {
    if (is_unreadable_) return;
    try {
      folder_.read([&](const std::string& process, const Json& event) { take(process, event); });
    } catch (const std::exception& fault) {
      is_unreadable_ = true;
      fail(fault.what());
    }
  }

  void take(const std::string& process, const Json& event) {
    context_.watch.note_progress();
    const auto kind = field_or<std::string>(event, "event");
    if (kind == "failed") fail(field_or<std::string>(event, "cause"));
    if (kind == "traced") is_traced_ = true;
    if (kind == "recorded") recorded_ = read_script_step(event);
    if (kind == "step") session_->record().add(process, event.get<RankStep>());
    if (kind == "halted" && session_->record().has(process)) {
      if (halted_.empty()) since_halt_ = Stopwatch();
      halted_.insert(process);
    }
    if (kind == "facts" && !earlier_.contains(process))
      add_process(process, event.get<ScriptFacts>());
  }

  void add_process(const std::string& process, const ScriptFacts& facts) {
    if (!session_->record().add(process, facts) && !has_ordered_) {
      earlier_.merge(current_);
      session_ = std::make_unique<ScriptSession>(context_, attempt_);
      session_->record().add(process, facts);
    }
    current_.insert(process);
  }

  void fail(const std::string& cause) {
    if (failure_) return;
    failure_ = {Outcome::no_metric,
                {NoticeCode::observer_failed,
                 "the observer failed, and the script went on: " + printable(cause),
                 "sweep with --preset or --metric measures it from its log"}};
    context_.progress.notice(failure_->reason.cause);
  }

  void order_halt() {
    has_ordered_ = true;
    const int64_t step = session_->first_safe_halt();
    if (trace_.empty() && session_->is_worth_recording()) return folder_.order_record(step);
    if (trace_.empty()) return folder_.order_halt(step, std::nullopt, {});
    folder_.order_halt(step + kTracedSteps, step, own_trace());
  }

  void deliver_trace() {
    const auto warn = [&](const std::string& cause) {
      attempt_.warnings.push_back({NoticeCode::no_trace, "there is no trace: " + cause});
    };
    if (!is_traced_) return warn("the script ended before it, or runs a profiler of its own");
    const Path destination = trace_destination(context_.suite, attempt_.trial, trace_);
    std::error_code fault;
    std::filesystem::copy_file(own_trace(), destination,
                               std::filesystem::copy_options::overwrite_existing, fault);
    if (fault)
      return warn(fmt::format("cannot write {}: {}", destination.string(), fault.message()));
    attempt_.settings.set("trace", destination);
    std::filesystem::remove(own_trace(), fault);
  }

  const AttemptContext& context_;
  Attempt& attempt_;
  ObserverFolder folder_;
  std::string trace_;
  std::unique_ptr<ScriptSession> session_;
  std::set<std::string> current_;  ///< The processes of the training that is being measured.
  std::set<std::string> earlier_;  ///< And those of trainings before it.
  std::set<std::string> halted_;
  std::optional<Failure> failure_;
  std::optional<StepRecord> recorded_;
  Stopwatch since_reading_;
  Stopwatch since_halt_;
  bool has_ordered_ = false;
  bool has_noted_slow_start_ = false;
  bool is_traced_ = false;
  bool is_unreadable_ = false;
};

}  // namespace

std::optional<Telemetry> ScriptRunner::run(const AttemptContext& context, Attempt& attempt) {
  Watch& watch = context.watch;
  const auto telemetry = [&] {
    return context.placement.telemetry(attempt, context.sampler.finish());
  };
  ObservedScript script(context, attempt);
  const std::unique_ptr<Process> process = start_command(context, attempt, script.variables());
  if (!process) return telemetry();
  context.progress.status("starting");
  while (!process->poll() && !script.follow() && watch.wait({}, kReadingPeriod)) {
  }
  const std::optional<Exit> exit = process->poll();
  if (!exit) {
    watch.stop_judging_output();
    context.placement.kill_elsewhere(attempt);
  }
  kill_descendants(context.spared);
  watch.end_processes(context.spared);
  watch.finish({exit.value_or(Exit())}, attempt);
  if (!exit) attempt.exit_code.reset();
  Telemetry seen = telemetry();
  script.conclude(seen);
  return seen;
}

}  // namespace trainmark
