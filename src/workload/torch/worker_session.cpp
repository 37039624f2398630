#include "workload/torch/worker_session.h"

#include <csignal>

#include "base/json.h"
#include "core/codec.h"
#include "workload/torch/worker_files.h"

namespace trainmark {
namespace {

/// How long a worker may take to exit after its final event.
constexpr Seconds kTimeToExit{10};

/// The events of one request.
struct Conversation {
  Channel channel;
  const WorkerClient::Listener& listener;
  std::optional<Json> last;  ///< `done` or the first `error`.
  Stopwatch since_last;
  bool garbled = false;

  /// False if nothing had come.
  bool hear() {
    bool heard = false;
    try {
      while (!last) {
        auto event = channel.receive();
        if (!event) break;
        heard = true;
        if (event->at("event") == "done" || event->at("event") == "error") {
          last = std::move(event);
          since_last = Stopwatch();
        } else if (const Json answer = listener(*event); !answer.is_null()) {
          channel.send(answer);
        }
      }
    } catch (const std::exception& fault) {
      last = {{"event", "error"},
              {"message", fmt::format("the worker broke the protocol: {}", fault.what())}};
      garbled = true;
    }
    return heard;
  }
};

void apply_final_event(const std::optional<Json>& last, Attempt& attempt) {
  if (!last) {
    if (attempt.outcome != Outcome::ok) return;
    return attempt.fail({Outcome::failed,
                         {NoticeCode::worker_error, "the worker ended without a result",
                          "check that --python names a Python"}});
  }
  const std::string kind = last->value("kind", "");
  // A failed allocation inside a library can surface as any error, but leaves its line in the log.
  if (kind == "failed" && attempt.outcome == Outcome::out_of_memory) return;
  attempt.outcome =
      last->at("event") == "done" ? Outcome::ok : outcome_named(kind).value_or(Outcome::failed);
  // The kernel's out-of-memory killer leaves no other trace.
  if (field_or(*last, "signal", 0) == SIGKILL) attempt.outcome = Outcome::likely_out_of_memory;
  const auto message = field_or<std::string>(*last, "message");
  attempt.reason = {
      message.empty() ? NoticeCode::none : recognise(message, NoticeCode::worker_error), message,
      field_or<std::string>(*last, "hint")};
}

}  // namespace

WorkerSession::WorkerSession(const std::string& python, const Properties& variables,
                             const Placement& placement, WorkerParent& parent, Watch& watch,
                             bool fresh)
    : python_(python),
      variables_(variables),
      placement_(placement),
      parent_(parent),
      watch_(watch),
      fresh_(fresh) {}

void WorkerSession::ask(const Json& request, const Listener& listener, Attempt& attempt) {
  const bool across_nodes = placement_.spans_nodes() &&
                            (request.at("op") == "measure" || request.at("op") == "calibrate");
  const Path script =
      across_nodes ? unpack_worker(Path(attempt.folder).parent_path()) : worker_script();
  Program program{.words = {python_, script}, .variables = {variables_.begin(), variables_.end()}};
  Ends ends = make_socket_pair();
  const bool forked =
      !fresh_ && !across_nodes && parent_.fork(program, request, ends.theirs.get(), watch_);

  std::optional<Process> process;
  std::optional<TemporaryFolder> socket_folder;
  std::optional<ChannelListener> socket;
  if (!forked && !watch_.stopped()) {
    program.words.emplace_back("attempt");
    program.out = watch_.out();
    program.err = watch_.err();
    if (across_nodes) {
      const std::string path = socket_folder.emplace().path() / "channel";
      socket.emplace(path);
      program.words.insert(program.words.end(), {"--channel", path});
      placement_.place_worker(attempt, program);
    } else {
      program.channel = ends.theirs.get();
    }
    process.emplace(program);
  }
  ends.theirs.close();
  attempt.settings.set("process", forked ? "forked" : "fresh");

  Conversation talk{socket ? Channel() : Channel(std::move(ends.ours)), listener};
  talk.channel.send(request);
  std::optional<Exit> exit;
  while (!watch_.stopped()) {
    exit = forked ? parent_.poll() : process->poll();
    if (socket && wait_readable({socket->fd()}, Seconds(0))[0]) {
      talk.channel = socket->accept();
      talk.channel.send(request);
      socket.reset();
    }
    if (talk.hear()) watch_.note_progress();
    if (exit || talk.garbled || (talk.last && talk.since_last.elapsed() > kTimeToExit)) break;
    static_cast<void>(watch_.wait({talk.last ? -1 : talk.channel.fd(), forked ? parent_.fd() : -1,
                                   socket ? socket->fd() : -1}));
  }
  watch_.end_processes(parent_.pids());
  watch_.finish({exit.value_or(Exit{1, 0}), ""}, attempt);
  if (!watch_.stopped() && attempt.outcome != Outcome::cancelled)
    apply_final_event(talk.last, attempt);
  if (talk.last) read_field(*talk.last, "model", refused_model_);
}

}  // namespace trainmark
