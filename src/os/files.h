#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/units.h"
#include "os/descriptor.h"

namespace trainmark {

using Path = std::filesystem::path;

/// A user's file, whole, through `decode_text`. Throws InputError if it is unreadable or too large.
[[nodiscard]] std::string read_text_file(const Path& path, Bytes limit = mebibytes(64));

/// The bytes of one of our own or the system's files; nothing if it cannot be read.
[[nodiscard]] std::optional<std::string> try_read_file(const Path& path);

// These two tell absent from unreadable: they return nothing for the first, and throw Error for the
// second.
[[nodiscard]] std::optional<std::string> read_if_present(const Path& path);
[[nodiscard]] std::vector<std::string> list_if_present(const Path& path);

/// False also where that cannot be told.
[[nodiscard]] bool is_absent(const Path& path);

/// Creates or truncates. Throws Error.
[[nodiscard]] Descriptor create_file(const Path& path);

/// If it fails, the old content stays. A device, a pipe, or a file whose owner or hard links a
/// replacement would lose is written in place. Throws Error.
void write_file(const Path& path, std::string_view content);

/// Readers see the old content or the new, never a part. With `durable` that holds after a power
/// cut too, at the price of waiting for the disk.
void write_file_atomically(const Path& path, std::string_view content, bool durable = true);

/// Makes the names in a folder outlast a power cut.
void flush_folder(const Path& path);

/// With its parents. Throws Error.
void make_folder(const Path& path);

/// With all that it holds, read-only folders too. Removes links, and never what they lead to.
/// Throws Error.
void remove_tree(const Path& path);

/// The names in a folder, sorted; none if it cannot be read.
[[nodiscard]] std::vector<std::string> list_folder(const Path& path);

/// A new private folder that is removed, with its content, when this goes.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

}  // namespace trainmark
