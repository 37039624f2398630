#pragma once

#include <string_view>
#include <vector>

#include "extract/lines/log_number.h"

namespace trainmark {

/// A number of a line with the text round it. In `| lr 0.1 | speed: 1.2k tok/s` the second has the
/// lead ` | speed: `, the value 1200 and the unit `tok/s`.
struct Field {
  enum class Form {
    none,    ///< The text after the last number, or digits that are no number: 1.2.3, 12,5.
    number,  ///< Also `nan` and `inf`.
    clock,   ///< 1:02:03 or 1m 30s, in seconds.
    moment,  ///< A time of day behind a date, in seconds since midnight.
  };

  std::string_view lead;  ///< All since the field before.
  std::string_view text;
  std::string_view unit;
  Form form = Form::none;
  Printed number;
  bool has_total = false;  ///< As in 10/500 and 10/?.
  double total = 0;
};

/// Replaces `fields` by those of the line, in any layout: `a: 1`, `a=1`, `a 1`, `1 a/s` or JSON.
void split_fields(std::string_view line, std::vector<Field>& fields);

}  // namespace trainmark
