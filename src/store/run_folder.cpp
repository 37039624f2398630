#include "store/run_folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"
#include "core/relocation.h"
#include "os/lock.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

constexpr const char* kPlan = "run.json";
constexpr const char* kResult = "attempt.json";
constexpr const char* kSetAside = "retried.json";
constexpr const char* kDiscarded = "discarded";
constexpr const char* kMoved = "moved.txt";
constexpr const char* kLock = "lock";
constexpr const char* kFindings = "findings.json";
constexpr const char* kEnvironment = "environment.json";

/// Nothing if the file is absent. A power cut can leave one damaged: that is said, and what it
/// held counts as not done yet.
template <typename T>
std::optional<T> read_stored(const Path& file) {
  const auto text = read_if_present(file);
  if (!text) return std::nullopt;
  try {
    return parse_json(*text, file).get<T>();
  } catch (const std::exception& fault) {
    warn(fmt::format("{} is damaged and left out: {}", file.string(), fault.what()));
    return std::nullopt;
  }
}

}  // namespace

TRAINMARK_JSON_FIELDS(RunPlan, FIELD(info) FIELD(suite) FIELD(jobs) FIELD(store))

std::vector<std::string> JobFolder::attempt_names() const {
  std::vector<std::string> names = list_if_present(path_);
  std::erase_if(names, [](const std::string& name) { return !parse_integer(name); });
  return names;
}

std::optional<Attempt> JobFolder::read_attempt(const std::string& name) const {
  auto attempt = read_stored<Attempt>(path_ / name / kResult);
  if (attempt) attempt->folder = path_ / name;
  return attempt;
}

std::vector<Attempt> JobFolder::finished_attempts() const {
  std::vector<Attempt> attempts;
  for (const std::string& name : attempt_names()) {
    if (auto attempt = read_attempt(name)) attempts.push_back(std::move(*attempt));
  }
  return attempts;
}

Path JobFolder::begin_attempt() {
  if (last_number_ == 0) {
    make_folder(path_);
    const std::vector<std::string> names = attempt_names();
    if (!names.empty()) last_number_ = parse_integer(names.back()).value_or(0);
  }
  while (true) {
    Path folder = path_ / fmt::format("{:07}", ++last_number_);
    if (mkdir(folder.c_str(), 0777) == 0) return folder;
    if (errno != EEXIST) throw system_failure("cannot make the folder " + folder.string());
  }
}

void JobFolder::record(const Attempt& attempt) {
  // Waiting for the disk would cost a very short attempt more than running it again does.
  const bool durable = attempt.seconds > Seconds(1);
  write_file_atomically(Path(attempt.folder) / kResult, dump_json(attempt) + "\n", durable);
  if (durable) flush_folder(Path(attempt.folder).parent_path());
}

void JobFolder::set_aside(const Attempt& attempt) {
  const Path folder = attempt.folder;
  std::filesystem::rename(folder / kResult, folder / kSetAside);
}

bool JobFolder::set_damage_aside() const {
  bool lacks_any = false;
  int64_t number = 0;
  for (const std::string& name : attempt_names()) {
    lacks_any = parse_integer(name) != ++number || lacks_any;
    if (read_attempt(name) || was_set_aside(name)) continue;
    lacks_any = true;
    if (is_absent(path_ / name / kResult)) continue;
    reopen();  // First, so that a kill between the two leaves the job open.
    set_aside({.folder = path_ / name});
  }
  return lacks_any;
}

bool JobFolder::was_set_aside(const std::string& name) const {
  return try_read_file(path_ / name / kSetAside).has_value();
}

Path JobFolder::lock_file() const { return path_ / kLock; }

void JobFolder::conclude(const std::vector<Finding>& findings) const {
  make_folder(path_);
  write_file_atomically(path_ / kFindings, dump_json(findings) + "\n", false);
}

void JobFolder::reopen() const { std::filesystem::remove(path_ / kFindings); }

std::optional<std::vector<Finding>> JobFolder::findings() const {
  return read_stored<std::vector<Finding>>(path_ / kFindings);
}

