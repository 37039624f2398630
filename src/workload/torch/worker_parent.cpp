#include "workload/torch/worker_parent.h"

#include "base/json.h"

namespace trainmark {

std::vector<pid_t> WorkerParent::pids() const {
  return process_ ? std::vector<pid_t>{process_->pid()} : std::vector<pid_t>();
}

void WorkerParent::stop() {
  process_.reset();
  control_ = Channel();
  forked_ = false;
}

std::optional<Json> WorkerParent::await(Watch& watch) {
  // An import is no part of the attempt, and from a cold network mount it takes minutes.
  for (const Stopwatch clock; clock.elapsed() < Seconds(1800);) {
    try {
      if (auto message = control_.receive()) return message;
    } catch (const Error&) {
      return std::nullopt;  // It speaks garbage, which a fresh process will show.
    }
    watch.restart_clock();
    if (control_.fd() < 0 || !watch.wait({control_.fd()})) break;
  }
  return std::nullopt;
}

bool WorkerParent::fork(const Program& program, const Json& request, int channel, Watch& watch) {
  if (program.words != program_.words || program.variables != program_.variables ||
      program.directory != program_.directory) {
    stop();
    refusal_.clear();
    program_ = program;
  }
  if (!refusal_.empty()) return false;
  if (process_ && (process_->poll() || (forked_ && !await(watch)))) stop();

  if (!process_) {
    Ends ends = make_socket_pair();
    Program parent = program;
    parent.words.emplace_back("serve");
    parent.channel = ends.theirs.get();
    parent.adopts_orphans = true;
    process_ = std::make_unique<Process>(parent);
    control_ = Channel(std::move(ends.ours));
    ends.theirs.close();
    // If it cannot even import, a fresh process fails alike, and its log shows why.
    if (const auto ready = await(watch); !ready || ready->value("event", "") != "ready") {
      stop();
      return false;
    }
  }

  control_.send({{"op", "fork"}, {"request", request}}, {channel, watch.out(), watch.err()});
  const auto answer = await(watch);
  forked_ = answer && answer->at("event") == "forked";
  watch.restart_clock();
  exit_.reset();
  if (answer && answer->at("event") == "unsafe") answer->at("reason").get_to(refusal_);
  if (!forked_) stop();
  return forked_;
}

std::optional<Exit> WorkerParent::poll() {
  if (exit_) return exit_;
  if (const auto message = control_.receive()) {
    exit_ = Exit::from_wait_status(message->at("status").get<int>());
    forked_ = false;
  } else if (control_.fd() < 0) {
    stop();
    throw StartAgain("the worker's parent died");
  }
  return exit_;
}

}  // namespace trainmark
