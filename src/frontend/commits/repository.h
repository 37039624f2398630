#pragma once

#include <string>
#include <vector>

namespace trainmark {

/// The git repository that the current folder is in. It is only read, and its index is not even
/// refreshed. All of this throws InputError.
class Repository {
 public:
  /// Refuses a folder outside any repository, and a clone that lacks commits or files.
  Repository();

  [[nodiscard]] const std::string& git_folder() const { return git_folder_; }
  /// The top of the user's checkout, and the way from there to the current folder.
  [[nodiscard]] const std::string& top() const { return top_; }
  [[nodiscard]] const std::string& prefix() const { return prefix_; }

  /// The id of the commit that the value of `flag` names.
  [[nodiscard]] std::string resolve(const std::string& flag, const std::string& ref) const;

  struct Commit {
    std::string id;
    std::string subject;
  };
  /// From `good` to `bad`, each the parent of the next; at a merge, its first parent if that
  /// descends from `good`. Empty if `good` is no ancestor of `bad`.
  [[nodiscard]] std::vector<Commit> history(const std::string& good, const std::string& bad) const;

  /// `path` is from the top.
  [[nodiscard]] bool holds(const std::string& commit, const std::string& path) const;
  /// Whether the user's checkout is at this commit, with changes to its files.
  [[nodiscard]] bool has_changes_to(const std::string& commit) const;

 private:
  std::string git_folder_;
  std::string top_;
  std::string prefix_;
};

}  // namespace trainmark
