#include "base/secret_shapes.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace trainmark {
namespace {

constexpr size_t kEnd = std::string_view::npos;
constexpr std::string_view kSpaceOrQuote = " \t\r\n\"'";

bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_alphanumeric(char c) { return is_lower(c) || is_upper(c) || (c >= '0' && c <= '9'); }
bool is_in_name(char c) { return is_alphanumeric(c) || c == '_' || c == '-'; }

/// "hubApi_KEY2" is hub, api, key.
std::vector<std::string> words_of(std::string_view name) {
  std::string spaced;
  for (size_t at = 0; at < name.size(); ++at) {
    if (at > 0 && is_upper(name[at]) && is_lower(name[at - 1])) spaced += ' ';
    spaced += is_lower(name[at]) || is_upper(name[at]) ? name[at] : ' ';
  }
  return split_list(lowercase(spaced), ' ');
}

/// Most names are ruled out by this, without taking them apart.
bool may_name_a_secret(std::string_view name) {
  const std::string lower = lowercase(name);
  for (const std::string_view part :
       {"token", "key", "pass", "secret", "cred", "auth", "sig", "pw", "cookie", "webhook"}) {
    if (contains(lower, part)) return true;
  }
  return lower.ends_with("_pat");
}

bool is_variable_reference(std::string_view value) {
  if (value.starts_with('{')) return value.ends_with('}');
  return value.starts_with('$') && std::all_of(value.begin() + 1, value.end(), [](char c) {
           return is_in_name(c) || c == '{' || c == '}';
         });
}

bool has_token_prefix(std::string_view word) {
  for (const std::string_view prefix :
       {"hf_", "ghp_", "gho_", "ghs_", "ghu_", "ghr_", "AKIA", "ASIA", "api_org_", "gsk_", "npm_",
        "sk_live_", "sk_test_"}) {
    if (!word.starts_with(prefix)) continue;
    const std::string_view rest = word.substr(prefix.size());
    return rest.size() >= 16 && std::all_of(rest.begin(), rest.end(), is_alphanumeric);
  }
  for (const std::string_view prefix :
       {"github_pat_", "glpat-", "sk-", "xoxb-", "xoxp-", "wandb_v1_", "pypi-AgE", "AIza", "xai-",
        "nvapi-", "dckr_pat_", "xoxa-"}) {
    if (word.starts_with(prefix)) return word.size() >= prefix.size() + 20;
  }
  return false;
}

/// It has a long unbroken run of letters and digits both, as no name of a model or a file has.
bool looks_random(std::string_view value) {
  size_t length = 0;
  size_t digits = 0;
  for (const char c : contains(value, "/") ? std::string_view() : value) {
    length = is_alphanumeric(c) ? length + 1 : 0;
    digits = length == 0 ? 0 : digits + (is_lower(c) || is_upper(c) ? 0 : 1);
    if (length >= 20 && digits >= 2 && digits < length) return true;
  }
  return false;
}

/// The JSON web token or the private key that `rest` starts with, if it does.
std::string_view long_secret_at(std::string_view rest) {
  if (rest.starts_with("eyJ")) {
    const auto* end = std::ranges::find_if(rest, [](char c) { return !is_in_name(c) && c != '.'; });
    const std::string_view token(rest.begin(), end);
    return token.size() >= 30 && std::ranges::count(token, '.') >= 2 ? token : std::string_view();
  }
  const bool is_key =
      rest.starts_with("-----BEGIN ") && contains(rest.substr(0, 40), "PRIVATE KEY");
  return is_key ? rest.substr(0, rest.find("-----END")) : std::string_view();
}

/// The password, or the lone token, before the "@" of a URL. `rest` follows the "://".
std::string_view secret_of_url(std::string_view rest) {
  const std::string_view url =
      rest.substr(0, std::min<size_t>(rest.substr(0, 2048).find_first_of(kSpaceOrQuote), 2048));
  constexpr std::string_view kWebhook = "hooks.slack.com/services/";
  if (url.starts_with(kWebhook) && !contains(url, kRedacted)) return url.substr(kWebhook.size());
  std::string_view authority = url.substr(0, url.find('/'));
  // What follows the colon is no port, so the slash is part of a password.
  const std::string_view port = authority.substr(std::min(authority.rfind(':'), authority.size()));
  if (!contains(authority, "@") && port.size() > 1 && !parse_integer(port.substr(1)) &&
      !contains("${", port.substr(1, 1)) && !contains(port, "]")) {
    authority = url.substr(0, url.find('/', url.find('@')));
  }
  const size_t at = authority.rfind('@');
  if (at == kEnd) return {};
  const std::string_view user = authority.substr(0, at);
  const size_t colon = user.find(':');
  const std::string_view secret = colon == kEnd ? user : user.substr(colon + 1);
  if ((colon == kEnd && user.size() < 16) || is_variable_reference(secret) ||
      secret.starts_with(kRedacted))
    return {};
  return secret;
}

/// The value at the front of `rest`: a quoted text or one word.
std::string_view leading_value(std::string_view rest, bool in_query) {
  for (const std::string_view quote : {"\\\"", "\"", "'"}) {
    if (!rest.starts_with(quote)) continue;
    rest.remove_prefix(quote.size());
    return rest.substr(0, rest.find(quote));
  }
  for (const std::string_view scheme : {"Bearer ", "Basic ", "bearer ", "token "}) {
    if (rest.starts_with(scheme)) rest.remove_prefix(scheme.size());
  }
  const std::string_view word = rest.substr(0, rest.find_first_of(kSpaceOrQuote));
  // "|-" begins the next variation.
  return word.substr(0, in_query ? word.find('&') : word.find("|-"));
}

/// The secret after a word that gives it away only with the command before it: "wandb login KEY",
/// "curl -u NAME:PASSWORD", "docker login -p PASSWORD".
std::string_view secret_of_login(std::string_view text, size_t start, size_t end) {
  const std::string_view word = text.substr(start, end - start);
  if (!is_among(word, {"login", "--relogin", "-u", "--user", "-p"}) ||
      !text.substr(end).starts_with(' '))
    return {};
  const size_t from = start - std::min<size_t>(start, 100);
  const std::string_view before = text.substr(from, start - from);
  std::string_view value = leading_value(text.substr(end + 1), false);
  if (word.ends_with("login")) return looks_random(value) ? value : std::string_view();
  if (word == "-p") {
    if (!contains(before, " login ") && !before.ends_with("sshpass ")) return {};
  } else {
    if (!contains(before, "curl ") || !contains(value, ":")) return {};
    value.remove_prefix(value.find(':') + 1);
  }
  return is_secret("password", value) ? value : std::string_view();
}

/// The secret that follows the name at [start, end), if one does.
std::string_view secret_after(std::string_view text, size_t start, size_t end) {
  // The whole of a dotted name, within reason: --db.password, wandb.key.
  while (start > 0 && end - start < 100 &&
         (text[start - 1] == '.' || is_in_name(text[start - 1]))) {
    --start;
  }
  const std::string_view name = text.substr(start, end - start);
  std::string_view rest = text.substr(end);
  if (rest.starts_with("\":") || rest.starts_with("':")) rest.remove_prefix(1);
  if (rest.starts_with(" =")) rest.remove_prefix(1);
  if (rest.empty()) return {};
  const char link = rest.front();
  const bool flag = name.starts_with('-') && (link == ' ' || link == '\t' || link == '\n');
  const bool bearer = name == "Bearer" && link == ' ';
  if (!bearer && ((!flag && link != '=' && link != ':') || !may_name_a_secret(name))) return {};
  rest.remove_prefix(1);
  if (link != '=' || text[end] == ' ') {
    rest.remove_prefix(std::min(rest.find_first_not_of(flag ? " \t\n\\" : " "), rest.size()));
  }
  const bool in_query = start > 0 && (text[start - 1] == '?' || text[start - 1] == '&');
  const std::string_view value = leading_value(rest, in_query);
  if (flag && rest.starts_with("--")) return {};
  // Prose has such words too: "unexpected token: else".
  if ((bearer || (link == ':' && lowercase(name) == "token")) && value.size() < 12) return {};
  return is_secret(bearer ? "token" : name, value) ? value : std::string_view();
}

std::vector<std::string_view> scan(std::string_view text, bool by_name) {
  std::vector<std::string_view> found;
  for (size_t start = 0; start < text.size();) {
    size_t end = start;
    while (end < text.size() && is_in_name(text[end])) ++end;
    const std::string_view word = text.substr(start, end - start);
    std::string_view secret;
    if (text.substr(end).starts_with("://")) {
      secret = secret_of_url(text.substr(end + 3));
    } else if (word.size() >= 19 && has_token_prefix(word)) {
      secret = word;
    } else if (word.starts_with("eyJ") || word == "-----BEGIN") {
      secret = long_secret_at(text.substr(start));
    } else if (by_name) {
      secret = secret_of_login(text, start, end);
      if (secret.empty() && word.size() >= 3) secret = secret_after(text, start, end);
    }
    if (!secret.empty()) found.push_back(secret);
    const size_t gap = text.substr(end).starts_with('\x1b') ? escape_length(text.substr(end)) : 1;
    start = secret.empty() ? end + gap : secret.data() + secret.size() - text.data();
  }
  return found;
}

}  // namespace

