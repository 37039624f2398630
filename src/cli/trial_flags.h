#pragma once

#include "cli/command.h"
#include "engine/execution.h"

namespace trainmark {

/// The flags of every command that runs trials: --dry-run, --name, --repeat, --timeout, --python,
/// --jobs and so on, those of searches and launchers, and the report flags.
[[nodiscard]] Flags trial_flags();

/// --python, else $TRAINMARK_PYTHON, else the active environment's, else python3.
[[nodiscard]] std::string read_python(const Arguments& arguments);

/// The settings that those flags and `measuring_flags` give. Throws InputError.
[[nodiscard]] Settings read_settings(const Arguments& arguments);

/// --name. Throws InputError for one that could be taken for an id.
[[nodiscard]] std::optional<std::string> read_name(const Arguments& arguments);

/// An execution as the flags ask for it. The arguments must outlive it. Throws InputError.
[[nodiscard]] Execution prepare_execution(const Arguments& arguments, Settings settings);

/// Shows the result, and returns the command's exit status.
[[nodiscard]] int conclude(const Arguments& arguments, const Execution& execution,
                           const Result& result);

/// What `prepare_execution` asks of a run. The arguments must outlive it.
[[nodiscard]] RunRequest read_run_request(const Arguments& arguments);

/// Those of the flags that have these names.
[[nodiscard]] Flags only(Flags flags, std::initializer_list<std::string_view> names);

/// `read_fraction`, with a warning where "0.5" could have been meant as 0.5%.
[[nodiscard]] double read_share(std::string_view flag, std::string_view text);

}  // namespace trainmark
