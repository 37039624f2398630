#include "workload/script/observer_folder.h"

#include <fstream>

#include "base/embedded.h"
#include "base/json.h"
#include "base/text.h"
#include "os/process.h"
#include "workload/torch/unpacking.h"

namespace trainmark {
namespace {

constexpr std::string_view kObserverSource = "python/trainmark/observer/";

struct Stage {
  const char* file;
  const char* cause;
  const char* hint;
};

/// The furthest first.
constexpr Stage kStages[] = {
    {"stage-backward", "the script made backward passes, but no optimizer of torch.optim stepped",
     "for an update of its own, print a rate and use sweep --metric"},
    {"stage-torch", "the script imported PyTorch, but made no backward pass",
     "does this command train? For inference, print a rate and use sweep --metric"},
    {"stage-python", "no Python of the command imported PyTorch",
     "for JAX or another framework, use sweep with --preset or --metric"},
    {"stage-old-python", "the command's Python is older than 3.10",
     "use a newer one, or sweep with --preset or --metric"},
};

/// Each tracker's own switch. What cannot be switched off writes into `folder`.
Properties without_trackers(const Path& folder) {
  return {{"TRAINMARK_TRACKERS", "off"},
          {"WANDB_MODE", "disabled"},
          {"SWANLAB_MODE", "disabled"},
          {"NEPTUNE_MODE", "debug"},
          {"CLEARML_OFFLINE_MODE", "1"},
          {"COMET_START_ONLINE", "0"},
          {"COMET_OFFLINE_DIRECTORY", folder / "comet"},
          {"MLFLOW_TRACKING_URI", "sqlite:///" + (folder / "mlflow.db").string()}};
}

}  // namespace

ObserverFolder::ObserverFolder(const Path& attempt)
    : folder_(attempt / "observed"), observer_(attempt.parent_path() / "observer") {
  make_folder(folder_);
  for (const EmbeddedFile& file : embedded_files()) {
    if (!file.path.starts_with(kObserverSource)) continue;
    provide_file(observer_ / file.path.substr(kObserverSource.size()), file.content);
  }
}

Properties ObserverFolder::variables(const Workload& workload, const Properties& of_commit) const {
  const std::string theirs = of_commit.get(
      "PYTHONPATH", workload.variables.get("PYTHONPATH", variable("PYTHONPATH").value_or("")));
  Properties variables{
      {"TRAINMARK_OBSERVER", folder_},
      {"PYTHONPATH", (observer_ / "boot").string() + (theirs.empty() ? "" : ":" + theirs)}};
  const auto& observation = workload.command()->observation;
  if (observation && !observation->allows_trackers) variables.merge(without_trackers(folder_));
  return variables;
}

void ObserverFolder::read(const std::function<void(const std::string&, const Json&)>& take) {
  for (const std::string& name : list_folder(folder_)) {
    if (!name.ends_with(".jsonl")) continue;
    // Opening anew is what makes NFS show another node's lines.
    std::ifstream file(folder_ / name);
    std::streamoff& place = read_up_to_[name];
    file.seekg(place);
    // A line without its end is still being written.
    for (std::string line; std::getline(file, line) && !file.eof();) {
      place += std::ssize(line) + 1;
      take(name, parse_json(line, folder_ / name));
    }
  }
}

void ObserverFolder::order_halt(int64_t stop_at, std::optional<int64_t> trace_at,
                                const Path& trace_file) const {
  const Json orders{
      {"stop_at", stop_at}, {"trace_at", trace_at}, {"trace_file", trace_file.string()}};
  write_file_atomically(folder_ / "orders", dump_json(orders), false);
}

void ObserverFolder::order_record(int64_t after) const {
  const Json orders{{"stop_at", after}, {"records", true}};
  write_file_atomically(folder_ / "orders", dump_json(orders), false);
}

void ObserverFolder::order_emulation(std::optional<int64_t> steps, Seconds read_ahead,
                                     int64_t devices) const {
  const Json request{{"steps", steps}, {"read_ahead", read_ahead.count()}, {"devices", devices}};
  write_file_atomically(folder_ / "emulation", dump_json(request), false);
}

std::string ObserverFolder::last_place() const {
  std::string in_library;
  // Each line reads: File "/home/train.py", line 40 in main
  for (const std::string& line : split(try_read_file(folder_ / "stack").value_or(""), '\n')) {
    const std::vector<std::string> parts = split(line, '"');
    if (parts.size() != 3 || parts[1].starts_with('<') || parts[1].starts_with(observer_.string()))
      continue;
    const std::string place =
        fmt::format("{}:{}", Path(parts[1]).filename().string(), split(parts[2], ' ').at(2));
    if (!contains(parts[1], "-packages/") && !contains(parts[1], "/lib/python")) {
      return printable(in_library.empty() ? place : fmt::format("{} (in {})", place, in_library));
    }
    if (in_library.empty() && !contains(parts[1], "/torch/")) in_library = place;
  }
  return printable(in_library);
}

Failure ObserverFolder::why_no_step() const {
  const auto failure = [](const char* cause, const char* hint) {
    return Failure{Outcome::no_metric, {NoticeCode::never_stepped, cause, hint}};
  };
  for (const Stage& stage : kStages) {
    if (try_read_file(folder_ / stage.file)) return failure(stage.cause, stage.hint);
  }
  if (contains(observer_.string(), ":")) {
    return failure("the store's path has a colon, so it cannot stand in PYTHONPATH",
                   "use another --store");
  }
  return failure(
      "the command started no Python that loaded the observer",
      "python -I, -E and -S ignore PYTHONPATH, and so does a container or a wrapper that "
      "sets it anew; drop the flag, keep $PYTHONPATH, or run trainmark inside the container");
}

}  // namespace trainmark
