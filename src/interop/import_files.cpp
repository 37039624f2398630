#include "interop/import_files.h"

#include <algorithm>
#include <fstream>
#include <set>

#include "base/decoder.h"
#include "base/json.h"
#include "base/text.h"
#include "base/yaml.h"
#include "interop/import_records.h"
#include "os/files.h"

namespace trainmark {
namespace {

constexpr Bytes kLargestFile = gibibytes(1);
constexpr int kDeepestFolder = 32;
constexpr const char* kKinds =
    "import reads VectorLM's *.jsonl, Graphcore's benchmark_results.json, optimum-benchmark's "
    "result folders and short_report.csv, and trainmark's result documents";

std::string digest(std::string_view text) {
  return fmt::format("{:016x}{:x}", hash_of(text), text.size());
}

/// Scalars stay text.
Json as_json(const Yaml& yaml) {
  Json json;
  if (yaml.is_mapping()) {
    for (const auto& [key, value] : yaml.entries("")) json[key.text()] = as_json(value);
  } else if (yaml.is_list()) {
    for (const Yaml& item : yaml.items("")) json.push_back(as_json(item));
  } else if (!yaml.is_null()) {
    json = yaml.text();
  }
  return json;
}

bool is_present(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

/// Whether a file in a folder is to be looked into.
bool has_usual_name(const Path& file) {
  const std::string name = lowercase(file.filename().string());
  if (name == "benchmark_report.json") return !is_present(file.parent_path() / "benchmark.json");
  return name.ends_with(".jsonl") || name.ends_with(".json") || name == "short_report.csv" ||
         name == "training_results.csv";
}

class Reader {
 public:
  explicit Reader(size_t skip) : skip_(skip) {}

  void read_path(const Path& path) {
    if (!(is_folder(path) ? read_folder(path, 0) : read_file(path))) {
      const std::string why = files_.left_out.empty() ? "" : "; " + files_.left_out.back();
      throw InputError(
          fmt::format("{} holds no results that can be imported{}", path.string(), why), kKinds);
    }
  }

  ImportedFiles finish() {
    files_.run = run_of_records(std::move(records_));
    if (files_.run.suite.trials.size() > kMostTrials) {
      throw InputError(fmt::format("these files hold more than the limit of {} trials",
                                   format_number(kMostTrials)));
    }
    files_.fingerprint = digest(join({seen_.begin(), seen_.end()}, " "));
    return std::move(files_);
  }

 private:
  bool read_folder(const Path& folder, int depth) {
    bool found = false;
    for (const std::string& name : list_folder(folder)) {
      const Path path = folder / name;
      std::error_code ignored;
      if (name.starts_with('.')) continue;
      if (is_folder(path)) {
        const bool descends = depth < kDeepestFolder && !std::filesystem::is_symlink(path, ignored);
        found = (descends && read_folder(path, depth + 1)) || found;
      } else if (has_usual_name(path) && std::filesystem::is_regular_file(path, ignored)) {
        try {
          found = (could_hold_results(path) && read_file(path)) || found;
        } catch (const NoResult& refusal) {
          files_.left_out.push_back(fmt::format("left out {}: {}", path.string(), refusal.what()));
        }
      }
    }
    return found;
  }

  /// Folders hold data sets and other JSON too, which must not be read whole or found damaged.
  static bool could_hold_results(const Path& file) {
    const std::string name = lowercase(file.filename().string());
    if (name == "benchmark.json" || name == "benchmark_report.json" ||
        name == "benchmark_results.json" || name.ends_with(".csv")) {
      return true;
    }
    std::string start(8192, '\0');
    std::ifstream stream(file, std::ios::binary);
    start.resize(stream.read(start.data(), std::ssize(start)).gcount());
    start = decode_text(start);
    if (!name.ends_with(".jsonl")) {
      return (contains(start, "\"schema\"") || contains(start, "\"run\"")) &&
             (contains(start, "\"argv\"") || contains(start, "\"trials\""));
    }
    if (!is_vectorlm_log(start)) throw NoResult("it is not a VectorLM log");
    return true;
  }

  bool read_file(const Path& path) {
    const std::string file = path.string();
    std::string text = read_text_file(path, kLargestFile);
    if (is_vectorlm_log(text)) {
      ImportedAttempt record = read_vectorlm_log(text, file, skip_);
      add(fmt::format("{}-{}", digest(text), skip_), {std::move(record)});
    } else if (trim(text).starts_with('{')) {
      return read_json(path, std::move(text));
    } else if (const std::string lower = lowercase(text.substr(0, 16384));
               contains(lower, "training.throughput(samples/s)") &&
               !contains(lower, "experiment")) {
      const std::string config = read_beside(path, "hydra_config.yaml");
      const Json settings = as_json(parse_yaml(config, path.parent_path() / "hydra_config.yaml"));
      add(digest(text + config), {read_optimum_row(settings, text, file)});
    } else if (contains(lower, "per process batch size")) {
      add(digest(text), read_optimum_summary(text, file));
    } else {
      return false;
    }
    return true;
  }

  bool read_json(const Path& path, std::string text) {
    const std::string file = path.string();
    const Json json = parse_json(text, file);
    const auto add_report = [&](const Json& config, const Json& report) {
      add(digest(dump_json(config) + dump_json(report)),
          {read_optimum_report(config, report, file)});
    };
    if (json.contains("schema") && json.contains("trials")) {
      if (seen_.insert(digest(text)).second) files_.documents.push_back({file, std::move(text)});
    } else if (is_graphcore_results(json)) {
      add(digest(text), read_graphcore_results(json, file));
    } else if (json.contains("config") && json.contains("report")) {
      add_report(json["config"], json["report"]);
    } else if (json.contains("train") || path.filename() == "benchmark_report.json") {
      const std::string config = read_beside(path, "benchmark_config.json");
      add_report(parse_json(config, path.parent_path() / "benchmark_config.json"), json);
    } else {
      return false;
    }
    return true;
  }

  static std::string read_beside(const Path& file, const std::string& name) {
    if (!is_present(file.parent_path() / name)) {
      throw NoResult(fmt::format("the {} that says what was run is not beside it", name),
                     "keep each job's folder whole", {file.string()});
    }
    return read_text_file(file.parent_path() / name);
  }

  /// A copy of a file is no repeat of its measurements.
  void add(const std::string& content, ImportedAttempts records) {
    if (!seen_.insert(content).second) return;
    std::move(records.begin(), records.end(), std::back_inserter(records_));
  }

  size_t skip_;
  ImportedAttempts records_;
  std::set<std::string> seen_;
  ImportedFiles files_;
};

}  // namespace

ImportedFiles read_imports(const std::vector<Path>& paths, size_t skip) {
  Reader reader(skip);
  for (const Path& path : paths) reader.read_path(path);
  return reader.finish();
}

}  // namespace trainmark
