#pragma once

#include "cli/command.h"
#include "frontend/model/model_suite.h"

namespace trainmark {

constexpr const char* kGroupOfAxes = "Axes (comma lists; the trials are their product)";

/// What MODEL may be, with the name of every built-in shape.
[[nodiscard]] std::string model_operand_help();

/// The axes of `model` and `fit`, with --task, --device and --trust-remote-code.
[[nodiscard]] Flags model_flags();

/// How a model's steps are timed: --tolerance, --trial-budget, --steps, --warmup and --fresh.
[[nodiscard]] Flags measuring_flags();

/// What the operands and `model_flags` ask for.
[[nodiscard]] ModelStudy read_study(const Arguments& arguments);

}  // namespace trainmark
