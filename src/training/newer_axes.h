#pragma once

// Axes that format 1 of the store and of the result document does not have.

#include "core/trial.h"

namespace trainmark {

/// Whether a program that knows only format 1 would run this trial as another, under its label.
[[nodiscard]] bool needs_newer_axes(const Trial& trial);

/// Gives a model's trial the default of each newer axis among `wanted` that it lacks, and that
/// applies to it.
void add_newer_axes(Trial& trial, const Properties& wanted);

}  // namespace trainmark
