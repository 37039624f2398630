#pragma once

#include <dlfcn.h>

/// Defines the C library's function `name`, under a name in C++ that its headers do not declare.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TRAINMARK_GUARDS(result, name, parameters)                                \
  [[gnu::visibility("default")]] result guarded_##name parameters __asm__(#name); \
  result guarded_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

namespace trainmark::guard {

/// The C library's own function.
template <typename Function>
[[nodiscard]] Function* unguarded(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace trainmark::guard
