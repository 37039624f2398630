#include "os/process_status.h"

#include <unistd.h>

#include "base/text.h"
#include "os/files.h"

namespace trainmark {

ProcessStatus status_of(pid_t pid) {
  const std::string stat = try_read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const size_t name_end = stat.rfind(')');  // The name before it may hold spaces and brackets.
  if (name_end == std::string::npos) return {};
  const std::vector<std::string> fields = split_list(stat.substr(name_end + 1), ' ');
  if (fields.empty()) return {};

  // By its number in proc(5), where the state is the third.
  const auto field = [&](size_t number, int64_t fallback = 0) {
    const size_t at = number - 3;
    return at < fields.size() ? parse_integer(fields[at]).value_or(fallback) : fallback;
  };
  const auto ticks = static_cast<double>(field(14) + field(15) + field(16) + field(17));
  return {.state = fields[0][0],
          .parent = static_cast<pid_t>(field(4)),
          .processor_time = Seconds(ticks / static_cast<double>(sysconf(_SC_CLK_TCK))),
          .core = static_cast<int>(field(39, kNoCore))};
}

}  // namespace trainmark
