#include "workload/script/script_verdict.h"

#include "base/json.h"
#include "base/text.h"

namespace trainmark {
namespace {

constexpr size_t kMostBranches = 3;

std::optional<Notice> unread_data(const ScriptVerdict& verdict) {
  if (verdict.batches_read == 0) {
    return Notice{NoticeCode::data_not_seen,
                  "no DataLoader was seen, so a later batch may be larger than the first ones"};
  }
  if (verdict.awaits_largest) {
    return Notice{NoticeCode::data_not_seen,
                  "the script did not come to step on its largest batch"};
  }
  if (verdict.read_all) return std::nullopt;
  const std::string share =
      verdict.batches > verdict.batches_read
          ? fmt::format("{:.2g}% of the data",
                        std::min(99.0, 100 * static_cast<double>(verdict.batches_read) /
                                           static_cast<double>(verdict.batches.value_or(1))))
          : "the start of the data";
  return Notice{NoticeCode::data_not_seen,
                fmt::format("only {} was read, {}", share,
                            verdict.memory.is_uniform ? "in which all batches have one shape"
                                                      : "and a later batch may be larger"),
                "give --read-ahead more time"};
}

}  // namespace

void from_json(const Json& json, ScriptVerdict& value) {
  json.get_to(value.memory);
  read_field(json, "obstacle", value.obstacle);
  read_field(json, "unsupported", value.unsupported);
  read_field(json, "has_ended", value.has_ended);
  read_field(json, "in_evaluation", value.in_evaluation);
  read_field(json, "on_largest", value.on_largest);
  read_field(json, "branches", value.branches);
  read_field(json, "selections", value.selections);
  read_field(json, "awaits_largest", value.awaits_largest);
  read_field(json, "ranks", value.ranks);
  read_field(json, "parameters", value.parameters);
  read_field(json, "trainable", value.trainable);
  read_field(json, "batches_read", value.batches_read);
  read_field(json, "batches", value.batches);
  read_field(json, "read_all", value.read_all);
  read_field(json, "has_evaluated", value.has_evaluated);
  read_field(json, "skipped_saving", value.skipped_saving);
  read_field(json, "records", value.records);
  read_field(json, "is_compiled", value.is_compiled);
}

std::string where_it_ran_out(const ScriptVerdict& verdict, const std::string& place) {
  std::string moment = fmt::format("in step {}", verdict.memory.steps);
  if (verdict.memory.steps == 0) moment = "before its first step";
  if (verdict.on_largest && !verdict.memory.is_uniform && verdict.batches_read > 0) {
    moment = "on the largest batch of its data";
  }
  if (verdict.in_evaluation) moment = "in an evaluation";
  return place.empty() ? moment : fmt::format("{}, at {}", moment, place);
}

Notices what_was_invented(const ScriptVerdict& verdict) {
  Notices notices;
  const auto warn = [&](std::vector<std::string> places, const char* what, const char* hint) {
    if (places.empty()) return;
    places.resize(std::min(places.size(), kMostBranches));
    notices.push_back(
        {NoticeCode::invented_branch, fmt::format("{}, at {}", what, join(places, ", ")), hint});
  };
  warn(verdict.branches, "the model reads values that the emulator invents",
       "if it routes or branches by them, a real GPU may need more");
  warn(verdict.selections, "the script selects by values that the emulator does not know",
       "all were taken to be selected, so a real GPU may need less");
  return notices;
}

Notices what_was_not_seen(const ScriptVerdict& verdict) {
  Notices notices = what_was_invented(verdict);
  if (const auto unread = unread_data(verdict)) notices.push_back(*unread);
  if (!verdict.has_ended) {
    notices.push_back(
        {NoticeCode::run_not_seen,
         fmt::format("only {} ran, so {}", plural(verdict.memory.steps, "step"),
                     verdict.has_evaluated ? "later phases, such as unfreezing, were not seen"
                                           : "no evaluation was seen, nor any later phase"),
         "--steps N carries the script further"});
  }
  if (verdict.is_compiled) {
    notices.push_back(
        {NoticeCode::no_predicted_time, "no time is predicted for a compiled script"});
  }
  if (verdict.ranks > 1) {
    notices.push_back(
        {NoticeCode::run_not_seen,
         fmt::format("rank 0 and its share of the data stood for all {} ranks", verdict.ranks)});
  }
  return notices;
}

}  // namespace trainmark
