#include "frontend/benchmarks_yml/setup.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "base/text.h"
#include "extract/extractor.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

constexpr auto kAptKeys = {"required_apt_packages", "required_apt_packages_path"};
constexpr auto kPipKeys = {"requirements_path", "requirements_file"};

Path existing_file(const BenchmarkEntry& entry, const char* key) {
  const Yaml name = entry.fields[key];
  std::error_code fault;
  for (const Path& folder : {entry.directory(), entry.file.parent_path()}) {
    const Path path = folder / name.text(key);
    if (std::filesystem::is_regular_file(path, fault)) return std::filesystem::absolute(path);
  }
  throw name.error(fmt::format("there is no file {}", (entry.directory() / name.text()).string()));
}

/// A YAML list of names, or a file of them with # comments.
std::vector<std::string> read_packages(const BenchmarkEntry& entry, const char* key) {
  const Yaml field = entry.fields[key];
  std::vector<std::string> packages;
  if (field.is_list()) {
    packages = field.texts(key);
  } else {
    for (const std::string& line : split(read_text_file(existing_file(entry, key)), '\n')) {
      const std::vector<std::string> names = split_list(line.substr(0, line.find('#')), ' ');
      packages.insert(packages.end(), names.begin(), names.end());
    }
  }
  for (const std::string& name : packages) {
    // apt reads a leading dash as an option, and a trailing one as an order to remove.
    if (name.empty() || std::isalnum(static_cast<unsigned char>(name[0])) == 0 ||
        name.ends_with('-')) {
      throw field.error(fmt::format("\"{}\" is not the name of an apt package", name));
    }
  }
  return packages;
}

std::vector<std::string> apt_command(const std::vector<std::string>& packages) {
  std::vector<std::string> words{"env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install",
                                 "-y"};
  if (geteuid() != 0) words.insert(words.begin(), {"sudo", "-n"});
  words.insert(words.end(), packages.begin(), packages.end());
  return words;
}

std::vector<Program> steps_of(const BenchmarkEntry& entry, const std::string& python) {
  const Properties variables = entry.workload().variables;
  std::vector<Program> steps;
  const auto add = [&](std::vector<std::string> words) {
    steps.push_back(
        {std::move(words), {variables.begin(), variables.end()}, entry.directory().string()});
  };
  for (const char* key : kAptKeys) {
    if (entry.fields[key].is_null()) continue;
    const std::vector<std::string> packages = read_packages(entry, key);
    if (!packages.empty()) add(apt_command(packages));
  }
  for (const char* key : kPipKeys) {
    if (entry.fields[key].is_null()) continue;
    add({python, "-m", "pip", "install", "-r", existing_file(entry, key).string()});
  }
  // These are lines of a shell script: a `cd` holds for those after it.
  const Yaml commands = entry.fields["pre_run_commands"];
  if (commands.is_list()) {
    add({"bash", "-ec", join(commands.texts("pre_run_commands"), "\n")});
  } else if (!commands.is_null()) {
    add({"bash", "-ec", commands.text("pre_run_commands")});
  }
  return steps;
}

bool has_setup(const BenchmarkEntry& entry) {
  const auto given = [&](const char* key) { return !entry.fields[key].is_null(); };
  return std::any_of(kAptKeys.begin(), kAptKeys.end(), given) ||
         std::any_of(kPipKeys.begin(), kPipKeys.end(), given) || given("pre_run_commands");
}

/// Each step once: apt, then pip in `python`, then the commands.
std::vector<Program> plan_setup(const std::vector<BenchmarkEntry>& entries,
                                const std::string& python) {
  std::vector<Program> steps;
  std::set<std::pair<std::string, std::vector<std::string>>> seen;
  for (const BenchmarkEntry& entry : entries) {
    for (Program& step : steps_of(entry, python)) {
      if (seen.emplace(step.directory, step.words).second) steps.push_back(std::move(step));
    }
  }
  return steps;
}

void run_setup_step(Program step) {
  step.out = step.err = STDERR_FILENO;
  Process process(step);
  std::optional<Exit> exit = process.poll();
  for (; !exit; exit = process.poll()) {
    throw_if_interrupted();
    wait_readable({}, Seconds(0.1));
  }
  if (exit->code != 0) {
    throw Error(
        fmt::format("the set-up ended with {}: {}", exit->describe(), shell_join(step.words)),
        "its output is above; no benchmark was run");
  }
}

}  // namespace

void mention_setup(const std::vector<BenchmarkEntry>& entries) {
  if (std::ranges::none_of(entries, has_setup)) return;
  say("note: requirements, apt packages and pre_run_commands are acted on only with --setup");
}

void set_up(const std::vector<BenchmarkEntry>& entries, const Suite& suite,
            const std::string& python, bool dry_run) {
  // A broken pattern should not wait for minutes of installing to show.
  for (const Workload& workload : suite.workloads) {
    if (workload.command() != nullptr) const Extractor check(workload.command()->metrics);
  }
  for (const Program& step : plan_setup(entries, python)) {
    say(fmt::format("set-up in {}: {}", step.directory, shell_join(step.words)));
    if (!dry_run) run_setup_step(step);
  }
}

}  // namespace trainmark
