#include "training/device_file.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/codec.h"

namespace trainmark {
namespace {

constexpr const char* kFormatKey = "trainmark_device";
constexpr int64_t kDeviceFileFormat = 1;

constexpr const char* kMakeAnew = "`trainmark calibrate` writes a new one";

Json parse_device_file(std::string_view text, const std::string& file) {
  try {
    return parse_json(text, file);
  } catch (const InputError& fault) {
    throw InputError(fault.what(), kMakeAnew, fault.place());
  }
}

class DeviceFileReader {
 public:
  DeviceFileReader(std::string_view text, const std::string& file)
      : text_(text), file_(file), json_(parse_device_file(text, file)) {}

  [[nodiscard]] DeviceModel read() const {
    if (!json_.is_object() || !json_.contains(kFormatKey)) refuse("", "this is no device file");
    if (number(kFormatKey, 1, 1e9) > kDeviceFileFormat) {
      refuse(kFormatKey, "a newer trainmark wrote this file", "upgrade trainmark");
    }
    const Json type = json_.value("type", Json());
    if (type != "cpu" && type != "cuda") refuse("type", R"("type" must be "cuda" or "cpu")");
    const Json product = json_.value("product", Json());
    if (!product.is_string()) refuse("product", R"("product" must be the device's name)");

    DeviceModel device{.name = file_,
                       // The emulator's variable parts its fields by semicolons.
                       .products = {replace_all(printable(product.get<std::string>()), ";", ",")},
                       .memory = {static_cast<uint64_t>(number("memory_bytes", 1e6, 1e15))},
                       .capability = static_cast<int64_t>(number("capability", 0, 1000)),
                       .compute_units = static_cast<uint64_t>(number("compute_units", 1, 1e5)),
                       .is_cpu = type == "cpu"};
    Speeds speeds{.is_gpu = !device.is_cpu,
                  .launch_seconds = number("launch_seconds", 1e-8, 1),
                  .node_devices = static_cast<int64_t>(number("node_devices", 1, 1024))};
    const Json curves = json_.value("curves", Json());
    if (!curves.is_object()) refuse("curves", R"("curves" must hold a curve for each name)");
    for (const auto& each : curves.items()) speeds.curves[each.key()] = curve(each.key());
    for (const char* name : {"product fp32", "streamed fp32"}) {
      if (speeds.find(name) == nullptr)
        refuse("curves", fmt::format("the curve \"{}\" is missing", name));
    }
    device.has_bf16 = speeds.find("product bf16") != nullptr;
    device.has_fp8 = speeds.find("product fp8") != nullptr;
    device.calibrated = std::move(speeds);
    return device;
  }

 private:
  [[noreturn]] void refuse(const std::string& key, const std::string& cause,
                           const char* hint = kMakeAnew) const {
    Place place{file_};
    if (const size_t at = text_.find('"' + key + '"'); at != std::string_view::npos) {
      place.line = 1 + static_cast<int>(std::ranges::count(text_.substr(0, at), '\n'));
    }
    throw InputError(cause, hint, place);
  }

  static bool is_within(const Json& value, double least, double most) {
    return value.is_number() && value.get<double>() >= least && value.get<double>() <= most;
  }

  [[nodiscard]] double number(const char* key, double least, double most) const {
    if (!is_within(json_.value(key, Json()), least, most)) {
      refuse(key, fmt::format("\"{}\" must be a number from {:g} to {:g}", key, least, most));
    }
    return json_.at(key).get<double>();
  }

  [[nodiscard]] RateCurve curve(const std::string& name) const {
    const Json& points = json_.at("curves").at(name);
    RateCurve read;
    for (const Json& point : points) {
      const double before = read.points.empty() ? 0 : read.points.back()[0];
      if (!point.is_array() || point.size() != 2 || !is_within(point[0], before + 1, 1e20) ||
          !is_within(point[1], 1e3, 1e18)) {
        break;
      }
      read.points.push_back({point[0].get<double>(), point[1].get<double>()});
    }
    if (!points.is_array() || points.empty() || read.points.size() != points.size()) {
      refuse(name, fmt::format("point {} of the curve \"{}\" must be [size, rate], with a size "
                               "above the one before and a rate from 1e3 to 1e18",
                               read.points.size() + 1, name));
    }
    return read;
  }

  std::string_view text_;
  const std::string& file_;
  Json json_;
};

}  // namespace

DeviceModel read_device_file(std::string_view text, const std::string& file) {
  return DeviceFileReader(text, file).read();
}

std::string write_device_file(const DeviceModel& device, const Properties& made_with) {
  const Speeds speeds = device.calibrated.value_or(Speeds());
  const Json head{{kFormatKey, kDeviceFileFormat},
                  {"product", device.products.at(0)},
                  {"type", device.is_cpu ? "cpu" : "cuda"},
                  {"memory_bytes", device.memory},
                  {"capability", device.capability},
                  {"compute_units", device.compute_units},
                  {"node_devices", speeds.node_devices},
                  {"launch_seconds", speeds.launch_seconds},
                  {"made_with", made_with}};
  std::string text = "{\n";
  for (const auto& each : head.items()) {
    text += fmt::format("  {}: {},\n", dump_json(each.key()), dump_json(each.value()));
  }
  std::vector<std::string> curves;
  for (const auto& [name, curve] : speeds.curves) {
    std::vector<std::string> points;
    points.reserve(curve.points.size());
    for (const auto& [size, rate] : curve.points) {
      points.push_back(fmt::format("[{:.4g}, {:.4g}]", size, rate));
    }
    curves.push_back(fmt::format("    {}: [{}]", dump_json(name), join(points, ", ")));
  }
  return text + "  \"curves\": {\n" + join(curves, ",\n") + "\n  }\n}\n";
}

}  // namespace trainmark
