#include "probe/diagnosis.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "os/process.h"
#include "probe/host.h"
#include "training/axes.h"
#include "training/device_table.h"
#include "training/rules.h"

namespace trainmark {
namespace {

using Checks = std::vector<Check>;

Check describe_card(const std::vector<Gpu>& devices) {
  const Gpu& first = devices.front();
  std::vector<std::string> indices;
  indices.reserve(devices.size());
  for (const Gpu& gpu : devices) indices.push_back(std::to_string(gpu.index));
  std::vector<std::string> facts{first.name};
  if (first.devices_per_card > 1) {
    facts.push_back(fmt::format("one card with {} devices", first.devices_per_card));
  }
  if (first.memory) {
    facts.push_back(format_bytes(first.memory->value()) + (devices.size() > 1 ? " each" : ""));
  }
  if (!first.interconnect.empty()) facts.push_back(first.interconnect);
  if (find_device_model(first.name) == nullptr) facts.emplace_back("peak unknown, so no MFU");
  return {"machine", "GPU " + join(indices, ", "), true, join(facts, ", ")};
}

Check explain_no_gpu(const GpuDriver& driver) {
  if (!driver.gpus.empty()) {
    return {"machine", "GPU", false, plural(driver.gpus.size(), "GPU") + " hidden by a variable",
            "unset CUDA_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES"};
  }
  if (driver.fault.empty()) {
    return {"machine", "GPU", false, "none found; trials run on the CPU",
            "if there is one, install its driver, or pass it to your container"};
  }
  return {"machine", "GPU", false, driver.fault,
          driver.vendor == Vendor::nvidia
              ? "reboot after a driver update, or reinstall the driver until nvidia-smi works"
              : "join the render group, or give the container /dev/kfd and /dev/dri"};
}

void check_machine(const Properties& environment, const GpuDriver& driver, Checks& checks) {
  checks.push_back({"machine", "system", true, environment.get("os")});
  checks.push_back(
      {"machine", "CPU", true,
       fmt::format("{}, {} cores, {}", environment.get("cpu"), environment.get("cores"),
                   environment.get("memory", "unknown memory"))});
  PackageEnergy energy;
  if (energy.joules()) {
    checks.push_back({"machine", "CPU energy", true, "RAPL"});
  } else if (energy.has_counters()) {
    checks.push_back({"machine", "CPU energy", false, "only root may read the RAPL counters",
                      "sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj"});
  } else {
    checks.push_back({"machine", "CPU energy", false, "no RAPL counters",
                      "sudo modprobe intel_rapl_msr; most virtual machines have none"});
  }
  const VisibleGpus visible = visible_gpus(driver);
  std::map<size_t, std::vector<Gpu>> cards;
  for (const Gpu& gpu : visible.gpus) {
    cards[gpu.devices_per_card > 1 ? gpu.card : gpu.handle].push_back(gpu);
  }
  if (cards.empty()) checks.push_back(explain_no_gpu(driver));
  for (const auto& [card, devices] : cards) checks.push_back(describe_card(devices));
  if (!driver.version.empty()) checks.push_back({"machine", "driver", true, driver.version});
  if (!visible.is_exact) {
    checks.push_back({"machine", "GPU order", false, "CUDA may number these unlike cards otherwise",
                      "export CUDA_DEVICE_ORDER=PCI_BUS_ID"});
  }
}

void check_python(const PythonState& python, const GpuDriver& driver, Checks& checks) {
  if (python.versions.empty()) {
    checks.push_back({"python", "python", false, python.program + " does not run",
                      "name one that does with --python or $TRAINMARK_PYTHON; sweep, run and scan "
                      "need none"});
    return;
  }
  Properties versions = python.versions;
  if (python.inventory) versions.merge(python.inventory->versions);
  checks.push_back({"python", "python", true, versions.get("python") + " at " + python.program});
  const std::string pip = shell_quote(python.program) + " -m pip install ";
  for (const char* package :
       {"torch", "transformers", "peft", "bitsandbytes", "deepspeed", "flash-attn"}) {
    const bool installed = versions.has(package);
    checks.push_back({"python", package, installed, versions.get(package, "not installed"),
                      installed ? "" : pip + package});
  }
  if (!python.inventory) {
    if (!python.fault.empty()) {
      checks.push_back(
          {"python", "worker", false, python.fault, pip + "--force-reinstall torch transformers"});
    }
    return;
  }
  for (const char* toolkit : {"cuda", "rocm"}) {
    if (versions.has(toolkit)) checks.push_back({"python", toolkit, true, versions.get(toolkit)});
  }
  const size_t seen = python.inventory->gpus.size();
  const std::vector<Gpu> visible = visible_gpus(driver).gpus;
  const size_t present = visible.size();
  const bool has_mig =
      driver.vendor == Vendor::nvidia && std::ranges::any_of(visible, &Gpu::is_partition);
  if (const std::string& fault = python.inventory->gpu_fault; !fault.empty()) {
    checks.push_back({"python", "GPUs in torch", false, fault, python.inventory->gpu_cure});
  } else if (seen > 0 && seen < present && has_mig) {
    checks.push_back(
        {"python", "GPUs in torch", true,
         fmt::format("{} of {}, as CUDA gives a process one MIG instance; --jobs uses the others",
                     seen, present)});
  } else if (seen < present) {
    checks.push_back({"python", "GPUs in torch", false, fmt::format("{} of {}", seen, present),
                      fmt::format("install a build of torch for {} that this driver supports",
                                  driver.vendor == Vendor::nvidia ? "CUDA" : "ROCm")});
  }
}

Check check_mix(const std::string& section, const std::string& name, const Properties& parameters,
                const PythonState& python) {
  if (!python.inventory) return {section, name, false, "needs torch and transformers"};
  if (!python.inventory->gpus.empty() && !python.inventory->gpu_fault.empty()) {
    return {section, name, false, "torch cannot use this GPU", python.inventory->gpu_cure};
  }
  const ModelFacts any_model{.has_tp_plan = true};
  const auto reason =
      why_unsupported(TrainingPoint(parameters), target_of(any_model, *python.inventory));
  if (!reason) {
    return {section, name, true, python.inventory->gpus.empty() ? "on the CPU" : "on the GPU"};
  }
  return {
      section, name, false, reason->cause,
      reason->hint.empty() ? "try it on the CPU with --device cpu, or use --slurm" : reason->hint};
}

}  // namespace

Checks diagnose(const Properties& environment, const GpuDriver& driver, const PythonState& python) {
  Checks checks;
  check_machine(environment, driver, checks);
  check_python(python, driver, checks);
  for (const std::string& method : find_axis("method")->choices) {
    checks.push_back(check_mix("method", method, {{"method", method}}, python));
  }
  std::vector<Layout> layouts;
  for (const std::string& name : example_layouts()) layouts.push_back(parse_layout(name));
  std::ranges::stable_sort(layouts, {}, &Layout::is_deepspeed);  // PyTorch's own come first.
  for (const Layout& layout : layouts) {
    const int64_t devices = layout.named_devices() * (layout.is_data_parallel() ? 2 : 1);
    const Properties parameters{{"parallel", layout.name()}, {"devices", std::to_string(devices)}};
    checks.push_back(check_mix("layout", layout.name(), parameters, python));
  }
  const std::optional<std::string> sbatch = find_program("sbatch");
  checks.push_back({"tool", "sbatch", sbatch.has_value(), sbatch.value_or("not on PATH"),
                    sbatch ? "" : "only --slurm needs it: run that on a cluster's login node"});
  return checks;
}

}  // namespace trainmark
