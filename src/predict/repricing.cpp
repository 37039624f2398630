#include "predict/repricing.h"

#include "base/json.h"
#include "predict/pricing.h"
#include "predict/recording.h"

namespace trainmark {

Json reprice(const Json& question) {
  const Json& steps = question.at("steps");
  std::vector<StepRecord> records;
  for (const Json& step : steps) {
    records.push_back(
        resized(question.at("records").at(step.at("record").get<size_t>()).get<StepRecord>(),
                parse_layout(step.at("layout").get<std::string>()), step.at("recorded_devices"),
                step.at("devices")));
  }
  Json answer = Json::array();
  for (const Json& changes : question.at("constants")) {
    PricingConstants constants = pricing_constants();
    changes.get_to(constants);
    std::map<std::string, Speeds> speeds;
    Json prices = Json::array();
    for (size_t at = 0; at < steps.size(); ++at) {
      const Json& step = steps[at];
      const auto gpu = step.at("gpu").get<std::string>();
      if (!speeds.contains(gpu)) {
        speeds[gpu] =
            speeds_of(choose_device_model(gpu), std::nullopt, constants).value_or(Speeds());
      }
      const StepTime time =
          price_step(records[at], speeds[gpu], step.at("batch"), step.at("accumulate"), constants);
      const auto [least, most] = constants.range(speeds[gpu].basis);
      prices.push_back(time.missing_curve.empty()
                           ? Json{time.seconds, least * time.seconds, most * time.seconds}
                           : Json());
    }
    answer.push_back(std::move(prices));
  }
  return answer;
}

}  // namespace trainmark
