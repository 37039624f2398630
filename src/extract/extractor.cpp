#include "extract/extractor.h"

#include <algorithm>

#include "base/text.h"
#include "core/metric_table.h"
#include "extract/compiled_plan.h"
#include "extract/failures/failure_watch.h"
#include "extract/patterns/expression.h"
#include "extract/patterns/pattern_reader.h"
#include "extract/presets/preset_reader.h"

namespace trainmark {
namespace {

std::vector<std::string> metrics_of_preset(const MetricPlan& plan) {
  return plan.preset.empty() ? std::vector<std::string>() : preset_metrics();
}

void check_preset_rule(const MetricPlan& plan, const MetricRule& rule) {
  const std::vector<std::string> names = metrics_of_preset(plan);
  if (std::ranges::count(names, rule.name) > 0) return;
  throw InputError(fmt::format("metric \"{}\" has no pattern, and no preset gives it", rule.name),
                   names.empty() ? "give it a regexp, or name a preset" : suggest(rule.name, names),
                   rule.place);
}

/// A misspelt name would silently leave the wrong trial best.
void check_directions(const MetricPlan& plan) {
  std::vector<std::string> names = metrics_of_preset(plan);
  for (const MetricRule& rule : plan.rules) names.push_back(rule.name);
  names.emplace_back("wall_seconds");
  for (const auto& [name, way] : plan.better) {
    if (std::ranges::count(names, name) > 0) continue;
    throw InputError(fmt::format("--better names \"{}\", which is no metric", name),
                     suggest(name, names));
  }
}

}  // namespace

Extractor::Extractor(const MetricPlan& plan) : compiled_(std::make_unique<Compiled>()) {
  Compiled& compiled = *compiled_;
  compiled.plan = plan;
  check_directions(plan);
  std::vector<std::vector<std::string>> literals;
  for (const MetricRule& rule : plan.rules) {
    if (rule.source == Source::pattern) {
      compiled.patterns.emplace_back(rule.text, rule.place, Pattern::Captures::numbers);
      literals.push_back(PatternReader(rule, compiled.patterns.back()).literals());
    } else if (rule.source == Source::expression) {
      evaluate(rule.text, rule.place, [](const std::string&, size_t) { return 1.0; });
    } else if (rule.source == Source::preset) {
      check_preset_rule(plan, rule);
    }
  }
  if (!plan.preset.empty()) compiled.presets = load_presets(plan.preset);
  std::ranges::move(PresetReader(compiled.presets).literals(), std::back_inserter(literals));
  compiled.first_failure_watcher = literals.size();
  compiled.signatures = load_signatures();
  std::ranges::move(FailureWatch::literals(compiled.signatures), std::back_inserter(literals));
  compiled.finder = LineFinder(literals);
}

Extractor::~Extractor() = default;

void Extractor::check_names(const Properties& parameters) const {
  const MetricPlan& plan = compiled_->plan;
  std::vector<std::string> names = metrics_of_preset(plan);
  for (const auto& [name, value] : parameters) names.push_back(name);
  for (const MetricRule& rule : plan.rules) {
    if (rule.source != Source::expression) names.push_back(rule.name);
  }
  for (const MetricRule& rule : plan.rules) {
    if (rule.source != Source::expression) continue;
    evaluate(rule.text, rule.place, [&](const std::string& name, size_t offset) {
      if (std::ranges::count(names, name) > 0) return 1.0;
      throw InputError(
          fmt::format("{{{}}} is neither a parameter nor a metric before {}", name, rule.name),
          suggest(name, names), place_within(rule.text, offset, rule.place));
    });
    names.push_back(rule.name);
  }
}

}  // namespace trainmark
