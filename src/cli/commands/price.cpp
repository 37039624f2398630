#include "base/json.h"
#include "cli/command.h"
#include "cli/output.h"
#include "predict/repricing.h"

namespace trainmark {
namespace {

int price_command(const Arguments& arguments) {
  const std::string& file = arguments.operands[0];
  print(dump_json(reprice(parse_json(read_text_file(file, gibibytes(1)), file))) + '\n');
  return 0;
}

// bench/speed_published.py fits the constants through this; people do not use it.
const Registration kPrice([] {
  return Command{
      .name = "price",
      .operands = {"FILE", "recorded steps, and sets of constants to price them by", 1, 1},
      .run = price_command};
});

}  // namespace
}  // namespace trainmark
