#include "training/device_table.h"

#include <algorithm>
#include <cctype>

#include "base/embedded.h"
#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "training/device_file.h"

namespace trainmark {
namespace {

using Names = std::vector<std::string>;

std::vector<DeviceModel> read_table() {
  const std::string file = "data/devices.json";
  std::vector<DeviceModel> models;
  for (const Json& row : parse_json(embedded_file(file), file)) {
    DeviceModel& model = models.emplace_back();
    read_field(row, "name", model.name);
    read_field(row, "aliases", model.aliases);
    read_field(row, "products", model.products);
    read_field(row, "has_bf16", model.has_bf16);
    read_field(row, "has_fp8", model.has_fp8);
    read_field(row, "devices_per_card", model.devices_per_card);
    read_field(row, "capability", model.capability);
    read_field(row, "compute_units", model.compute_units);
    read_field(row, "curves_of", model.curves_of);
    read_field(row, "efficiency", model.efficiency);
    model.memory_bandwidth = 1e9 * row.at("gbs").at("memory").get<double>();
    model.link_bandwidth = 1e9 * row.at("gbs").at("link").get<double>();
    model.network_bandwidth = 1e9 * row.at("gbs").at("network").get<double>();
    model.memory.count =
        static_cast<uint64_t>(field_or<double>(row, "memory_gib") * gibibytes(1).value());
    for (const auto& peak : row.at("tflops").items()) {
      model.tflops.emplace_back(peak.key(), peak.value().get<double>());
    }
    for (const std::string& id : field_or<Names>(row, "pci_ids")) {
      model.pci_ids.push_back(std::stoull(id, nullptr, 16));
    }
  }
  return models;
}

/// Letters and digits only, without the brands, which come and go between driver versions.
std::string normalised_name(std::string_view name) {
  std::string text = lowercase(name);
  for (const char* brand : {"nvidia", "tesla", "geforce", "amd", "instinct"}) {
    text = replace_all(text, brand, "");
  }
  std::erase_if(text, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return text;
}

}  // namespace

std::optional<double> DeviceModel::peak_flops(std::string_view precision) const {
  const std::string_view format = precision.substr(0, precision.find('-'));
  for (const auto& [listed, peak] : tflops) {
    if (listed == format) return peak * 1e12;
  }
  return std::nullopt;
}

const std::vector<DeviceModel>& device_models() {
  static const std::vector<DeviceModel> models = read_table();
  return models;
}

const DeviceModel* find_device_model(std::string_view name) {
  const auto matches = [wanted = normalised_name(name)](const std::string& listed) {
    return normalised_name(listed) == wanted;
  };
  for (const DeviceModel& model : device_models()) {
    if (matches(model.name) || std::any_of(model.aliases.begin(), model.aliases.end(), matches) ||
        std::any_of(model.products.begin(), model.products.end(), matches)) {
      return &model;
    }
  }
  return nullptr;
}

const DeviceModel& choose_device_model(std::string_view name) {
  if (const DeviceModel* model = find_device_model(name)) return *model;
  Names all;
  Names family;
  for (const DeviceModel& model : device_models()) {
    all.push_back(model.name);
    if (model.name.starts_with(normalised_name(name) + "-")) family.push_back(model.name);
  }
  if (family.size() > 1) {
    throw InputError(fmt::format("GPU \"{}\" comes in several sizes", name),
                     "name one of: " + join(family, ", "));
  }
  throw InputError(fmt::format("unknown GPU \"{}\"", name), suggest(lowercase(name), all));
}

int64_t devices_per_node(const DeviceModel& device) {
  if (!device.calibrated) return kUsualNodeDevices;
  const int64_t measured = device.calibrated->node_devices;
  const bool spans_nodes = device.calibrated->find("network") != nullptr;
  if (spans_nodes || find_device_model(device.products.at(0)) == nullptr) return measured;
  return std::max(measured, kUsualNodeDevices);
}

DeviceModel target_gpu(std::string_view name) {
  const std::string text = lowercase(trim(name));
  const size_t unit = text.find_first_not_of("0123456789. ");
  const bool is_size = unit != 0 && unit != std::string::npos &&
                       (text.substr(unit) == "gib" || text.substr(unit) == "gb");
  if (is_size) {
    DeviceModel sized = choose_device_model("a100-80gb");
    sized.name = trim(name);
    sized.memory = read_size("--gpu", name);
    sized.tflops.clear();
    return sized;
  }
  try {
    return choose_device_model(name);
  } catch (const InputError& error) {
    throw InputError(error.what(), error.hint() + " (fit also takes a memory: --gpu 48GiB)");
  }
}

std::string why_not_emulated(const DeviceModel& device) {
  return "the emulator poses as NVIDIA's GPUs only, not as " + device.name;
}

DeviceModel target_gpu(const Settings& settings) {
  const auto text = settings.device_files.find(settings.gpu);
  return text ? read_device_file(*text, settings.gpu) : target_gpu(settings.gpu);
}

Settings settings_for(const Suite& suite, const Trial& trial) {
  Settings settings = suite.settings;
  if (suite.traits().predicts) settings.gpu = trial.parameters.get("gpu", settings.gpu);
  return settings;
}

}  // namespace trainmark
