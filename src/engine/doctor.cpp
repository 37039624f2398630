#include "engine/doctor.h"

#include "launch/launchers.h"
#include "probe/environment.h"

namespace trainmark {
namespace {

PythonState examine_python(const std::string& program) {
  PythonState python{program, python_versions(program)};
  if (!python.versions.has("torch") || !python.versions.has("transformers")) return python;
  try {
    python.inventory = make_launcher({.python = program}, {})->describe({});
  } catch (const Error& error) {
    python.fault = error.what();
  }
  return python;
}

}  // namespace

Diagnosis examine_machine(const std::string& python) {
  const PythonState state = examine_python(python);
  const std::unique_ptr<GpuDriver> driver = open_gpu_driver();
  Diagnosis diagnosis{capture_environment({}), visible_gpus(*driver).gpus};
  diagnosis.checks = diagnose(diagnosis.environment, *driver, state);
  diagnosis.environment.merge(state.inventory ? state.inventory->versions : state.versions);
  return diagnosis;
}

}  // namespace trainmark
