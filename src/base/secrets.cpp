#include "base/secrets.h"

#include <unistd.h>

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

}  // namespace

Secrets::Secrets() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const size_t equals = variable.find('=');
    const std::string_view value = variable.substr(equals + 1);
    if (!value.starts_with('/')) learn(value, Reliance::on_names, variable.substr(0, equals));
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
  // These first, as one with a space or a quote in it would else lose only its start. Backwards,
  // so that a secret goes before another that it begins with.
  // NOLINTNEXTLINE(modernize-loop-convert): clang 14 cannot compile std::views::reverse.
  for (auto secret = known_.rbegin(); secret != known_.rend(); ++secret) {
    if (contains(clean, *secret)) clean = replace_all(std::move(clean), *secret, mark_for(*secret));
  }
  std::string cleaner;
  const char* copied = clean.data();
  for (const std::string_view secret : secrets_in(clean, reliance, {})) {
    cleaner.append(copied, secret.data()).append(mark_for(secret));
    copied = secret.data() + secret.size();
  }
  return cleaner.append(clean, copied - clean.data());
}

Secrets& own_secrets() {
  static Secrets secrets;
  return secrets;
}

}  // namespace trainmark
