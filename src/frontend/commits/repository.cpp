#include "frontend/commits/repository.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "os/files.h"
#include "os/process.h"

namespace trainmark {
namespace {

Output run_git(std::vector<std::string> words) {
  words.insert(words.begin(), {"git", "--no-optional-locks"});
  return capture({.words = std::move(words)}, Seconds(120));
}

/// What git printed, without its last line end; nothing if it failed.
std::optional<std::string> ask_git(std::vector<std::string> words) {
  Output output = run_git(std::move(words));
  if (output.out.ends_with('\n')) output.out.pop_back();
  return output.succeeded() ? std::optional(std::move(output.out)) : std::nullopt;
}

}  // namespace

Repository::Repository() {
  if (!find_program("git")) throw InputError("there is no git on PATH", "install git");
  const Output top = run_git({"rev-parse", "--show-toplevel"});
  if (!top.succeeded()) {
    throw InputError(
        fmt::format("{} is not in a git repository's checkout ({})",
                    std::filesystem::current_path().string(), split(top.err, '\n').front()),
        "run this in the repository whose commits are to be measured");
  }
  top_ = top.out.substr(0, top.out.size() - 1);
  prefix_ = ask_git({"rev-parse", "--show-prefix"}).value_or("");
  git_folder_ =
      std::filesystem::canonical(ask_git({"rev-parse", "--git-common-dir"}).value_or("."));
  if (ask_git({"rev-parse", "--is-shallow-repository"}) == "true") {
    throw InputError(top_ + " is a shallow clone, which lacks part of its history",
                     "run `git fetch --unshallow`; with actions/checkout, set fetch-depth: 0");
  }
  if (ask_git({"config", "--get-regexp", R"(^remote\..*\.promisor$)", "true"})) {
    throw InputError(top_ + " is a partial clone, which may lack the files of other commits",
                     "clone it without --filter");
  }
}

std::string Repository::resolve(const std::string& flag, const std::string& ref) const {
  const auto verified = [](const std::string& name) {
    return name.starts_with('-') || name.starts_with('^')
               ? std::nullopt
               : ask_git({"rev-parse", "--verify", "--quiet", name + "^{commit}"});
  };
  if (const auto id = verified(ref)) return *id;
  const auto names = split_list(
      ask_git({"for-each-ref", "--count=1000", "--format=%(refname:short)"}).value_or(""), '\n');
  const auto near = verified("origin/" + ref) ? "origin/" + ref : closest(ref, names);
  throw InputError(fmt::format("{}: \"{}\" names no commit of {}", flag, ref, top_),
                   near ? fmt::format("did you mean \"{}\"?", *near)
                        : "give a branch, a tag or a commit's id; `git fetch` gets new ones");
}

std::vector<Repository::Commit> Repository::history(const std::string& good,
                                                    const std::string& bad) const {
  struct Entry {
    std::vector<std::string> parents;
    std::string subject;
  };
  std::map<std::string, Entry> between;
  const auto list = [&](const std::string& option, const std::string& range) {
    const auto lines = ask_git({"rev-list", option, "--format=%H %P%x09%s", range, "--"});
    for (const std::string& line : split(lines.value_or(""), '\n')) {
      const size_t tab = line.find('\t');
      if (tab == std::string::npos) continue;
      const std::vector<std::string> ids = split_list(line.substr(0, tab), ' ');
      between[ids.front()] = {{ids.begin() + 1, ids.end()}, line.substr(tab + 1)};
    }
  };
  list("--ancestry-path", good + ".." + bad);
  if (!between.contains(bad)) return {};
  list("--max-count=1", good);

  std::vector<Commit> commits{{bad, between[bad].subject}};
  while (commits.back().id != good) {
    const std::vector<std::string>& parents = between[commits.back().id].parents;
    const auto parent =
        std::ranges::find_if(parents, [&](const std::string& id) { return between.contains(id); });
    if (parent == parents.end()) return {};
    commits.push_back({*parent, between[*parent].subject});
  }
  std::ranges::reverse(commits);
  return commits;
}

bool Repository::holds(const std::string& commit, const std::string& path) const {
  return ask_git({"rev-parse", "--verify", "--quiet", commit + ":" + path}).has_value();
}

bool Repository::has_changes_to(const std::string& commit) const {
  return ask_git({"rev-parse", "HEAD"}) == commit &&
         !ask_git({"status", "--porcelain", "--untracked-files=no"}).value_or("").empty();
}

}  // namespace trainmark
