#pragma once

#include <functional>
#include <string_view>

#include "cli/command.h"
#include "os/files.h"
#include "report/formats/table.h"

namespace trainmark {

/// --format, --output and --store, which every command takes.
[[nodiscard]] Flags output_flags();

/// From --format, or else the ending of --output. Throws InputError for a format that is not
/// `allowed` (empty: all) and for an output that cannot be written, so call it before long work.
[[nodiscard]] Style read_style(const Arguments& arguments, const std::vector<Format>& allowed = {});

[[nodiscard]] Path store_path(const Arguments& arguments);

/// Writes the command's result to --output, or else to standard output.
void deliver(const Arguments& arguments, std::string_view text);

/// The same for a report. Where it goes to a file, its answer and warnings go to standard error.
void deliver_report(const Arguments& arguments, const Style& style,
                    const std::function<std::string(const Style&)>& render);

/// Writes a terminal's report to standard error.
void show_aside(Detail detail, const std::function<std::string(const Style&)>& render);

/// Writes to standard output. Throws Error if that fails, unless the reader has left.
void print(std::string_view text);

}  // namespace trainmark
