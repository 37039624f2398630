#include "frontend/model/plan_suite.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "os/files.h"
#include "training/axes.h"
#include "training/point.h"

namespace trainmark {
namespace {

constexpr int64_t kUsualMostDevices = 64;
constexpr int64_t kMostPlannedDevices = 4096;
constexpr int64_t kLargestGlobalBatch = 1 << 20;
constexpr int64_t kUsualPlans = 6;
constexpr double kLargestAmount = 1e18;
constexpr double kHighestPrice = 1e9;
/// Without --global-batch a step has about so many tokens, or else so many samples.
constexpr double kUsualTokensOfStep = 1 << 19;
constexpr int64_t kUsualSamplesOfStep = 256;

/// "2e9", "2B", "500M", "1.5T", "2,000,000".
double read_amount(const std::string& flag, const std::string& typed) {
  std::string text = replace_all(lowercase(trim(typed)), "_", "");
  const std::vector<std::string> groups = split(text, ',');
  if (std::all_of(groups.begin() + 1, groups.end(),
                  [](const auto& each) { return each.size() == 3; })) {
    std::erase(text, ',');
  }
  // As in every count, k is 1,024.
  const std::map<char, double> units{{'k', 1024}, {'m', 1e6}, {'b', 1e9}, {'g', 1e9}, {'t', 1e12}};
  const auto unit = text.empty() ? units.end() : units.find(text.back());
  if (unit != units.end()) text.pop_back();
  const double amount =
      parse_number(trim(text)).value_or(0) * (unit == units.end() ? 1 : unit->second);
  if (amount >= 1 && amount <= kLargestAmount) return amount;
  throw InputError(fmt::format("{} has the value \"{}\"", flag, typed),
                   "give a count such as 500M, 2B or 2e9");
}

const DeviceModel& priced_target(const std::string& name, const std::vector<DeviceModel>& targets) {
  const DeviceModel* row = find_device_model(name);
  std::vector<std::string> names;
  for (const DeviceModel& target : targets) {
    const bool is_file = target.calibrated && Path(target.name).stem() == name;
    if (target.name == name || is_file || (row != nullptr && row->name == target.name))
      return target;
    names.push_back(target.name);
  }
  throw InputError(fmt::format("--price names \"{}\", which is not among --gpu", name),
                   suggest(lowercase(name), names));
}

std::map<std::string, double> read_prices(const std::vector<std::string>& typed,
                                          const std::vector<DeviceModel>& targets) {
  const std::string example =
      "give the price of one device for an hour: --price 2.5, or --price h100=2.5,a100-80gb=1.4";
  std::map<std::string, double> prices;
  for (const std::string& entry : typed) {
    const size_t sign = entry.rfind('=');
    const bool is_for_all = sign == std::string::npos;
    const auto price = parse_number(trim(is_for_all ? entry : entry.substr(sign + 1)));
    if (!price || !(*price > 0) || *price > kHighestPrice) {
      throw InputError(
          fmt::format("--price has \"{}\", which is no price above 0 and up to 1e9", entry),
          example);
    }
    if (is_for_all && typed.size() > 1) {
      throw InputError(fmt::format("--price has \"{}\" without the name of a GPU", entry),
                       example + "; commas part the list, so write 2.5 and not 2,5");
    }
    if (is_for_all) {
      for (const DeviceModel& target : targets) prices[target.name] = *price;
      continue;
    }
    const std::string& name = priced_target(std::string(trim(entry.substr(0, sign))), targets).name;
    if (prices.try_emplace(name, *price).first->second != *price) {
      throw InputError(fmt::format("--price gives {} two prices", name), "keep one of them");
    }
  }
  for (const DeviceModel& target : targets) {
    if (prices.empty() || prices.contains(target.name)) continue;
    throw InputError(
        fmt::format("--price has no price for {}", target.name),
        fmt::format("add {}=PRICE, or leave out --price to compare GPU-hours", target.name));
  }
  return prices;
}

/// Up to a node every count, and then whole nodes.
std::vector<std::string> device_counts(int64_t most, int64_t node) {
  std::vector<std::string> counts;
  for (int64_t count = 1; count <= most; count += count < node ? 1 : node) {
    counts.push_back(std::to_string(count));
  }
  return counts;
}

void check_one_training(const ModelStudy& study, const std::vector<DeviceModel>& targets) {
  for (const auto& [axis, values] : study.axes) {
    if (values.size() < 2 || is_among(axis, {"devices", "parallel", "checkpointing", "batch"}))
      continue;
    throw InputError(fmt::format("--{} has several values, and a plan is for one training", axis),
                     "make a plan for each");
  }
  if (study.axes.contains("parallel")) {
    for (const std::string& name : study.axes.at("parallel")) {
      if (!find_axis("parallel")->read(name).starts_with("zero")) continue;
      throw InputError("plan cannot price DeepSpeed's " + name,
                       "plan with fsdp and --export deepspeed, or ask `trainmark fit`");
    }
  }
  for (const DeviceModel& target : targets) {
    if (!target.has_known_speed()) {
      throw InputError(fmt::format("--gpu {}: the speed of this device is not known", target.name),
                       "name a kind of GPU, or a file from `trainmark calibrate`");
    }
    if (target.is_cpu && targets.size() > 1) {
      throw InputError(
          fmt::format("--gpu {} is a CPU, which is planned for by itself", target.name));
    }
  }
}

int64_t usual_global_batch(const Trial& trial, const Goal& goal) {
  const auto seq = static_cast<double>(TrainingPoint(trial.parameters).seq);
  const double usual = seq > 0 ? kUsualTokensOfStep / seq : kUsualSamplesOfStep;
  const double all = goal.counts_tokens ? goal.amount / seq : goal.amount;
  return std::llround(
      std::exp2(std::max(std::min(std::round(std::log2(usual)), std::floor(std::log2(all))), 0.0)));
}

}  // namespace

Goal read_goal(const PlanQuestion& question, const std::vector<DeviceModel>& targets) {
  if (question.tokens.has_value() == question.samples.has_value()) {
    throw InputError("plan needs one of --tokens and --samples",
                     "say how much the run trains on, as in --tokens 2B");
  }
  Goal goal{.amount = read_amount(question.tokens ? "--tokens" : "--samples",
                                  question.tokens.value_or(question.samples.value_or(""))),
            .counts_tokens = question.tokens.has_value(),
            .plans = std::max(question.least_plans, kUsualPlans)};
  goal.prices = read_prices(question.prices, targets);
  if (question.deadline && parse_number(*question.deadline)) {
    throw InputError(fmt::format("--deadline {} has no unit", *question.deadline),
                     "write 24h or 3d");
  }
  if (question.deadline) goal.deadline = read_duration("--deadline", *question.deadline);
  return goal;
}

Suite make_plan_suite(ModelStudy study, const PlanQuestion& question,
                      const std::vector<DeviceModel>& targets, Settings& settings,
                      const Describe& describe) {
  check_one_training(study, targets);
  Goal goal = read_goal(question, targets);
  goal.names_layouts =
      study.axes.contains("parallel") && study.axes["parallel"] != std::vector<std::string>{"auto"};
  if (question.max_devices && study.axes.contains("devices")) {
    throw InputError("--devices and --max-devices both choose the counts", "leave one of them out");
  }
  int64_t most =
      question.max_devices ? read_count("--max-devices", *question.max_devices) : kUsualMostDevices;
  if (study.axes.contains("devices")) {
    for (const std::string& count : study.axes["devices"]) {
      most = std::max(most, parse_integer(find_axis("devices")->read(count)).value_or(0));
    }
  }
  if (most > kMostPlannedDevices || settings.global_batch > kLargestGlobalBatch) {
    throw InputError(fmt::format("a plan takes at most {} devices and a global batch of {}",
                                 format_number(kMostPlannedDevices),
                                 format_number(kLargestGlobalBatch)));
  }
  const DeviceModel& first = targets.at(0);
  const int64_t node = devices_per_node(first);
  // A CPU's curves hold only for as many ranks as were measured.
  if (first.is_cpu) study.axes.try_emplace("devices", std::vector{std::to_string(node)});
  goal.names_counts = !study.axes.try_emplace("devices", device_counts(most, node)).second;
  study.axes.try_emplace("checkpointing", std::vector<std::string>{"off", "on"});
  const bool is_full = !study.axes.contains("method") || study.axes["method"].empty() ||
                       find_axis("method")->read(study.axes["method"][0]) == "full";
  study.axes.try_emplace("precision", std::vector<std::string>{first.is_cpu ? "fp32"
                                                               : is_full    ? "bf16-mixed"
                                                                            : "bf16"});

  Suite all{.kind = SuiteKind::plan};
  add_models_for(all, study, targets, describe);
  if (goal.counts_tokens && !all.trials.at(0).parameters.has("seq")) {
    throw InputError("--tokens: this model takes no tokens",
                     "give the size of the run with --samples");
  }
  if (!settings.global_batch) settings.global_batch = usual_global_batch(all.trials.at(0), goal);
  settings.goal = goal;

  Suite suite{.kind = SuiteKind::plan, .workloads = all.workloads};
  for (Trial& trial : all.trials) {
    const bool is_exported = is_among(trial.parameters.get("parallel"), {"none", "ddp", "fsdp"});
    if (question.is_for_export && !is_exported && goal.names_layouts) {
      throw InputError("--export cannot write the layout " + trial.parameters.get("parallel"),
                       "use ddp or fsdp");
    }
    const bool divides = settings.global_batch.value_or(1) % replicas_of(trial) == 0;
    if ((question.is_for_export && !is_exported) || (!divides && !goal.names_counts)) continue;
    // Within a node, groups of shards gain nothing.
    const int64_t group = parse_layout(trial.parameters.get("parallel")).shard;
    if (group > 0 && group < node && !goal.names_layouts) continue;
    trial.origin = suite.trials.size();
    suite.trials.push_back(std::move(trial));
  }
  return suite;
}

}  // namespace trainmark
