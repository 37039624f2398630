#pragma once

// How the types of core/ are stored as JSON. Keys are field names; a key that is absent keeps its
// default.

#include "base/json_fwd.h"
#include "core/run.h"

namespace trainmark {

void to_json(Json& json, const Outcome& value);
void from_json(const Json& json, Outcome& value);
void to_json(Json& json, const Better& value);
void from_json(const Json& json, Better& value);
void to_json(Json& json, const Scope& value);
void from_json(const Json& json, Scope& value);
void to_json(Json& json, const Over& value);
void from_json(const Json& json, Over& value);
void to_json(Json& json, const Action& value);
void from_json(const Json& json, Action& value);
void to_json(Json& json, const SuiteKind& value);
void from_json(const Json& json, SuiteKind& value);
void to_json(Json& json, const Properties& value);
void from_json(const Json& json, Properties& value);
void to_json(Json& json, const Trial& value);
void from_json(const Json& json, Trial& value);
void to_json(Json& json, const ModelWorkload& value);
void from_json(const Json& json, ModelWorkload& value);
void to_json(Json& json, const Suite& value);
void from_json(const Json& json, Suite& value);
void to_json(Json& json, const Job& value);
void from_json(const Json& json, Job& value);
void to_json(Json& json, const Advice& value);
void from_json(const Json& json, Advice& value);
void to_json(Json& json, const LossPoint& value);
void from_json(const Json& json, LossPoint& value);
void to_json(Json& json, const Attempt& value);
void from_json(const Json& json, Attempt& value);
void to_json(Json& json, const Finding& value);
void from_json(const Json& json, Finding& value);
void to_json(Json& json, const RunInfo& value);
void from_json(const Json& json, RunInfo& value);

}  // namespace trainmark
