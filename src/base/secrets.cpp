#include "base/secrets.h"

#include <unistd.h>

#include <cctype>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr size_t kMostKnown = 256;
/// A shorter one would be found inside innocent words and numbers.
constexpr size_t kShortestKnown = 6;

std::vector<std::string_view> secrets_in(std::string_view text, Reliance reliance,
                                         std::string_view name) {
  if (!name.empty() && is_secret(name, text)) return {text};
  return reliance == Reliance::on_names ? find_secrets(text) : find_evident_secrets(text);
}

/// A short secret can be a part of a longer number or word by chance.
bool is_inside_word(const std::string& text, size_t at, size_t length) {
  constexpr size_t kBeyondChance = 10;
  const auto is_digit_or_letter = [&](size_t place) {
    return std::isalnum(static_cast<unsigned char>(text[place])) != 0;
  };
  const bool follows_colour = at > 0 && text[at - 1] == 'm' && contains(text, "\x1b");
  return length < kBeyondChance && (is_digit_or_letter(at + length) ||
                                    (at > 0 && is_digit_or_letter(at - 1) && !follows_colour));
}

}  // namespace

Secrets::Secrets() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const size_t equals = variable.find('=');
    const std::string_view value = variable.substr(equals + 1);
    if (value.size() >= 8 && !value.starts_with('/'))
      learn(value, Reliance::on_names, variable.substr(0, equals));
  }
}

void Secrets::learn(std::string_view text, Reliance reliance, std::string_view name) {
  for (const std::string_view secret : secrets_in(text, reliance, name)) {
    // Logs are cleaned a line at a time, and a key has several.
    for (const std::string& line : split_list(secret, '\n')) {
      if (line.size() < kShortestKnown || contains(kRedacted, line) || line.starts_with("-----"))
        continue;
      if (known_.size() < kMostKnown) known_.insert(line);
    }
  }
}

std::string Secrets::hide(std::string_view text, Reliance reliance, std::string_view name,
                          size_t digits) const {
  const auto mark_for = [&](std::string_view secret) {
    return std::string(kRedacted) + (digits > 0 ? "#" + short_digest(secret, digits) : "");
  };
  if (!name.empty() && is_secret(name, text)) return mark_for(text);
  std::string clean(text);
  // Known secrets go first: a search by shape would hide only the start of one that holds a space
  // or a quote. In reverse order, "abcdefgh" is replaced before "abcdef".
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse.
  for (auto secret = known_.rbegin(); secret != known_.rend(); ++secret) {
    for (size_t at = clean.find(*secret); at != std::string::npos; at = clean.find(*secret, at)) {
      const std::string mark =
          is_inside_word(clean, at, secret->size()) ? *secret : mark_for(*secret);
      clean.replace(at, secret->size(), mark);
      at += mark.size();
    }
  }
  std::string cleaner;
  const char* copied = clean.data();
  for (const std::string_view secret : secrets_in(clean, reliance, {})) {
    cleaner.append(copied, secret.data()).append(mark_for(secret));
    copied = secret.data() + secret.size();
  }
  return cleaner.append(clean, copied - clean.data());
}

std::string LogCleaner::clean(std::string_view lines) {
  std::string cleaned;
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, std::min(lines.find('\n'), lines.size() - 1) + 1);
    lines.remove_prefix(line.size());
    const std::string_view text = trim(line);
    const bool is_edge = contains(text, "-----") && contains(text, "PRIVATE KEY");
    // A key that is cut short ends at the next line with a space in it.
    if (is_edge || contains(text, " ")) in_key_ = is_edge && !contains(text, "-----END");
    if (in_key_ && !is_edge) continue;
    cleaned += own_secrets().hide(text.empty() ? line : line.substr(0, text.end() - line.begin()),
                                  Reliance::on_names);
    if (!text.empty()) cleaned.append(text.end(), line.end());
  }
  return cleaned;
}

Secrets& own_secrets() {
  static Secrets secrets;
  return secrets;
}

}  // namespace trainmark
