#include "report/views/reference.h"
#include "cli/output.h"

namespace trainmark {
namespace {

int reference_command(const Arguments& arguments) {
  deliver(arguments, render_reference(read_style(arguments, {Format::md, Format::json}).format));
  return 0;
}

// `make docs` and the Python API call this; people read the manual.
const Registration kReference([] {
  return Command{"reference", "", {}, output_flags(), "", reference_command};
});

}  // namespace

}  // namespace trainmark
