#include "workload/torch/unpacking.h"

#include "base/error.h"
#include "os/process.h"

namespace trainmark {

void provide_file(const Path& path, std::string_view content) {
  if (try_read_file(path) == content) return;
  make_folder(path.parent_path());
  write_file_atomically(path, content, false);
}

Path unpack_in_cache(std::string_view name, const std::function<Path(const Path&)>& unpack) {
  Path cache = variable("XDG_CACHE_HOME").value_or("");
  if (cache.empty()) cache = Path(variable("HOME").value_or("")) / ".cache";
  try {
    if (cache.is_absolute()) return unpack(cache / "trainmark" / name);
  } catch (const Error&) {
    // A home that cannot be written is common in containers.
  }
  static const TemporaryFolder fallback;
  return unpack(fallback.path());
}

}  // namespace trainmark
