#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace trainmark {

/// A spot in a user's file. Lines and columns count from 1; 0 means unknown.
struct Place {
  std::string file;
  int line = 0;
  int column = 0;
  std::string source_line;  ///< The text of that line, for the caret.
};

/// The place of byte `offset` in the text of a file.
[[nodiscard]] Place place_at(std::string_view text, size_t offset, const std::string& file);

/// A fault that the user can act on. Ends the program with exit status 1.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& cause, std::string hint = {}, Place place = {});

  [[nodiscard]] const std::string& hint() const { return hint_; }
  [[nodiscard]] const Place& place() const { return place_; }

  /// "error: place: cause", the line with a caret, and the hint; safe for a terminal.
  [[nodiscard]] std::string render() const;

 private:
  std::string hint_;
  Place place_;
};

/// Wrong usage or bad input, found before anything ran. Ends the program with exit status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// An Error for the failed system call that set errno: "`doing`: No such file or directory".
[[nodiscard]] Error system_failure(const std::string& doing);

}  // namespace trainmark
