#include "engine/doctor.h"
#include "cli/output.h"
#include "cli/trial_flags.h"
#include "os/process.h"
#include "report/views/doctor_view.h"

namespace trainmark {
namespace {

/// A Python that is not there is one of the findings, and no error.
std::string python_to_examine(const Arguments& arguments) {
  try {
    return read_python(arguments);
  } catch (const InputError&) {
    return arguments.value("python").value_or(variable("TRAINMARK_PYTHON").value_or(""));
  }
}

int doctor_command(const Arguments& arguments) {
  const Style style = read_style(arguments, {Format::table, Format::md, Format::csv, Format::json});
  deliver(arguments, render_diagnosis(examine_machine(python_to_examine(arguments)), style));
  return 0;
}

const Registration kDoctor([] {
  return Command{
      .name = "doctor",
      .summary = "say what this machine has and what is missing",
      .flags = Flags{{"python", Takes::one, "PATH",
                      "the Python to look at (default $TRAINMARK_PYTHON, else the active one)"}} +
               output_flags(),
      .examples =
          "  trainmark doctor\n  trainmark doctor --python ~/envs/train/bin/python --format md",
      .run = doctor_command};
});

}  // namespace
}  // namespace trainmark
