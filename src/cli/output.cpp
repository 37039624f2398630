#include "cli/output.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/text.h"
#include "os/process.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

struct FormatRow {
  Format format;
  const char* name;
  const char* ending;
};

constexpr FormatRow kFormats[] = {
    {Format::table, "table", ".txt"}, {Format::md, "md", ".md"},
    {Format::csv, "csv", ".csv"},     {Format::json, "json", ".json"},
    {Format::junit, "junit", ".xml"}, {Format::html, "html", ".html"}};

std::optional<Path> output_file(const Arguments& arguments) {
  const auto file = arguments.value("output");
  return file && *file != "-" ? std::optional<Path>(*file) : std::nullopt;
}

void check_writable(const Path& file) {
  std::error_code ignored;
  const Path folder = file.has_parent_path() ? file.parent_path() : ".";
  const Path& written = std::filesystem::exists(file, ignored) ? file : folder;
  errno = EISDIR;
  if (std::filesystem::is_directory(file, ignored) || access(written.c_str(), W_OK) != 0) {
    throw InputError(system_failure("cannot write --output " + file.string()).what());
  }
}

size_t width_of_reports(int fd) {
  constexpr int64_t kNarrowest = 60;
  const auto asked = parse_integer(variable("COLUMNS").value_or(""));
  const auto width = static_cast<int64_t>(terminal_width(fd).value_or(Style().width));
  return std::max(asked.value_or(width), kNarrowest);
}

}  // namespace

Flags output_flags() {
  return {
      {"format", Takes::one, "FORMAT", "table, md, csv, json, junit or html, where it suits",
       "Output"},
      {"output", Takes::one, "FILE", "write the result there; its ending sets the format",
       "Output"},
      {"store", Takes::one, "DIR",
       "where runs are kept (default $TRAINMARK_STORE, else ./.trainmark)", "Output"},
  };
}

Style read_style(const Arguments& arguments, const std::vector<Format>& allowed) {
  std::vector<FormatRow> rows;
  std::vector<std::string> names;
  for (const FormatRow& row : kFormats) {
    if (!allowed.empty() && std::count(allowed.begin(), allowed.end(), row.format) == 0) continue;
    rows.push_back(row);
    names.emplace_back(row.name);
  }
  const auto file = output_file(arguments);
  if (file) check_writable(*file);
  const auto typed = arguments.value("format");
  const std::string name = typed ? choose("--format", *typed, names) : "";
  Style style{.detail = arguments.has("verbose") ? Detail::verbose : Detail::brief};
  for (const FormatRow& row : rows) {
    if (typed ? name == row.name : file && file->extension() == row.ending)
      style.format = row.format;
  }
  if (!file) {
    style.width = width_of_reports(STDOUT_FILENO);
    style.colour = style.format == Format::table && wants_colour(STDOUT_FILENO);
  }
  return style;
}

Path store_path(const Arguments& arguments) {
  const std::string path =
      arguments.value("store").value_or(variable("TRAINMARK_STORE").value_or(""));
  return path.empty() ? ".trainmark" : path;
}

void deliver(const Arguments& arguments, std::string_view text) {
  if (const auto file = output_file(arguments)) {
    write_file(*file, text);
  } else {
    print(text);
  }
}

void deliver_report(const Arguments& arguments, const Style& style,
                    const std::function<std::string(const Style&)>& render) {
  deliver(arguments, render(style));
  if (output_file(arguments)) show_aside(Detail::answer, render);
}

void show_aside(Detail detail, const std::function<std::string(const Style&)>& render) {
  const std::string text = render({.width = width_of_reports(STDERR_FILENO), .detail = detail});
  for (const std::string& line : split(trim(text), '\n')) say(line);
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE) {
    throw system_failure("cannot write to standard output");
  }
}

}  // namespace trainmark