void JobFolder::record_environment(const Properties& environment) const {
  make_folder(path_);
  write_file_atomically(path_ / kEnvironment, dump_json(environment, 1) + "\n");
}

Properties JobFolder::environment() const {
  return read_stored<Properties>(path_ / kEnvironment).value_or(Properties());
}

JobFolder RunFolder::job(size_t id) const { return JobFolder(path_ / "jobs" / std::to_string(id)); }

bool RunFolder::has_plan() const {
  return !is_absent(path_ / kPlan) || (!is_absent(path_ / "jobs") && is_absent(path_ / kDiscarded));
}

void RunFolder::discard() const {
  if (is_absent(path_ / kPlan)) return write_file(path_ / kDiscarded, "");
  if (rename((path_ / kPlan).c_str(), (path_ / kDiscarded).c_str()) != 0) {
    throw system_failure("cannot remove " + path_.string());
  }
}

bool RunFolder::is_discarded() const {
  return !has_plan() && access((path_ / kDiscarded).c_str(), F_OK) == 0;
}

void RunFolder::clear() const {
  for (const std::string& name : list_if_present(path_)) {
    if (name != kDiscarded) remove_tree(path_ / name);
  }
}

void RunFolder::record_move(const std::optional<Path>& directory) const {
  if (directory) return write_file_atomically(path_ / kMoved, directory->string());
  remove_tree(path_ / kMoved);
}

void RunFolder::write_plan(const RunPlan& plan) const {
  write_file_atomically(path_ / kPlan, dump_json(plan) + "\n");
  flush_folder(path_.parent_path());
  remove_tree(path_ / kDiscarded);
}

RunPlan RunFolder::read_plan() const {
  const Path file = path_ / kPlan;
  const auto text = try_read_file(file);
  if (!text) throw system_failure("cannot read " + file.string());
  try {
    auto plan = parse_json(*text, file).get<RunPlan>();
    plan.info.id = id();  // The folder may have been copied in from another store.
    if (const auto moved = read_if_present(path_ / kMoved)) {
      relocate(plan.suite, std::exchange(plan.info.directory, *moved), *moved);
    }
    return plan;
  } catch (const std::exception& fault) {
    throw Error(fmt::format("{} is damaged: {}", file.string(), fault.what()),
                fmt::format("the logs are still in {}; `trainmark remove {}` deletes the run",
                            path_.string(), id()));
  }
}

Run RunFolder::read() const {
  RunPlan plan = read_plan();
  Run run{std::move(plan.info), std::move(plan.suite)};
  bool node_seen = false;
  for (const Job& planned : plan.jobs) {
    const JobFolder folder = job(planned.id);
    for (Attempt& attempt : folder.finished_attempts()) run.attempts.push_back(std::move(attempt));
    for (Finding& finding : folder.findings().value_or(std::vector<Finding>())) {
      run.findings.push_back(std::move(finding));
    }
    // The run's environment is that of the first node that ran a job, and not the login node's.
    if (const Properties node = node_seen ? Properties() : folder.environment(); !node.empty()) {
      run.info.environment.merge(node);
      node_seen = true;
    }
  }
  return run;
}

Path RunFolder::lock_file() const { return path_ / kLock; }

Descriptor RunFolder::own() const {
  auto lock = try_lock(lock_file());
  // A child of an owner that was just killed shares its lock until it starts its own program.
  for (int tries = 0; !lock && tries < 20; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    lock = try_lock(lock_file());
  }
  if (!lock) {
    throw InputError(fmt::format("run {} is in the hands of another trainmark", id()),
                     "wait for it to end, or stop it first");
  }
  futimens(lock->get(), nullptr);
  return std::move(*lock);
}

std::string RunFolder::stamp() const {
  std::string stamp;
  for (const char* name : {kPlan, kLock}) {
    struct stat status {};
    stat((path_ / name).c_str(), &status);
    stamp += fmt::format("{}.{} ", status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
  return stamp;
}

}  // namespace trainmark
