#include "probe/environment.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/version.h"
#include "os/process.h"
#include "probe/gpu.h"
#include "probe/host.h"
#include "probe/system_files.h"

namespace trainmark {
namespace {

/// Names, or their starts, of the variables that affect speed.
constexpr std::string_view kSpeedVariables[] = {
    "CUBLAS_",
    "CUDA_DEVICE_",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "GOMP_",
    "HIP_FORCE_DEV_KERNARG",
    "HIP_VISIBLE_DEVICES",
    "HSA_",
    "KMP_",
    "LD_PRELOAD",
    "MALLOC_",
    "MIOPEN_",
    "MKL_",
    "NCCL_",
    "NVIDIA_TF32_OVERRIDE",
    "OMP_",
    "ONEDNN_",
    "OPENBLAS_",
    "PYTORCH_ALLOC_CONF",
    "PYTORCH_CUDA_ALLOC_CONF",
    "PYTORCH_HIP_ALLOC_CONF",
    "PYTORCH_NO_CUDA_MEMORY_CACHING",
    "PYTORCH_TUNABLEOP_",
    "RCCL_",
    "ROCR_VISIBLE_DEVICES",
    "TORCHDYNAMO_",
    "TORCHINDUCTOR_",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "TORCH_BLAS_",
    "TORCH_CUDNN_",
    "TORCH_NCCL_",
};

/// Gives what the worker's describe.py does, from torch's version file and the names of metadata
/// folders, which is several times faster than importlib.metadata.
constexpr const char* kVersionScript = R"script(
import os, sys
print("python", sys.version.split()[0])
found, torch = {}, {}
for folder in filter(os.path.isdir, sys.path):
    for entry in os.listdir(folder) if os.access(folder, os.R_OK) else ():
        stem, ending = os.path.splitext(entry)
        if ending in (".dist-info", ".egg-info") and "-" in stem:
            name, version = stem.split("-")[:2]
            found.setdefault(name.lower().replace("_", "-"), version)
        if entry == "torch" and not torch:
            try:
                exec(open(os.path.join(folder, entry, "version.py")).read(), torch)
            except Exception:
                torch = {}
found.update(torch=torch.get("__version__", found.get("torch")))
found.update(cuda=torch.get("cuda"), rocm=torch.get("hip"))
wanted = "torch cuda rocm transformers peft accelerate bitsandbytes gptqmodel optimum deepspeed"
for name in filter(found.get, wanted.split() + ["flash-attn"]):
    print(name, found[name])
)script";

bool may_be_secret(std::string_view name, std::string_view value) {
  for (const char* word : {"TOKEN", "SECRET", "KEY", "PASS", "CREDENTIAL", "AUTH", "URL"}) {
    if (contains(name, word)) return true;
  }
  return contains(value, "://");
}

void add_speed_variables(Properties& environment) {
  std::vector<std::pair<std::string, std::string>> found;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('='));
    const std::string_view value = text.substr(std::min(name.size() + 1, text.size()));
    if (affects_speed(name) && !may_be_secret(name, value)) found.emplace_back(name, value);
  }
  std::sort(found.begin(), found.end());
  for (const auto& [name, value] : found) environment.set("$" + name, value);
}

/// Standard output; nothing if the program fails.
std::optional<std::string> output_of(const Program& program) {
  try {
    const Output output = capture(program, Seconds(30));
    return output.succeeded() ? std::optional(output.out) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string git_commit(const std::string& directory) {
  std::error_code ignored;
  for (Path folder = directory; folder.has_relative_path(); folder = folder.parent_path()) {
    if (!std::filesystem::exists(folder / ".git", ignored)) continue;
    const auto head = output_of({.words = {"git", "rev-parse", "HEAD"}, .directory = directory});
    return std::string(trim(head.value_or("")));
  }
  return {};
}

/// "2 files, #1a2b3c4d": how the tracked files differ from the commit. "unknown" if git fails.
std::string git_changes(const std::string& directory) {
  // `git diff` would write the user's index.
  const auto output =
      output_of({.words = {"git", "diff-index", "--patch", "--full-index", "HEAD", "--"},
                 .directory = directory});
  if (!output) return "unknown";
  const std::string patch = "\n" + *output;
  size_t files = 0;
  for (size_t at = 0; (at = patch.find("\ndiff --git ", at)) != std::string::npos; ++at) ++files;
  return files == 0 ? "none"
                    : fmt::format("{}, #{}", plural(files, "file"), short_digest(patch, 8));
}

}  // namespace

bool affects_speed(std::string_view name) {
  return std::ranges::any_of(kSpeedVariables,
                             [&](std::string_view start) { return name.starts_with(start); });
}

Properties capture_environment(const std::string& directory) {
  Properties environment;
  const auto set = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) environment.set(name, value);
  };
  utsname system{};
  uname(&system);
  const std::string release =
      text_field(read_trimmed(system_path("etc/os-release")), "PRETTY_NAME");
  set("trainmark", std::string(version()));
  set("host", system.nodename);
  set("os", fmt::format("{}{}{} {}", replace_all(release, "\"", ""), release.empty() ? "" : ", ",
                        system.sysname, system.release));
  set("cpu", cpu_name());
  const auto cores = static_cast<double>(allowed_cores().size());
  set("cores", fmt::format("{:g}", std::min(cores, cpu_quota().value_or(CpuQuota{cores}).cores)));
  if (const auto memory = usable_memory()) set("memory", format_bytes(memory->value()));

  const std::unique_ptr<GpuDriver> driver = open_gpu_driver();
  const VisibleGpus visible = visible_gpus(*driver);
  if (!visible.gpus.empty()) {
    const std::vector<Gpu>& candidates = visible.is_exact ? visible.gpus : driver->gpus;
    set("gpu", list_distinct(candidates, &Gpu::name));
    set("gpu_count", std::to_string(visible.gpus.size()));
    set("driver", driver->version);
    set("interconnect", list_distinct(candidates, &Gpu::interconnect));
  }
  set("git_commit", git_commit(directory));
  if (environment.has("git_commit")) set("git_changes", git_changes(directory));
  add_speed_variables(environment);
  return environment;
}

Properties python_versions(const std::string& python) {
  Properties versions;
  // Run from the root, so that no file in the user's folder stands in for a module.
  const std::optional<std::string> program = find_program(python);
  if (!program) return versions;
  const std::string lines =
      output_of({.words = {*program, "-c", kVersionScript}, .directory = "/"}).value_or("");
  for (const std::string& line : split_list(lines, '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    // Whatever comes before our first line is a site's greeting.
    if (words.size() == 2 && (words[0] == "python" || !versions.empty())) {
      versions.set(words[0], words[1]);
    }
  }
  return versions;
}

}  // namespace trainmark
