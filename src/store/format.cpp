#include "store/format.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "training/newer_axes.h"

namespace trainmark {
namespace {

/// It adds scripts, commits, the newer axes, several GPUs as targets, device files, and jobs that
/// make one of a trial's repeats.
constexpr int64_t kFormatOfAdditions = 2;

Path marker_of(const Path& root) { return root / "trainmark-format"; }

void write_format(const Path& root, size_t format) {
  write_file_atomically(marker_of(root), fmt::format("{}\n", format));
}

/// The lowest format that needs no migration.
size_t plain_format() {
  size_t format = migrations().size() + 1;
  while (format > 1 && !migrations()[format - 2]) --format;
  return format;
}

}  // namespace

const std::vector<Migration>& migrations() {
  static const std::vector<Migration> steps{Migration()};
  return steps;
}

// Another process may be making the store just now. So where `runs` is found without the marker,
// the marker is looked for a second time.
bool is_store(const Path& root) { return !is_absent(marker_of(root)); }

void upgrade_store(const Path& root, const std::vector<Migration>& steps) {
  if (!is_store(root)) {
    const std::vector<std::string> runs = list_folder(root / "runs");
    if (runs.empty() || is_absent(root / "runs" / runs.back() / "run.json") || is_store(root))
      return;
    throw InputError(
        fmt::format("{} has runs, but no {}", root.string(), marker_of({}).string()),
        fmt::format("if trainmark made it, write {} into that file", steps.size() + 1));
  }
  const size_t current = steps.size() + 1;
  const auto found = parse_integer(read_text_file(marker_of(root)));
  if (!found || *found < 1) {
    throw InputError(marker_of(root).string() + " is damaged: it should hold a format number",
                     fmt::format("if this version made the store, write {} into it", current));
  }
  if (static_cast<size_t>(*found) > current) {
    throw InputError(fmt::format("the store {} has format {}, and this trainmark reads up to {}",
                                 root.string(), *found, current),
                     "upgrade trainmark, or use another --store");
  }
  for (size_t format = *found; format < current; ++format) {
    if (!steps[format - 1]) continue;
    steps[format - 1](root);
    write_format(root, format + 1);
  }
}

void admit(const Path& root, const Suite& suite) {
  const bool has_many_jobs = suite.settings.jobs > 1 || suite.settings.launcher.is_remote();
  const auto is_addition = [&](const Trial& trial) {
    return trial.is_script() || needs_newer_axes(trial) || suite.traits().measures_commits ||
           (trial.is_model() && trial.parameters.has("gpu")) ||
           (has_many_jobs && suite.repeats_of(trial) > 1);
  };
  const bool has_new_target = suite.traits().calibrates || !suite.settings.device_files.empty();
  if (!has_new_target && std::ranges::none_of(suite.trials, is_addition)) return;
  const auto format = parse_integer(read_text_file(marker_of(root)));
  if (format < kFormatOfAdditions) write_format(root, kFormatOfAdditions);
}

void make_store(const Path& root) {
  if (!is_store(root)) {
    // Else someone's own runs/7 could later be taken for ours, and removed.
    if (!list_folder(root / "runs").empty() && !is_store(root)) {
      throw InputError(root.string() + " has a runs folder but is not a trainmark store",
                       "name a new or empty folder with --store");
    }
    const bool is_new = list_folder(root).empty();
    make_folder(root);
    if (is_new) write_file(root / ".gitignore", "*\n");
    write_format(root, plain_format());
  }
  make_folder(root / "runs");
}

}  // namespace trainmark
