#include "training/speeds.h"

#include <algorithm>
#include <cmath>

namespace trainmark {

double RateCurve::rate_at(double size) const {
  const auto above = std::ranges::find_if(points, [&](const auto& at) { return at[0] >= size; });
  if (above == points.end()) return top_rate();
  const auto& [to_size, to_rate] = *above;
  if (above == points.begin()) return to_rate * size / to_size;
  const auto& [from_size, from_rate] = *(above - 1);
  return std::lerp(from_rate, to_rate, std::log(size / from_size) / std::log(to_size / from_size));
}

}  // namespace trainmark
