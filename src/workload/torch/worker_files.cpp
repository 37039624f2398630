#include "workload/torch/worker_files.h"

#include <functional>

#include "base/embedded.h"
#include "base/error.h"
#include "base/text.h"
#include "os/process.h"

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
  const auto provide = [](const Path& path, std::string_view content) {
    if (try_read_file(path) == content) return;
    make_folder(path.parent_path());
    write_file_atomically(path, content, false);
  };
  for (const EmbeddedFile& file : embedded_files()) {
    if (!file.path.starts_with(kSource)) continue;
    provide(folder / "trainmark_worker" / file.path.substr(kSource.size()), file.content);
  }
  provide(folder / "start.py", kStart);
  return folder / "start.py";
}

Path worker_script() {
  static const Path script = [] {
    Path cache = variable("XDG_CACHE_HOME").value_or("");
    if (cache.empty()) cache = Path(variable("HOME").value_or("")) / ".cache";
    try {
      if (cache.is_absolute()) return unpack_worker(cache / "trainmark" / "workers");
    } catch (const Error&) {
      // A home that cannot be written is common in containers.
    }
    static const TemporaryFolder fallback;
    return unpack_worker(fallback.path());
  }();
  return script;
}

}  // namespace trainmark
