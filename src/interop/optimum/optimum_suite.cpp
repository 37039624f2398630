#include "interop/optimum/optimum_suite.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "frontend/model/shared_describe.h"
#include "os/process.h"
#include "os/terminal.h"
#include "os/yaml_file.h"

namespace trainmark {
namespace {

std::string name_of(const std::string& run, const std::vector<Override>& overrides) {
  std::string name = run;
  for (const Override& change : overrides) {
    if (!change.is_swept) continue;
    name += fmt::format(" {}={}", change.key.substr(change.key.rfind('.') + 1), change.text);
  }
  return name;
}

Suite expand(ModelStudy study, const Settings& typed, const Describe& describe,
             const std::string& refusal) {
  study.global_batch = typed.global_batch;
  Suite suite;
  add_models(suite, study, refusal.empty() ? describe : describe_blindly);
  if (!refusal.empty()) {
    suite.trials.front().verdict = Outcome::unsupported;
    suite.trials.front().reason = {NoticeCode::unsupported_config, refusal};
  }
  return suite;
}

}  // namespace

bool is_optimum_config(const Path& file) {
  const Yaml root = read_yaml(file);
  const auto is_group = [&](const char* key) {
    return root[key].is_mapping() && root[key]["cmd"].is_null() &&
           root[key]["parameters"].is_null();
  };
  return root["defaults"].is_list() || is_group("backend") || is_group("scenario") ||
         is_group("hydra") || is_group("launcher");
}

OptimumStudy::OptimumStudy(const Path& file, const std::vector<std::string>& overrides,
                           bool multirun)
    : file_(file.lexically_normal()), hydra_(file_, overrides, multirun) {
  for (size_t at = 0; at < hydra_.size(); ++at) {
    OptimumKeys keys(hydra_.config(at));
    OptimumJob& job = jobs_.emplace_back(read_job(keys, file_.parent_path()));
    if (job.workload.name.empty()) job.workload.name = file_.stem();
    job.workload.file = file_;
    warnings_.insert(job.warnings.begin(), job.warnings.end());
    if (job.device_ids != jobs_.front().device_ids) {
      warnings_.insert("the jobs name different GPUs; each takes the first of all those named");
    }
  }
  if (hydra_.skips_sweep()) warnings_.insert("the config's sweep applies only with --multirun");
}

Suite OptimumStudy::make_suite(const Settings& typed, const Describe& describe) const {
  std::vector<ModelStudy> studies;
  for (const OptimumJob& job : jobs_) {
    if (job.refusal.empty()) studies.push_back(job.study);
  }
  const Describe known = describe_together(studies, describe);

  Suite suite{.kind = SuiteKind::run};
  size_t faults = 0;
  for (size_t at = 0; at < jobs_.size(); ++at) {
    const OptimumJob& job = jobs_[at];
    Suite made;
    try {
      made = expand(job.study, typed, known, job.refusal);
    } catch (const InputError& fault) {
      // One context that is too long for one model must not stop a sweep.
      if (++faults >= studies.size()) throw;
      made = expand(job.study, typed, known, fault.what());
    }
    Workload& workload = suite.workloads.emplace_back(job.workload);
    workload.what = made.workloads.front().what;
    if (typed.steps) workload.steps = typed.steps;
    if (typed.warmup) workload.warmup = typed.warmup;
    Trial& trial = made.trials.front();
    trial.name = name_of(job.workload.name, hydra_.overrides(at));
    suite.add(std::move(trial));
  }
  tell_apart(suite);
  return suite;
}

/// A swept key that is none of our axes, such as a variable or a seed, is part of the identity.
void OptimumStudy::tell_apart(Suite& suite) const {
  std::set<std::string> identities;
  for (const Trial& trial : suite.trials) identities.insert(trial.parameters.key());
  if (identities.size() == suite.trials.size()) return;
  const std::vector<Override> first = hydra_.overrides(0);
  for (size_t axis = 0; axis < first.size(); ++axis) {
    std::map<std::string, std::string> value_of;
    bool is_hidden = false;
    for (const Trial& trial : suite.trials) {
      const std::string value = hydra_.overrides(trial.origin)[axis].text;
      is_hidden =
          is_hidden || value_of.emplace(trial.parameters.key(), value).first->second != value;
    }
    if (!is_hidden) continue;
    for (Trial& trial : suite.trials) {
      const Override change = hydra_.overrides(trial.origin)[axis];
      trial.parameters.set(change.key, change.text);
      trial.cell += fmt::format("{}={} ", change.key, change.text);
    }
  }
}

std::string OptimumStudy::device_ids() const {
  std::vector<std::string> ids;
  for (const OptimumJob& job : jobs_) {
    for (const std::string& id : job.device_ids) add_once(ids, id);
  }
  return join(ids, ",");
}

OptimumRecord OptimumStudy::record(size_t job) {
  std::vector<std::string> swept;
  for (const Override& change : hydra_.overrides(job)) {
    if (change.is_swept) swept.push_back(change.key + "=" + change.text);
  }
  std::sort(swept.begin(), swept.end());
  return {join(swept, ","), OptimumKeys(hydra_.config(job)).to_json()};
}

void OptimumStudy::export_variables(const LauncherChoice& launcher) const {
  const std::string& token = jobs_.front().token;
  if (!token.empty()) setenv("HF_TOKEN", token.c_str(), 1);
  const std::string ids = device_ids();
  if (ids.empty() || launcher.is_remote()) return;
  const auto visible = variable("CUDA_VISIBLE_DEVICES");
  if (visible && *visible != ids) {
    warn(fmt::format("CUDA_VISIBLE_DEVICES={} is used in place of the config's GPUs, {}", *visible,
                     ids));
  } else if (!visible) {
    setenv("CUDA_VISIBLE_DEVICES", ids.c_str(), 1);
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
  }
}

bool OptimumStudy::refuses_shared_devices() const {
  return std::ranges::any_of(jobs_, &OptimumJob::refuse_shared_devices);
}

}  // namespace trainmark
