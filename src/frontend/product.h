#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "core/suite.h"

namespace trainmark {

/// Every way to take one value from each axis, counted first and made one at a time.
template <typename Value>
class Product {
 public:
  /// Throws InputError if there are more than `most`.
  explicit Product(std::vector<std::vector<Value>> axes, size_t most = kMostTrials)
      : axes_(std::move(axes)) {
    double count = 1;
    for (const auto& axis : axes_) count *= static_cast<double>(axis.size());
    if (count > static_cast<double>(most)) {
      throw InputError(fmt::format("these values make {} trials, and the limit is {}",
                                   format_number(count), format_number(static_cast<double>(most))),
                       "give fewer values, or split them over several runs");
    }
    size_ = static_cast<size_t>(count);
  }

  [[nodiscard]] size_t size() const { return size_; }

  /// One value for each axis. The last axis varies fastest.
  [[nodiscard]] std::vector<Value> operator[](size_t index) const {
    std::vector<Value> point(axes_.size());
    for (size_t axis = axes_.size(); axis-- > 0;) {
      point[axis] = axes_[axis][index % axes_[axis].size()];
      index /= axes_[axis].size();
    }
    return point;
  }

 private:
  std::vector<std::vector<Value>> axes_;
  size_t size_ = 0;
};

/// Stops a small input from growing into more trials, or more text, than memory holds.
class TrialQuota {
 public:
  /// Throws InputError once a limit is passed.
  void count(const Trial& trial) {
    constexpr Bytes kMostText = mebibytes(128);
    constexpr size_t kParameterOverhead = 64;
    bytes_ += trial.name.size() + trial.cell.size() + (trial.command ? trial.command->size() : 0);
    for (const auto& [name, value] : trial.parameters) {
      bytes_ += kParameterOverhead + name.size() + value.size();
    }
    if (++trials_ > kMostTrials) {
      throw InputError(fmt::format("there are more than {} trials", format_number(kMostTrials)),
                       "split them over several runs");
    }
    if (bytes_ > kMostText.count) {
      throw InputError("the trials' names, parameters and commands take more than 128 MiB",
                       "split them over several runs");
    }
  }

 private:
  size_t trials_ = 0;
  size_t bytes_ = 0;
};

}  // namespace trainmark
