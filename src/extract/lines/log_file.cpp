#include "extract/lines/log_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <filesystem>
#include <memory>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "os/signals.h"

namespace trainmark {
namespace {

/// Stays in the processor's cache while it is searched.
constexpr size_t kBlock = size_t{128} << 10U;
/// Even a log that repeats one line packs less tightly than this.
constexpr uint64_t kMostRatio = 700;
constexpr Bytes kUnpackedAtAnyRatio = mebibytes(128);

InputError unreadable(const std::string& path) {
  return InputError(system_failure("cannot read " + path).what());
}

void refuse_other_packing(std::string_view start, const std::string& path) {
  using Packing = std::pair<std::string_view, std::string_view>;
  for (const auto& [magic, unpacker] :
       {Packing{"\x28\xB5\x2F\xFD", "zstdcat"}, Packing{"\xFD\x37zXZ", "xzcat"},
        Packing{"BZh91AY", "bzcat"}, Packing{"PK\x03\x04", "unzip -p"}}) {
    if (!start.starts_with(magic)) continue;
    throw InputError(path + " is packed, but not with gzip",
                     fmt::format("run {} {} | trainmark scan -", unpacker, shell_quote(path)));
  }
}

}  // namespace

void check_log(const std::string& path) {
  if (path == "-") return;
  if (access(path.c_str(), R_OK) != 0) throw unreadable(path);
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) {
    throw InputError(path + " is a folder",
                     fmt::format("name the logs in it: {}/*.log", shell_quote(path)));
  }
}

void read_log(const std::string& path, const std::function<void(std::string_view)>& sink) {
  // zlib passes on as it is whatever is not packed.
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? gzdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "rb")
                  : gzopen(path.c_str(), "rbe"),
      gzclose);
  if (!file) throw unreadable(path);
  std::vector<char> block(kBlock);
  uint64_t total = 0;
  for (int size = 0; (size = gzread(file.get(), block.data(), kBlock)) > 0; total += size) {
    throw_if_interrupted();
    const std::string_view bytes(block.data(), size);
    if (total == 0) refuse_other_packing(bytes, path);
    if (total > kUnpackedAtAnyRatio.count && gzdirect(file.get()) == 0 &&
        total / kMostRatio > static_cast<uint64_t>(gzoffset(file.get()))) {
      throw InputError(
          fmt::format("{} unpacks to more than {} times its size, as no log does", path,
                      kMostRatio),
          fmt::format("to read it anyway, run zcat {} | trainmark scan -", shell_quote(path)));
    }
    sink(bytes);
  }
  throw_if_interrupted();
  int fault = Z_OK;
  gzerror(file.get(), &fault);
  if (fault == Z_ERRNO) throw unreadable(path);
  if (fault == Z_OK) return;
  throw InputError(
      fmt::format("{} is {}", path, fault == Z_BUF_ERROR ? "cut short" : "damaged"),
      fmt::format("to read what is left, run zcat {} | trainmark scan -", shell_quote(path)));
}

}  // namespace trainmark
