#include "frontend/command_text.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

namespace trainmark {
namespace {

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }

/// The length of the piece that starts the text: a quoted stretch, an escape or one character.
size_t piece_length(std::string_view text) {
  if (text[0] == '\\') return text.starts_with("\\\r\n") ? 3 : std::min<size_t>(2, text.size());
  if (text[0] != '"' && text[0] != '\'') return 1;
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == text[0]) return at + 1;
    if (text[at] == '\\' && text[0] == '"') ++at;
  }
  throw InputError(fmt::format("a {} is never closed: {}", text[0], shorten(text, 80)),
                   fmt::format("close it, or write \\{} for the character itself", text[0]));
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// How many values an option of Open MPI's or MPICH's launcher takes. One that is not known takes
/// the next word unless that is a flag or plainly a program.
size_t mpirun_values(std::string_view option, std::string_view next) {
  if (option.ends_with("mca") || is_among(option, {"env", "genv"})) return 2;
  if (is_among(option, {"allow-run-as-root", "tag-output", "timestamp-output", "oversubscribe",
                        "merge-stderr-to-stdout", "report-bindings", "display-map", "nolocal",
                        "use-hwthread-cpus", "pernode", "prepend-rank", "quiet", "verbose", "q",
                        "v", "l"})) {
    return 0;
  }
  const bool program =
      file_name(next).starts_with("python") || next.ends_with(".py") || next.ends_with(".sh");
  return program || next.starts_with('-') ? 0 : 1;
}

/// The count among the options that start at `at`, before the program whose own -n means otherwise.
std::optional<int64_t> count_before_program(const std::vector<std::string>& words, size_t at) {
  while (at + 1 < words.size() && words[at].starts_with('-')) {
    const std::string& word = words[at];
    const size_t equals = word.find('=');
    std::string option = word.substr(0, equals);
    option.erase(0, option.find_first_not_of('-'));
    const bool joined = equals != std::string::npos;
    if (is_among(option, {"np", "n", "c"})) {
      const auto count = parse_integer(joined ? word.substr(equals + 1) : words[at + 1]);
      return count && *count > 0 && *count < 1'000'000'000 ? count : std::nullopt;
    }
    at += 1 + (joined ? 0 : mpirun_values(option, words[at + 1]));
  }
  return std::nullopt;
}

}  // namespace

std::string within_output_dir(const std::string& path) {
  if (path.starts_with('/') || contains(path, kOutputDir)) return path;
  return fmt::format("{}/{}", kOutputDir, path);
}

Words written_words(std::string_view command) {
  Words words(1);
  while (!command.empty()) {
    const std::string_view piece = command.substr(0, piece_length(command));
    command.remove_prefix(piece.size());
    // A continuation whose line break was folded away, or that has spaces after it, still is one.
    const bool continues = piece[0] == '\\' && (piece.size() == 1 || is_space(piece[1])) &&
                           (words.back().empty() || piece.ends_with('\n'));
    if (!continues && !is_space(piece[0])) {
      words.back() += piece;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

std::vector<std::string> split_unquoted(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, piece_length(text));
    text.remove_prefix(piece.size());
    if (piece[0] == separator) {
      parts.emplace_back();
    } else {
      parts.back() += piece;
    }
  }
  return parts;
}

bool remove_flags(Words& words, const std::function<bool(const std::string& name)>& unwanted) {
  Words kept;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const size_t equals = word.find('=');
    if (!word.starts_with('-') || !unwanted(word.substr(0, equals))) {
      kept.push_back(word);
    } else if (equals == std::string::npos && at + 1 < words.size() &&
               (!words[at + 1].starts_with('-') || parse_number(words[at + 1]))) {
      ++at;
    }
  }
  return std::exchange(words, kept).size() > kept.size();
}

void check_program(const Words& words) {
  if (words.empty()) throw InputError("the command is empty");
  const size_t equals = words[0].find('=');
  if (equals != std::string::npos && equals < words[0].find_first_of("/-\"'$")) {
    throw InputError(
        fmt::format("the command starts with {}, but no shell runs it", shorten(words[0], 80)),
        "start it with `env`, or set the variable for trainmark itself");
  }
}

std::optional<std::string> shell_warning(const Words& words) {
  for (const std::string& word : words) {
    if (!is_among(word, {"|", "||", "&&", "&", ";", ">", ">>", "<", "2>", "2>&1"})) continue;
    return fmt::format(
        "no shell runs the command, so the program gets {} as text; for a shell, "
        "write sh -c '…'",
        word);
  }
  return std::nullopt;
}

std::vector<std::string> unset_variables(std::string_view command, const VariableLookup& lookup,
                                         const std::vector<std::string>& set_later) {
  std::vector<std::string> unset = variables_in(command);
  std::erase_if(unset, [&](const std::string& name) { return lookup(name).has_value(); });
  for (const std::string& start : set_later) {
    std::erase_if(unset, [&](const std::string& name) { return name.starts_with(start); });
  }
  return unset;
}

std::optional<int64_t> mpirun_processes(const std::vector<std::string>& words) {
  const auto launcher = std::find_if(words.begin(), words.end(), [](const std::string& word) {
    return is_among(file_name(word), {"mpirun", "mpiexec", "mpirun.openmpi", "mpirun.mpich"});
  });
  if (launcher == words.end()) return 1;
  int64_t total = 0;
  // A colon starts another program of the same job.
  for (auto part = launcher; part != words.end(); part = std::find(part + 1, words.end(), ":")) {
    const auto count = count_before_program(words, part - words.begin() + 1);
    if (!count) return std::nullopt;
    total += *count;
  }
  return total;
}

}  // namespace trainmark
