#pragma once

// How a secret is known by its looks, or by the name before it.

#include <string>
#include <string_view>
#include <vector>

namespace trainmark {

constexpr std::string_view kRedacted = "[redacted]";

/// Whether the value of a variable, flag or key of this name is a secret. `HF_TOKEN=abc` is;
/// `max_new_tokens=5`, `pad_token=<pad>` and `HF_TOKEN=$TOKEN` are not.
[[nodiscard]] bool is_secret(std::string_view name, std::string_view value);

/// The secrets in a command, URL or log line, as parts of it, in order: values of flags and
/// assignments whose name suggests a secret, passwords in URLs, and tokens with a well-known
/// prefix.
[[nodiscard]] std::vector<std::string_view> find_secrets(std::string_view text);

/// Only the last two kinds, for text in which names mislead: a pattern or a model's config.
[[nodiscard]] std::vector<std::string_view> find_evident_secrets(std::string_view text);

}  // namespace trainmark
