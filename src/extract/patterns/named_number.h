#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace trainmark {

/// A pattern of the most common form: a name, a number in brackets, and perhaps a unit, as in
/// `speed: *([\d.]+) tok/s`. Where a line has just that, comparing is several times faster than a
/// search. Any other line is left to the pattern itself.
class NamedNumber {
 public:
  /// Nothing for a pattern of another form.
  [[nodiscard]] static std::optional<NamedNumber> from(std::string_view pattern);

  /// Every match begins with it.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Reads the number that the pattern would capture at the start of `text`. False if that is no
  /// plain number with a space or the end behind it, whether or not the pattern matches.
  [[nodiscard]] bool read(std::string_view text, double& value) const;

 private:
  std::string name_;
  size_t least_spaces_ = 0;
  size_t most_spaces_ = 0;
  bool needs_point_ = false;
  std::string unit_;
};

}  // namespace trainmark
