#pragma once

#include <string>

#include "base/error.h"

namespace trainmark {

/// The message that the user sees when `action` refuses its input, or else "accepted".
template <typename Action>
std::string refusal_of(const Action& action) {
  try {
    static_cast<void>(action());
  } catch (const InputError& error) {
    return error.render();
  }
  return "accepted";
}

}  // namespace trainmark
