#pragma once

#include "frontend/model/model_suite.h"
#include "training/device_table.h"

namespace trainmark {

/// The devices that --gpu names: rows of the table, sizes, and device files. The settings get the
/// files' text, and as `gpu` the first that can be emulated. Throws InputError.
[[nodiscard]] std::vector<DeviceModel> read_targets(const std::vector<std::string>& typed,
                                                    Settings& settings);

/// Checks the file and keeps its text in the settings. Throws InputError.
DeviceModel load_device_file(const std::string& file, Settings& settings);

/// With several targets, has each trial of the suite once for each, with the parameter `gpu`.
void repeat_for_targets(Suite& suite, const std::vector<DeviceModel>& targets);

/// `add_models` for each target, or for this machine if there is none. `describe` is asked once.
/// Trials have the parameter `gpu` if there are several, or if the suite ranks plans.
void add_models_for(Suite& suite, ModelStudy study, const std::vector<DeviceModel>& targets,
                    const Describe& describe);

}  // namespace trainmark
