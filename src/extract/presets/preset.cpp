#include "extract/presets/preset.h"

#include <algorithm>

#include "base/text.h"
#include "extract/patterns/catalogue.h"

namespace trainmark {
namespace {

SpeedLine load_speed(const CatalogueEntry& entry) {
  entry.allow({"about", "pattern", "unit", "scope", "running_average", "uncounted", "pause",
               "whole_run", "warning"});
  SpeedLine speed{.pattern = entry.pattern("pattern"),
                  .unit = entry.text("unit"),
                  .scope = entry.choice_as<Scope>("scope", {"global", "per-device", "unknown"}),
                  .running_average = entry.flag("running_average"),
                  .uncounted = entry.number("uncounted"),
                  .pause = entry.optional_pattern("pause"),
                  .whole_run = entry.flag("whole_run"),
                  .warning = entry.text("warning")};

  const std::vector<std::string> known{"rate", "pace",    "seconds",  "milliseconds",
                                       "step", "count",   "elapsed",  "clock",
                                       "bar",  "restart", "step_rate"};
  const std::vector<std::string> groups = speed.pattern.group_names();
  for (const std::string& group : groups) {
    if (std::ranges::count(known, group) > 0) continue;
    entry.refuse("pattern", fmt::format("unknown group \"{}\"", group), suggest(group, known));
  }
  const auto has = [&](const char* group) { return std::ranges::count(groups, group) > 0; };
  speed.is_rate = has("rate") || has("pace");
  if (speed.is_rate == (has("seconds") || has("milliseconds"))) {
    entry.refuse("pattern", "a speed's pattern must capture either a rate or a step's time",
                 "write (?P<rate>{number}), (?P<seconds>{number}) or (?P<milliseconds>{number})");
  }
  if (speed.is_rate && speed.unit.empty()) {
    entry.refuse("pattern", "a rate needs its unit", R"(add "unit": "tokens/s")");
  }
  if (speed.running_average && !has("count")) {
    entry.refuse("pattern", "a running average can be undone only with a counter",
                 "capture the steps or tokens so far as (?P<count>\\d+)");
  }
  if (!speed.is_rate) speed.unit = "s";
  return speed;
}

Preset read_preset(const CatalogueEntry& entry, std::vector<std::string> names) {
  Preset preset{.names = std::move(names),
                .detect = entry.optional_pattern("detect"),
                .ignore = entry.optional_pattern("ignore")};
  for (const CatalogueEntry& speed : entry.entries("speed")) {
    preset.speeds.push_back(load_speed(speed));
  }
  preset.reader = entry.choice_as<Preset::Reader>("reader", {"none", "general", "bars", "mlperf"});
  if (preset.speeds.empty() && preset.reader == Preset::Reader::none)
    entry.refuse("speed", "a preset lacks its \"speed\"");
  for (const CatalogueEntry& loss : entry.entries("loss")) {
    loss.allow({"about", "pattern"});
    preset.losses.push_back(loss.pattern("pattern"));
  }
  return preset;
}

}  // namespace

std::vector<Preset> load_presets(const std::string& name) {
  const std::string wanted = lowercase(trim(name));
  std::vector<Preset> presets;
  std::vector<std::string> known{"auto"};
  read_catalogue("presets.json", [&](const CatalogueEntry& entry) {
    entry.allow({"name", "aliases", "about", "detect", "ignore", "speed", "loss", "reader"});
    std::vector<std::string> names{lowercase(entry.text("name"))};
    if (names[0].empty()) entry.refuse("name", "a preset lacks its \"name\"");
    if (std::ranges::count(known, names[0]) > 0) return;  // The user's own has taken its place.
    known.push_back(names[0]);
    for (const std::string& alias : entry.texts("aliases")) names.push_back(lowercase(alias));
    if (wanted == "auto") {
      presets.push_back(read_preset(entry, names));
      // Only the user can vouch for a bar that nothing marks as one of training.
      if (presets.back().reader == Preset::Reader::bars) presets.back().reader = {};
    } else if (std::ranges::count(names, wanted) > 0) {
      presets.push_back(read_preset(entry, names));
      presets.back().detect.reset();
    }
  });
  if (!presets.empty()) return presets;
  throw InputError(fmt::format("unknown preset \"{}\"", name), suggest(wanted, known));
}

}  // namespace trainmark