bool is_secret(std::string_view name, std::string_view value) {
  if (!may_name_a_secret(name) || value.empty() || value.starts_with(kRedacted) ||
      is_variable_reference(value) ||
      is_among(lowercase(value), {"true", "false", "none", "null"})) {
    return false;
  }
  const std::vector<std::string> words = words_of(name);
  const std::string& last = words.back();
  const std::string before = words.size() > 1 ? words[words.size() - 2] : "";
  if (last.ends_with("password") || last.ends_with("secret") ||
      is_among(last, {"passwd", "passphrase", "apikey", "authorization"})) {
    return true;
  }
  // Short numbers are switches and measurements: HF_HUB_DISABLE_IMPLICIT_TOKEN=1.
  if (value.size() < 12 && parse_number(value)) return false;
  if (last.ends_with("token")) {
    const bool of_a_vocabulary = contains("<[(\\", value.substr(0, 1)) ||
                                 is_among(before, {"pad", "eos", "bos", "unk", "sep", "cls", "mask",
                                                   "per", "first", "next", "placeholder"});
    return !of_a_vocabulary;
  }
  const auto names_a_secret = [](const std::string& word) {
    return is_among(word, {"key", "token", "secret", "password"});
  };
  if (std::ranges::any_of(words, names_a_secret) && looks_random(value)) return true;
  if (last == "key") {
    return is_among(before, {"api", "access", "secret", "private", "auth", "account", "license",
                             "wandb", "openai", "hf", "encryption", "subscription"});
  }
  if (is_among(last, {"pw", "pwd"}) && words.size() == 1) return !value.starts_with('/');
  if (is_among(last, {"pass", "pw", "pwd", "pat"})) {
    return !before.empty() && !is_among(before, {"forward", "backward", "single", "first"});
  }
  return is_among(last, {"credential", "credentials", "auth", "cookie", "webhook"}) ||
         (is_among(last, {"sig", "signature"}) && value.size() >= 16);
}

std::vector<std::string_view> find_secrets(std::string_view text) { return scan(text, true); }

std::vector<std::string_view> find_evident_secrets(std::string_view text) {
  return scan(text, false);
}

}  // namespace trainmark
