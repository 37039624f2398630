#include "workload/torch/worker_files.h"

#include <functional>

#include "base/embedded.h"
#include "base/text.h"
#include "workload/torch/unpacking.h"

namespace trainmark {
namespace {

constexpr std::string_view kSource = "python/trainmark/worker/";

// Ranks that are spawned import this script again, under another name.
constexpr std::string_view kStart = R"(import sys

if __name__ == "__main__":
    if sys.version_info < (3, 10):
        sys.exit("RuntimeError: trainmark needs Python 3.10 or newer; choose one with --python")
    from trainmark_worker.main import main

    main()
)";

}  // namespace

Path unpack_worker(const Path& parent) {
  std::string all(kStart);
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.path.starts_with(kSource)) all.append(file.path).append(file.content);
  }
  const Path folder = parent / fmt::format("worker-{:016x}", std::hash<std::string>()(all));
  for (const EmbeddedFile& file : embedded_files()) {
    if (!file.path.starts_with(kSource)) continue;
    provide_file(folder / "trainmark_worker" / file.path.substr(kSource.size()), file.content);
  }
  provide_file(folder / "start.py", kStart);
  return folder / "start.py";
}

Path worker_script() {
  static const Path script = unpack_in_cache("workers", unpack_worker);
  return script;
}

}  // namespace trainmark
