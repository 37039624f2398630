#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/units.h"

namespace trainmark {

/// A value of a YAML 1.1 file, with merges applied, that knows where it was written. It never
/// changes, and a copy is cheap. Whatever asks for the wrong kind throws InputError at its place,
/// naming `what`.
class Yaml {
 public:
  enum class Kind { scalar, list, mapping };
  using Entry = std::pair<Yaml, Yaml>;

  struct Source {
    std::string file;
    std::vector<std::string> lines;
  };

  struct Node {
    Kind kind = Kind::scalar;
    bool plain = true;  ///< Not quoted, so that `true`, `null` and `1` are not text.
    std::string text;
    std::vector<Yaml> items;
    std::vector<Entry> entries;
    std::shared_ptr<const Source> source;
    int line = 0;
    int column = 0;
    int last_line = 0;
  };

  /// Null.
  Yaml() : Yaml(Node{}) {}
  explicit Yaml(Node node) : node_(std::make_shared<const Node>(std::move(node))) {}

  [[nodiscard]] bool is_scalar() const { return node_->kind == Kind::scalar; }
  [[nodiscard]] bool is_list() const { return node_->kind == Kind::list; }
  [[nodiscard]] bool is_mapping() const { return node_->kind == Kind::mapping; }
  [[nodiscard]] bool is_plain() const { return node_->plain; }
  [[nodiscard]] bool is_null() const;

  /// A scalar as written; empty for a list or a mapping. Keys are always scalars.
  [[nodiscard]] const std::string& text() const { return node_->text; }
  [[nodiscard]] std::string text(std::string_view what) const;
  /// A scalar as Python prints what PyYAML makes of it: "True", "None", "0.0001".
  [[nodiscard]] std::string python_text(std::string_view what) const;
  [[nodiscard]] std::optional<bool> as_boolean() const;
  [[nodiscard]] bool boolean(std::string_view what) const;
  [[nodiscard]] int64_t count(std::string_view what, int64_t least = 1) const;
  [[nodiscard]] double number(std::string_view what) const;
  /// The choice that it names, in any letter case.
  [[nodiscard]] std::string choice(std::string_view what,
                                   const std::vector<std::string>& choices) const;
  /// A list's scalars, or the trimmed parts of a comma list.
  [[nodiscard]] std::vector<std::string> texts(std::string_view what) const;

  /// Null counts as empty in both.
  [[nodiscard]] const std::vector<Yaml>& items(std::string_view what) const;
  [[nodiscard]] const std::vector<Entry>& entries(std::string_view what) const;
  /// The value under a key of a mapping; null where there is none.
  [[nodiscard]] Yaml operator[](std::string_view key) const;
  /// Refuses a key that is not `known`, with a suggestion.
  void check_keys(std::string_view what, const std::vector<std::string>& known) const;

  /// Another scalar at the same place.
  [[nodiscard]] Yaml with_text(std::string text, bool plain) const;

  /// Where it starts, or where `part` stands within it.
  [[nodiscard]] Place place(std::string_view part = {}) const;
  [[nodiscard]] InputError error(const std::string& cause, std::string hint = {}) const;

  /// What `read` returns. An InputError of its that has no place gets this one.
  template <typename Read>
  auto here(const Read& read) const {
    try {
      return read();
    } catch (const InputError& fault) {
      if (!fault.place().file.empty()) throw;
      throw error(fault.what(), fault.hint());
    }
  }

 private:
  [[nodiscard]] InputError not_a(std::string_view what, std::string_view kind) const;

  std::shared_ptr<const Node> node_;
};

constexpr Bytes kLargestYamlFile = mebibytes(8);
constexpr int kDeepestYaml = 64;
/// With every alias written out. A long text counts once more for each 64 bytes.
constexpr size_t kMostYamlValues = 2'000'000;

/// Throws InputError, with the place in `file`, for broken syntax, a duplicate key, a tag that asks
/// for code, a second document, or a text beyond the limits above.
[[nodiscard]] Yaml parse_yaml(std::string_view text, const std::string& file);

}  // namespace trainmark
