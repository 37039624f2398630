#include "interop/import_run.h"

#include "analysis/document/document.h"
#include "analysis/document/redaction.h"
#include "analysis/merge.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/terminal.h"

namespace trainmark {

Run combine_imports(ImportedFiles files, const std::vector<std::string>& argv,
                    std::optional<std::string> name) {
  std::vector<Result> results;
  if (!files.run.suite.trials.empty()) results.push_back(summarise(std::move(files.run)));
  for (const DocumentText& document : files.documents) {
    results.push_back(read_document(document.text, document.file));
  }
  const bool is_lone_document = results.size() == 1 && files.documents.size() == 1;
  Run run = run_of(merge(std::move(results)));
  if (!is_lone_document) {
    run.info.argv = redacted(argv);
    run.info.directory = std::filesystem::current_path();
  }
  if (run.info.created == 0) run.info.created = unix_now();
  run.info.name = std::move(name);
  run.info.fingerprint = files.fingerprint;
  return run;
}

RunFolder store_once(Store& store, Run& run) {
  const Descriptor lock = store.hold();
  for (const RunSummary& stored : store.list()) {
    if (stored.info.fingerprint != run.info.fingerprint) continue;
    say(fmt::format("Run {} holds these results already; nothing was added.", stored.info.id));
    if (run.info.name && run.info.name != stored.info.name) {
      warn("--name was not applied; remove that run first to import it under this name");
    }
    return store.find(stored.info.id);
  }
  RunFolder folder = store.add(run);
  say(fmt::format("Imported {} as run {}.", plural(run.suite.trials.size(), "trial"), run.info.id));
  return folder;
}

}  // namespace trainmark
