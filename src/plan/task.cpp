#include "plan/task.h"

#include <algorithm>
#include <cmath>

namespace trainmark {

Proposal proposal_to(Action action, Trial trial) {
  return {.attempt = Attempt{.trial = std::move(trial), .action = action}};
}

Proposal proposal_to_record(Trial trial, Outcome outcome, Notice reason) {
  trial.name = shown_name(trial);
  return {.attempt = Attempt{.trial = std::move(trial),
                             .action = Action::record,
                             .outcome = outcome,
                             .reason = std::move(reason)}};
}

Proposal proposal_of_turn(Action action, Trial trial, Rivals field) {
  Proposal proposal = proposal_to(action, std::move(trial));
  proposal.attempt.rivals = std::move(field);
  return proposal;
}

bool fit_side_by_side(const std::vector<const Metrics*>& rivals) {
  double all = 0;
  double room = HUGE_VAL;
  for (const Metrics* metrics : rivals) {
    // The peak of a runtime other than PyTorch is unknown. It holds three copies of the weights, at
    // four bytes each: PyTorch's, the exported file's and its own.
    const double own = value_of(*metrics, "peak_device_memory_bytes")
                           .value_or(3 * 4 * value_of(*metrics, "parameter_count").value_or(0));
    all += own;
    room = std::min(room, own + value_of(*metrics, "memory_headroom_bytes").value_or(HUGE_VAL));
  }
  return all <= 0.8 * room;
}

Contrast contrast_of(const Turns& turns, Rival rival, Rival against) {
  const PairedRatio ratio = turns.ratio(rival, against);
  const auto percent = [](double log) { return 100 * std::expm1(log); };
  Contrast contrast{.rival = rival,
                    .against = against,
                    .change_percent = percent(ratio.log),
                    .rounds = ratio.rounds,
                    .speed = turns.usual_speed(rival, against),
                    .speed_against = turns.usual_speed(against, rival)};
  if (const double reach = ratio.reach(0.025); std::isfinite(percent(ratio.log + reach))) {
    contrast.low = percent(ratio.log - reach);
    contrast.high = percent(ratio.log + reach);
  }
  return contrast;
}

}  // namespace trainmark
