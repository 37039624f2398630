#include "core/suite_traits.h"

#include <algorithm>

namespace trainmark {
namespace {

constexpr SuiteTraits kSuiteTraits[] = {
    {.kind = SuiteKind::model, .name = "model", .probes_memory = true},
    {.kind = SuiteKind::fit, .name = "fit", .predicts = true, .probes_memory = true},
    {.kind = SuiteKind::plan,
     .name = "plan",
     .noun = "plan",
     .predicts = true,
     .ranks_plans = true,
     .probes_memory = true},
    {.kind = SuiteKind::calibrate, .name = "calibrate", .calibrates = true},
    {.kind = SuiteKind::sweep,
     .name = "sweep",
     .compares_variations = true,
     .runs_any_command = true},
    {.kind = SuiteKind::refs, .name = "compare", .noun = "commit", .measures_commits = true},
    {.kind = SuiteKind::bisect,
     .name = "bisect",
     .noun = "commit",
     .measures_commits = true,
     .seeks_culprits = true},
    {.kind = SuiteKind::profile, .name = "profile", .runs_any_command = true},
    {.kind = SuiteKind::run, .name = "run", .has_named_entries = true},
    {.kind = SuiteKind::scan, .name = "scan", .noun = "log", .is_runnable = false},
    {.kind = SuiteKind::imported, .name = "import", .is_runnable = false, .is_imported = true},
};

}  // namespace

const SuiteTraits& traits_of(SuiteKind kind) {
  return *std::ranges::find(kSuiteTraits, kind, &SuiteTraits::kind);
}

std::optional<SuiteKind> suite_kind_named(std::string_view name) {
  const auto* found = std::ranges::find(kSuiteTraits, name, &SuiteTraits::name);
  return found == std::end(kSuiteTraits) ? std::nullopt : std::optional(found->kind);
}

}  // namespace trainmark
