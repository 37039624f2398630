#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "extract/patterns/pattern.h"

namespace trainmark {

/// One object of a file of presets or signatures. Each reader throws InputError with the place.
class CatalogueEntry {
 public:
  CatalogueEntry(const Json& json, const std::string& file, std::string_view source);

  /// Refuses any other key, with a suggestion.
  void allow(const std::vector<std::string>& keys) const;

  [[nodiscard]] bool has(const char* key) const;
  /// Empty where the key is absent.
  [[nodiscard]] std::string text(const char* key) const;
  [[nodiscard]] std::vector<std::string> texts(const char* key) const;
  [[nodiscard]] double number(const char* key) const;
  [[nodiscard]] bool flag(const char* key) const;
  /// One of the choices, in any letter case; the first where the key is absent.
  [[nodiscard]] std::string choice(const char* key, const std::vector<std::string>& choices) const;
  /// The same as an enum, whose values are in the order of the choices.
  template <typename Enum>
  [[nodiscard]] Enum choice_as(const char* key, const std::vector<std::string>& choices) const {
    return static_cast<Enum>(std::ranges::find(choices, choice(key, choices)) - choices.begin());
  }
  [[nodiscard]] std::vector<CatalogueEntry> entries(const char* key) const;
  /// The key must be there. {number} in it stands for a number as logs print it.
  [[nodiscard]] Pattern pattern(const char* key) const;
  [[nodiscard]] std::optional<Pattern> optional_pattern(const char* key) const;

  [[noreturn]] void refuse(const char* key, const std::string& cause,
                           const std::string& hint = {}) const;

 private:
  [[nodiscard]] Place place_of(const char* key) const;

  const Json& json_;
  const std::string& file_;
  std::string_view source_;
};

/// Shows each entry of the user's file with this name, and then those of the one in data/. The
/// user's folder is $TRAINMARK_CONFIG, else $XDG_CONFIG_HOME/trainmark, else ~/.config/trainmark.
void read_catalogue(const std::string& name,
                    const std::function<void(const CatalogueEntry&)>& visit);

}  // namespace trainmark
