#include "report/charts/fit_charts.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "report/views/labels.h"
#include "report/views/prediction_words.h"

namespace trainmark {
namespace {

constexpr size_t kMostStacks = 12;

/// With the batch even where all trials share it, since that may be the answer.
std::string fit_label(const Labels& labels, const TrialResult& trial) {
  if (!labels.by_axes()) return labels.of(trial);
  std::vector<std::string> axes = labels.axes().varying;
  if (std::ranges::count(axes, "gpu") > 0) std::erase(axes, "hardware");
  add_once(axes, "batch");
  return describe_axes(trial, axes);
}

std::string verdict_text(const TrialResult& trial, double capacity) {
  const auto peak = value_of(trial.metrics, "peak_memory_bytes");
  const std::string room = format_bytes(capacity);
  if (trial.outcome == Outcome::ok) {
    return fmt::format("peak {} of {}", format_bytes(peak.value_or(0)), room);
  }
  return peak ? fmt::format("does not fit: peak {} of {}", format_bytes(*peak), room)
              : "does not fit in " + room;
}

/// A script's peak is not split, so neither is that of a model beside it.
std::vector<std::string> part_names(const Trials& trials) {
  if (std::ranges::any_of(trials, &Trial::is_script, &TrialResult::trial)) return {"tensors"};
  const bool has_logits = std::ranges::any_of(
      trials, [](const TrialResult* trial) { return value_of(trial->metrics, "logit_bytes") > 0; });
  return {"weights", "gradients", "optimizer", has_logits ? "other activations" : "activations",
          "logits"};
}

Stack memory_stack(const Labels& labels, const TrialResult& trial, bool is_split) {
  const auto bytes = [&](std::string_view name) {
    return std::max(value_of(trial.metrics, name).value_or(0), 0.0);
  };
  const double logits = std::min(bytes("logit_bytes"), bytes("activation_bytes"));
  std::vector<double> values{bytes("weight_bytes"), bytes("gradient_bytes"),
                             bytes("optimizer_bytes"), bytes("activation_bytes") - logits, logits};
  if (!is_split) values = {bytes("peak_memory_bytes")};
  return {.label = fit_label(labels, trial),
          .text = verdict_text(trial, bytes("capacity_bytes")),
          .values = std::move(values),
          .reserve = bytes("reserve_bytes"),
          .capacity = bytes("capacity_bytes"),
          .exceeds = trial.outcome != Outcome::ok};
}

bool peaks_before_gradients(const TrialResult* trial) {
  return trial->trial.parameters.get("mode") != "infer" &&
         value_of(trial->metrics, "gradient_bytes") == 0;
}

/// Explains absent gradients, the grey, and a bar that ends before the line but does not fit.
std::string memory_caption(const std::vector<Stack>& stacks, bool lacks_gradients) {
  std::vector<std::string> sentences;
  if (lacks_gradients)
    sentences.emplace_back("A bar without gradients peaks before they are made.");
  for (const Stack& stack : stacks) {
    if (stack.reserve > 0) {
      add_once(sentences, "The reserve is for the runtime and for fragmentation.");
    }
    if (!stack.exceeds || stack.total() + stack.reserve > stack.capacity) continue;
    add_once(sentences, stack.total() > 0
                            ? "A peak below the line does not fit if the runtime and fragmentation "
                              "need more than is left."
                            : "An empty bar ran out of memory before its peak was known.");
  }
  return join(sentences, " ");
}

}  // namespace

std::vector<StackedChart> fit_memory_charts(const Result& result) {
  const Labels labels(result);
  Trials trials = all_trials(result);
  std::erase_if(trials, [](const TrialResult* trial) {
    return !(value_of(trial->metrics, "capacity_bytes") > 0) ||
           (trial->outcome != Outcome::ok && trial->outcome != Outcome::predicted_out_of_memory);
  });
  std::vector<StackedChart> charts;
  for (size_t at = 0; at < trials.size(); at += kMostStacks) {
    StackedChart& chart = charts.emplace_back(
        StackedChart{"Predicted memory on the fullest device", part_names(trials)});
    const size_t count = std::min(kMostStacks, trials.size() - at);
    const auto some = std::span(trials).subspan(at, count);
    const bool is_split = chart.names.size() > 1;
    for (const TrialResult* trial : some) {
      chart.stacks.push_back(memory_stack(labels, *trial, is_split));
    }
    if (count < trials.size()) {
      chart.title += fmt::format(" ({} to {} of {})", at + 1, at + count, trials.size());
    }
    chart.caption =
        memory_caption(chart.stacks, is_split && std::ranges::any_of(some, peaks_before_gradients));
  }
  return charts;
}

BarChart fit_speed_chart(const Result& result) {
  const Labels labels(result);
  BarChart chart{.title = "Predicted speed, without loading data", .whiskers = "ranges"};
  for (const char* name : {"tokens_per_second", "samples_per_second"}) {
    for (const TrialResult& trial : result.trials) {
      const Metric* rate = find_metric(trial.metrics, name);
      if (trial.outcome != Outcome::ok || rate == nullptr || !rate->value) continue;
      chart.caption = full_heading(column_for(*rate));
      chart.bars.push_back(
          {fit_label(labels, trial), *rate->value, rate->low, rate->high, format_predicted(*rate)});
    }
    if (!chart.bars.empty()) break;
  }
  return chart;
}

}  // namespace trainmark
