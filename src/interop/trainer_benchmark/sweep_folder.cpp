#include "interop/trainer_benchmark/sweep_folder.h"

#include "base/text.h"
#include "interop/log_folder.h"
#include "report/report.h"

namespace trainmark {

void write_sweep_folder(const Result& result, const Path& folder) {
  std::string time = replace_all(replace_all(format_time(result.run.created), "T", "-"), ":", "-");
  time.pop_back();
  write_file(folder / fmt::format("benchmark-report-{}.txt", time),
             render_report(result, {.format = Format::md}));
  FileNames names;
  for (const TrialResult& trial : result.trials) {
    const Attempt* attempt = representative_attempt(trial);
    if (attempt == nullptr) continue;
    const std::string stem = names.claim("log." + replace_all(trial.trial.name, " ", "-"));
    copy_logs(*attempt, folder / (stem + ".stdout.txt"), folder / (stem + ".stderr.txt"));
  }
}

}  // namespace trainmark
