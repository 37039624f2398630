#include "frontend/benchmarks_yml/entry_metrics.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace trainmark {
namespace {

constexpr size_t kMostMetrics = 1000;

void read_reduction(const Yaml& type, MetricRule& rule) {
  const std::vector<std::pair<std::string, Reduction>> named{
      {"mean", Reduction::mean},   {"median", Reduction::median}, {"final", Reduction::final},
      {"value", Reduction::first}, {"first", Reduction::first},   {"min", Reduction::min},
      {"max", Reduction::max}};
  const std::string typed = type.is_null() ? "mean" : lowercase(trim(type.text("reduction_type")));
  std::vector<std::string> names;
  for (const auto& [name, reduction] : named) {
    rule.reduction = reduction;
    if (name == typed) return;
    names.push_back(name);
  }
  const auto percentile = typed.starts_with('p') ? parse_number(typed.substr(1)) : std::nullopt;
  if (!percentile || !(*percentile >= 0 && *percentile <= 100)) {
    names.emplace_back("p90");
    throw type.error(fmt::format("unknown reduction_type \"{}\"", type.text()),
                     suggest(typed == "avg" || typed == "average" ? "mean" : typed, names));
  }
  rule.reduction = Reduction::percentile;
  rule.percentile = *percentile;
}

/// "<= 2.5" or "> 0.7".
void read_comparison(const Yaml& place, std::string_view text, MetricRule& rule) {
  const bool below = text.starts_with('<');
  const bool or_equal = text.substr(1).starts_with('=');
  const auto bound = parse_number(text.substr(or_equal ? 2 : 1));
  if ((!below && !text.starts_with('>')) || !bound || !std::isfinite(*bound)) {
    throw place.error(fmt::format("\"{}\" is not a bound", text),
                      "write {min: 0.7}, {max: 2.5} or '<= 2.5'");
  }
  (below ? rule.at_most : rule.at_least) =
      or_equal ? *bound : std::nextafter(*bound, below ? -INFINITY : INFINITY);
}

void read_bounds(const Yaml& expect, MetricRule& rule) {
  if (expect.is_mapping()) {
    expect.check_keys("expect", {"min", "max"});
    if (!expect["min"].is_null()) rule.at_least = expect["min"].number("min");
    if (!expect["max"].is_null()) rule.at_most = expect["max"].number("max");
  } else {
    for (const std::string& text : expect.texts("expect")) {
      read_comparison(expect, text.empty() ? " " : text, rule);
    }
  }
  if (!rule.at_least && !rule.at_most) {
    throw expect.error("expect has no bound", "write {min: 0.7}, {max: 2.5} or '<= 2.5'");
  }
  if (rule.at_least && rule.at_most && *rule.at_least > *rule.at_most) {
    throw expect.error("no value can be within these bounds");
  }
}

/// What `data` and `derived` have in common.
MetricRule read_rule(const Yaml& name, const Yaml& fields, std::vector<std::string> keys) {
  keys.insert(keys.end(), {"reduction_type", "unit", "scope", "better", "expect"});
  fields.check_keys("the metric " + name.text(), keys);
  MetricRule rule{.name = name.text(), .source = Source::preset, .place = name.place()};
  read_reduction(fields["reduction_type"], rule);
  if (!fields["unit"].is_null()) rule.unit = fields["unit"].text("unit");
  if (const Yaml scope = fields["scope"]; !scope.is_null()) {
    const bool global = scope.choice("scope", {"global", "per-device"}) == "global";
    rule.scope = global ? Scope::global : Scope::per_device;
  }
  if (const Yaml better = fields["better"]; !better.is_null()) {
    const bool higher = better.choice("better", {"higher", "lower"}) == "higher";
    rule.better = higher ? Better::higher : Better::lower;
  }
  if (!fields["expect"].is_null()) read_bounds(fields["expect"], rule);
  return rule;
}

void set_source(MetricRule& rule, Source source, const Yaml& text, std::string_view what) {
  rule.source = source;
  rule.text = text.text(what);
  rule.place = text.place(rule.text);
}

MetricRule read_measured(const Yaml& name, const Yaml& fields, const Yaml& entry) {
  MetricRule rule = read_rule(name, fields, {"regexp", "key", "skip", "warmup"});
  const Yaml warmup = (fields["warmup"].is_null() ? entry : fields)["warmup"];
  if (!warmup.is_null()) rule.warmup = warmup.count("warmup", 0);
  if (!fields["skip"].is_null()) rule.skip = fields["skip"].count("skip", 0);
  if (!fields["key"].is_null()) {
    if (!fields["regexp"].is_null() || entry["results_file"].is_null()) {
      throw fields["key"].error("`key` reads the entry's `results_file`, in place of a `regexp`");
    }
    set_source(rule, Source::result_key, fields["key"], "key");
  } else if (!fields["regexp"].is_null()) {
    set_source(rule, Source::pattern, fields["regexp"], "regexp");
  } else if (entry["preset"].is_null()) {
    throw name.error(fmt::format("the metric {} has no regexp", name.text()),
                     "indent `regexp:` under it, or give the entry a `preset`");
  } else {
    fields.check_keys("a preset's metric", {"better", "expect"});
  }
  return rule;
}

MetricRule read_derived(const Yaml& name, const Yaml& fields) {
  MetricRule rule = read_rule(name, fields, {"expr"});
  if (fields["expr"].is_null()) {
    throw name.error(fmt::format("the metric {} has no expr", name.text()),
                     "indent `expr:` under it");
  }
  set_source(rule, Source::expression, fields["expr"], "expr");
  return rule;
}

MetricRule* find_rule(MetricPlan& plan, const std::string& name) {
  const auto found = std::find_if(plan.rules.begin(), plan.rules.end(),
                                  [&](const MetricRule& rule) { return rule.name == name; });
  return found == plan.rules.end() ? nullptr : &*found;
}

void add_rule(MetricPlan& plan, const Yaml& name, MetricRule rule) {
  if (find_rule(plan, rule.name) != nullptr) {
    throw name.error(fmt::format("{} is in `data` already", rule.name), "give it another name");
  }
  if (plan.rules.size() == kMostMetrics) {
    throw name.error(fmt::format("an entry can have {} metrics at most", kMostMetrics));
  }
  plan.rules.push_back(std::move(rule));
}

void read_expectations(const Yaml& expect, MetricPlan& plan) {
  for (const auto& [name, bounds] : expect.entries("expect")) {
    if (find_rule(plan, name.text()) == nullptr && !plan.preset.empty()) {
      add_rule(plan, name, {.name = name.text(), .source = Source::preset, .place = name.place()});
    }
    MetricRule* rule = find_rule(plan, name.text());
    if (rule == nullptr) {
      std::vector<std::string> names;
      for (const MetricRule& known : plan.rules) names.push_back(known.name);
      throw name.error(fmt::format("unknown metric \"{}\"", name.text()),
                       suggest(name.text(), names));
    }
    read_bounds(bounds, *rule);
  }
}

}  // namespace

MetricPlan read_entry_metrics(const Yaml& entry) {
  MetricPlan plan;
  if (!entry["preset"].is_null()) plan.preset = lowercase(trim(entry["preset"].text("preset")));
  const Yaml data = entry["data"];
  for (const auto& [name, fields] : data.entries("data")) {
    add_rule(plan, name, read_measured(name, fields, entry));
  }
  if (!entry["warmup"].is_null() && plan.rules.empty()) {
    throw entry["warmup"].error("warmup applies to the metrics of `data`, and there are none",
                                "remove it: a preset finds the warm-up itself");
  }
  const Yaml derived = entry["derived"];
  for (const auto& [name, fields] : derived.entries("derived")) {
    add_rule(plan, name, read_derived(name, fields));
  }
  read_expectations(entry["expect"], plan);
  return plan;
}

}  // namespace trainmark
