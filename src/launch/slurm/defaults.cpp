#include "launch/slurm/defaults.h"

#include "base/text.h"
#include "launch/slurm/options.h"
#include "os/files.h"
#include "os/process.h"

namespace trainmark::slurm {
namespace {

/// The files of defaults that exist, weakest first.
std::vector<Path> config_files() {
  if (const auto named = variable("TRAINMARK_SLURM_CONFIG")) {
    return named->empty() ? std::vector<Path>() : std::vector<Path>{*named};
  }
  Path own = variable("XDG_CONFIG_HOME").value_or("");
  if (own.empty()) own = Path(variable("HOME").value_or("")) / ".config";
  std::vector<Path> files{"/etc/trainmark/slurm.conf", own / "trainmark/slurm.conf"};
  std::erase_if(files, [](const Path& file) {
    std::error_code ignored;
    return !std::filesystem::exists(file, ignored);
  });
  return files;
}

/// Lines of "name = value", with the names of the flags.
void read_config(const Path& file, const std::vector<std::string>& names, Properties& options) {
  int number = 0;
  for (const std::string& line : split(read_text_file(file, mebibytes(1)), '\n')) {
    ++number;
    if (trim(line).empty() || trim(line).starts_with('#')) continue;
    try {
      const size_t equals = line.find('=');
      if (equals == std::string::npos)
        throw InputError("this line has no \"=\"", "write qos = high");
      const std::string name =
          choose("option", replace_all(std::string(trim(line.substr(0, equals))), "_", "-"), names);
      const std::string rest = line.substr(equals + 1);
      std::string value(trim(rest.substr(0, rest.find(" #"))));
      if (name != "sbatch" && value.size() > 1 && value.front() == value.back() &&
          contains("\"'", value.substr(0, 1))) {
        value = value.substr(1, value.size() - 2);
      }
      if (name == "prologue" && value.starts_with("~/")) {
        value.replace(0, 1, variable("HOME").value_or("~"));
      }
      if (name == "prologue" && !value.empty()) value = file.parent_path() / value;
      if (!value.empty()) static_cast<void>(read_options({{name, value}}));
      lay_over(options, name, value);
    } catch (const InputError& fault) {
      throw InputError(fault.what(), fault.hint(), {file, number, 1, line});
    }
  }
}

}  // namespace

void lay_over(Properties& options, const std::string& name, const std::string& value) {
  const bool adds = name == "sbatch" && options.has(name);
  options.set(name, adds ? options.get(name) + " " + value : value);
  if (value.empty() && !adds) options.erase(name);
}

Properties default_options(const std::vector<std::string>& names) {
  Properties options;
  for (const Path& file : config_files()) read_config(file, names, options);
  if (const auto partition = variable("SBATCH_PARTITION"))
    lay_over(options, "partitions", *partition);
  return options;
}

}  // namespace trainmark::slurm
