#include "core/step_record.h"

#include "base/json.h"
#include "base/text.h"

namespace trainmark {

bool Operation::is_collective() const {
  return is_among(kind, {"all-gather", "reduce-scatter", "all-reduce", "all-to-all", "send"});
}

Operation read_operation(const Json& row) {
  Operation operation{.kind = row.at(0),
                      .variant = row.at(1),
                      .format = row.at(2),
                      .bytes = {row.at(4).get<double>()},
                      .count = {row.at(5).get<double>()}};
  for (size_t at = 0; at < row.at(3).size(); ++at) row[3][at].get_to(operation.sizes.at(at).fixed);
  return operation;
}

StepRecord read_whole_step(const Json& phases) {
  StepRecord record;
  for (const Json& given : phases) {
    RecordedPhase& phase = record.phases.emplace_back();
    given.at("phase").get_to(phase.name);
    for (const Json& row : given.at("operations")) phase.operations.push_back(read_operation(row));
  }
  return record;
}

StepRecord read_script_step(const Json& event) {
  StepRecord record = read_whole_step(event.at("work"));
  read_field(event, "samples", record.samples);
  read_field(event, "tokens", record.tokens);
  read_field(event, "ranks", record.ranks);
  return record;
}

// A step has hundreds of unlike operations, so each is stored as one short row.
void to_json(Json& json, const Operation& value) {
  json = Json::array({value.kind, value.variant, value.format});
  const auto& [a, b, c, d] = value.sizes;
  for (const BatchLine& line : {value.count, value.bytes, a, b, c, d}) {
    json.push_back(line.fixed);
    json.push_back(line.per_sample);
  }
}

void from_json(const Json& json, Operation& value) {
  value = {.kind = json.at(0), .variant = json.at(1), .format = json.at(2)};
  size_t at = 3;
  auto& [a, b, c, d] = value.sizes;
  for (BatchLine* line : {&value.count, &value.bytes, &a, &b, &c, &d}) {
    json.at(at++).get_to(line->fixed);
    json.at(at++).get_to(line->per_sample);
  }
}

// clang-format off
TRAINMARK_JSON_FIELDS(RecordedPhase, FIELD(name) FIELD(repeat) FIELD(stage) FIELD(operations))
TRAINMARK_JSON_FIELDS(StepRecord,
  FIELD(phases) FIELD(exchange) FIELD(stages) FIELD(gpu) FIELD(samples) FIELD(tokens)
  FIELD(ranks))
// clang-format on

}  // namespace trainmark
