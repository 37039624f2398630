#include "extract/failures/signature.h"

#include "extract/patterns/catalogue.h"

namespace trainmark {

std::vector<Signature> load_signatures() {
  const std::vector<std::string> outcomes{"failed",   "out-of-memory", "likely-out-of-memory",
                                          "diverged", "timeout",       "unsupported",
                                          "ok"};
  std::vector<Signature> all;
  read_catalogue("failures.json", [&](const CatalogueEntry& entry) {
    entry.allow({"about", "pattern", "unless", "cleared_by", "outcome", "hint", "fatal", "echo",
                 "stops", "marks"});
    all.push_back(
        {.pattern = entry.pattern("pattern"),
         .unless = entry.optional_pattern("unless"),
         .cleared_by = entry.optional_pattern("cleared_by"),
         .outcome = outcome_named(entry.choice("outcome", outcomes)).value_or(Outcome::failed),
         .hint = entry.text("hint"),
         .fatal = entry.flag("fatal"),
         .echo = entry.flag("echo"),
         .stops = entry.flag("stops"),
         .marks = entry.choice_as<Signature::Marks>(
             "marks", {"failure", "restart", "clean-up", "end-of-training", "success"})});
  });
  return all;
}

}  // namespace trainmark
