#include "extract/failures/failure_watch.h"

#include <algorithm>
#include <csignal>
#include <tuple>

#include "base/text.h"

namespace trainmark {
namespace {

using Marks = Signature::Marks;

constexpr std::string_view kRootCause = "Root Cause (first observed failure)";
constexpr size_t kLinesOfRootCause = 6;
constexpr size_t kMostRanks = 1024;
/// A progress bar draws itself once more as it closes, and other ranks may finish their step.
constexpr size_t kSamplesThatShowRecovery = 3;
/// A process that is told to stop can go on for a while, and write the lines that it had buffered.
constexpr size_t kSamplesOfADyingRun = 100;

/// The last line that speaks of an error, or else the last of all that is no progress bar.
std::string last_words(std::string_view lines) {
  std::string_view last;
  bool last_is_error = false;
  while (!lines.empty()) {
    const std::string_view line = trim(take_line(lines));
    const std::string lower = lowercase(line);
    const bool is_error = contains(lower, "error") || contains(lower, "fatal");
    if (line.empty() || contains(line, "%|") || (last_is_error && !is_error)) continue;
    last = line;
    last_is_error = is_error && !contains(lower, "warn");
  }
  return quotable(last);
}

Failure unexplained(const Exit& exit, const PerStream<Excerpt>& excerpts) {
  std::string words = last_words(excerpts[Stream::err].tail());
  if (words.empty()) words = last_words(excerpts[Stream::out].tail());
  if (words.empty() || exit.signal != 0)
    return {Outcome::failed, {NoticeCode::exit_status, exit.describe()}};
  return {
      Outcome::failed,
      {recognise(words, NoticeCode::exit_status), fmt::format("{}: {}", exit.describe(), words)}};
}

/// How likely a line is to be the root cause of the others, from the most likely to the least.
enum class Gravity {
  first,  ///< Out of memory, or an error after which the other ranks waited for the time limit.
  timeout,
  root_exception,  ///< Of the rank that torchrun's summary names.
  killed,
  exception,
  logged_error,
  diverged,
  echo,  ///< It only reports that something else has failed.
  clean_up,
};

Gravity gravity(const Signature* signature, bool is_exception) {
  switch (signature != nullptr ? signature->outcome : Outcome::failed) {
    case Outcome::out_of_memory:
      return Gravity::first;
    case Outcome::timeout:
      return Gravity::timeout;
    case Outcome::likely_out_of_memory:
      return signature->echo ? Gravity::echo : Gravity::killed;
    case Outcome::diverged:
      return Gravity::diverged;
    case Outcome::unsupported:
      return Gravity::exception;
    default:
      break;
  }
  if (signature != nullptr && signature->echo) return Gravity::echo;
  return is_exception ? Gravity::exception : Gravity::logged_error;
}

}  // namespace

std::vector<std::vector<std::string>> FailureWatch::literals(
    const std::vector<Signature>& signatures) {
  std::vector<std::vector<std::string>> all;
  for (const Signature& signature : signatures) {
    all.push_back(signature.pattern.literals());
    if (!signature.cleared_by || all.back().empty()) continue;
    const std::vector<std::string>& more = signature.cleared_by->literals();
    all.back().insert(all.back().end(), more.begin(), more.end());
    if (more.empty()) all.back().clear();
  }
  all.push_back(TracebackReader::literals());
  all.back().emplace_back(kRootCause);
  return all;
}

const Signature* FailureWatch::signature_of(std::string_view line) const {
  for (const Signature& signature : signatures_) {
    if (signature.marks != Marks::failure || !signature.pattern.matches(line)) continue;
    if (!signature.unless || !signature.unless->matches(line)) return &signature;
  }
  return nullptr;
}

FailureWatch::Sighting FailureWatch::sight(Stream stream, const Signature* signature,
                                           std::string_view line) {
  if (end_ && streams_[end_->stream].progress >= end_->progress + kSamplesThatShowRecovery) {
    end_.reset();
  }
  return {.signature = signature,
          .line = quotable(line),
          .stream = stream,
          .rank = rank_of(line),
          .progress = streams_[stream].progress,
          .restarts = streams_[stream].restarts,
          .order = ++sightings_,
          .stage = end_ ? end_->signature->marks : Marks::failure};
}

void FailureWatch::note_mark(Stream stream, const Signature& signature, std::string_view line) {
  if (!signature.pattern.matches(line)) {
    if (signature.cleared_by && signature.cleared_by->matches(line)) end_.reset();
  } else if (signature.unless && signature.unless->matches(line)) {
    return;
  } else if (signature.marks == Marks::restart) {
    note_restart(stream);
  } else if (signature.marks == Marks::clean_up) {
    streams_[stream].tracebacks.note_clean_up(line);
  } else if (Sighting mark = sight(stream, &signature, line); mark.stage <= signature.marks) {
    end_ = std::move(mark);
  }
}

void FailureWatch::see(Stream stream, size_t watcher, std::string_view line) {
  if (watcher == signatures_.size()) {
    streams_[stream].is_following = true;
    return;
  }
  const Signature& signature = signatures_[watcher];
  if (signature.marks != Marks::failure) return note_mark(stream, signature, line);
  const auto earlier = matched_.find(&signature);
  const bool is_known = earlier != matched_.end();
  if (!signature.pattern.matches(line)) {
    if (is_known && signature.cleared_by && signature.cleared_by->matches(line)) {
      matched_.erase(earlier);
    }
    return;
  }
  // The first line stays the cause, unless training went on after it.
  if (is_known && !was_survived(earlier->second)) return;
  if (signature.outcome == Outcome::ok || signature_of(line) != &signature) return;
  matched_[&signature] = sight(stream, &signature, line);
}

void FailureWatch::follow(Stream stream, std::string_view line) {
  if (line.empty()) return;
  PerStreamState& state = streams_[stream];
  read_root_cause(state, line);
  if (const auto end = state.tracebacks.read(line)) note_exception(stream, line, *end);
  state.is_following = state.tracebacks.is_open() || state.lines_in_root_cause;
}

void FailureWatch::note_exception(Stream stream, std::string_view line, TracebackReader::End end) {
  const Signature* signature = signature_of(line);
  Sighting sighting = sight(stream, signature, line);
  sighting.is_exception = true;
  if (end.is_of_clean_up) sighting.stage = Marks::clean_up;
  if (signature != nullptr && signature->outcome != Outcome::ok) {
    Sighting& known = matched_.try_emplace(signature, sighting).first->second;
    known.is_exception = true;
    if (known.line == sighting.line) known.stage = sighting.stage;
  }
  if (signature != nullptr && (signature->echo || signature->outcome == Outcome::ok)) return;
  const auto last = exceptions_.find(sighting.rank);
  if (end.is_of_clean_up) {
    if (!clean_up_) clean_up_ = std::move(sighting);
  } else if (end.wraps_the_last && last != exceptions_.end() && !was_survived(last->second)) {
    last->second.raised_as = sighting.line;
  } else if (exceptions_.size() < kMostRanks) {
    exceptions_[sighting.rank] = std::move(sighting);
  }
}

void FailureWatch::read_root_cause(PerStreamState& state, std::string_view line) {
  if (contains(line, kRootCause)) state.lines_in_root_cause = 0;
  if (!state.lines_in_root_cause) return;
  if (++*state.lines_in_root_cause > kLinesOfRootCause) state.lines_in_root_cause.reset();
  const size_t end = line.find(" (local_rank");
  if (end == std::string_view::npos || root_rank_) return;
  const size_t start = line.rfind(' ', end - 1) + 1;
  if (const auto rank = parse_integer(line.substr(start, end - start))) root_rank_ = *rank;
}

std::vector<const FailureWatch::Sighting*> FailureWatch::gravest_first() const {
  std::vector<const Sighting*> all;
  for (const auto& [rank, sighting] : exceptions_) all.push_back(&sighting);
  for (const auto& [signature, sighting] : matched_) {
    // Of a rank's exceptions only the last ended it, unless an earlier one is graver.
    if (gravity(signature, sighting.is_exception) != Gravity::exception ||
        signature->outcome != Outcome::failed || signature->fatal) {
      all.push_back(&sighting);
    }
  }
  if (clean_up_) all.push_back(&*clean_up_);
  std::ranges::sort(all, {}, &Sighting::order);
  const auto first_that = [&](const auto& holds) {
    const auto found = std::ranges::find_if(
        all, [&](const Sighting* one) { return !was_survived(*one) && holds(*one); });
    return found == all.end() ? nullptr : *found;
  };
  const Sighting* first = first_that([](const Sighting&) { return true; });
  const Sighting* stop = first_that([](const Sighting& one) {
    return one.signature != nullptr && one.signature->stops && !one.signature->echo;
  });
  const auto key = [&](const Sighting* sighting) {
    Gravity grave = gravity(sighting->signature, sighting->is_exception);
    const bool is_plain_error = grave == Gravity::exception || grave == Gravity::logged_error;
    // torchrun kills ranks that do not stop when told, which says nothing about memory.
    const bool is_root = sighting->is_exception && sighting->rank == root_rank_;
    if (is_root && grave == Gravity::exception) grave = Gravity::root_exception;
    if (stop != nullptr && stop != sighting && stop->stream == sighting->stream) {
      const bool is_kill = sighting->signature != nullptr &&
                           sighting->signature->outcome == Outcome::likely_out_of_memory;
      const bool follows = sighting->order > stop->order;
      if (follows && (is_kill || (is_plain_error && stop == first))) grave = Gravity::echo;
      // An error ended the training, and the other ranks waited until the time was up.
      if (!follows && is_plain_error && sighting->progress > 0 && sighting == first &&
          stop->signature->outcome == Outcome::timeout) {
        grave = Gravity::first;
      }
    }
    if (sighting->stage == Marks::clean_up) grave = Gravity::clean_up;
    // Among equals, signatures go by their place in the file, and exceptions by who was first.
    const bool by_place = sighting->signature != nullptr && grave != Gravity::exception;
    return std::tuple(grave, by_place ? sighting->signature - signatures_.data() : -1,
                      sighting->rank < 0, sighting->order);
  };
  std::ranges::sort(all, [&](const Sighting* a, const Sighting* b) { return key(a) < key(b); });
  return all;
}

/// Training went on, in the same process or after a restart or a requeue.
bool FailureWatch::was_survived(const Sighting& sighting) const {
  const Signature* signature = sighting.signature;
  const bool is_fatal = signature != nullptr && signature->fatal;
  // A run that has diverged goes on printing steps.
  if (is_fatal && signature->outcome == Outcome::diverged) return false;
  const PerStreamState& state = streams_[sighting.stream];
  size_t needed = sighting.progress == 0 && !is_fatal ? 1 : kSamplesThatShowRecovery;
  if (is_fatal && sighting.progress > 0 && state.restarts == sighting.restarts) {
    needed = kSamplesOfADyingRun;
  }
  return state.progress >= sighting.progress + needed;
}

/// After the end of training there is still evaluating and saving, whose exceptions are failures.
/// A crash outside Python is then that of a library as it shuts down.
bool FailureWatch::is_after_the_work(const Sighting& sighting) const {
  const Signature* signature = sighting.signature;
  if (signature != nullptr && signature->outcome == Outcome::diverged) return false;
  if (sighting.stage != Marks::end_of_training) return sighting.stage != Marks::failure;
  if (signature == nullptr || signature->outcome != Outcome::failed || signature->stops)
    return false;
  if (!signature->echo) return !sighting.is_exception;
  return !signature->fatal || clean_up_ || std::ranges::any_of(matched_, [&](const auto& other) {
    return !other.first->echo && is_after_the_work(other.second);
  });
}

bool FailureWatch::ends_the_run(const Sighting& sighting, const std::optional<Exit>& exit,
                                bool lacks_metric) const {
  const Signature* signature = sighting.signature;
  const bool is_fatal = signature != nullptr && signature->fatal;
  const Outcome outcome = signature != nullptr ? signature->outcome : Outcome::failed;
  const bool crashed = exit && exit->code != 0;
  // Within one attempt, the others' going on does not make up for a process that was killed.
  if (exit && is_fatal && is_out_of_memory(outcome)) return true;
  if (was_survived(sighting) || (!crashed && is_after_the_work(sighting))) return false;
  if (is_fatal || crashed || !exit) return true;
  const bool is_named = outcome != Outcome::failed;
  return lacks_metric ? is_named || sighting.is_exception : is_named && sighting.is_exception;
}

const FailureWatch::Sighting* FailureWatch::cause_among(const std::vector<const Sighting*>& all,
                                                        const std::optional<Exit>& exit,
                                                        bool lacks_metric) const {
  const auto first_that = [&](const auto& holds) {
    const auto found = std::ranges::find_if(all, [&](const Sighting* one) { return holds(*one); });
    return found == all.end() ? nullptr : *found;
  };
  const Sighting* final =
      first_that([&](const Sighting& one) { return ends_the_run(one, exit, lacks_metric); });
  const bool is_echo = final != nullptr && final->signature != nullptr && final->signature->echo;
  if (final != nullptr ? !is_echo : !exit || exit->code == 0) return final;
  // A launcher's summary or the exit status proves the failure, and the gravest line explains it.
  // Python may write its buffered steps after the traceback, so that line can look survived.
  const bool is_proof_only = final == nullptr || !final->signature->stops;
  return first_that([&](const Sighting& one) {
    if (!was_survived(one)) return true;
    const bool is_named = one.signature != nullptr && one.signature->outcome != Outcome::failed;
    const bool is_root = one.is_exception && root_rank_ && one.rank == *root_rank_;
    return is_proof_only && (is_root || (is_named && !one.signature->stops));
  });
}

FailureWatch::Verdict FailureWatch::verdict(const std::optional<Exit>& exit, bool lacks_metric,
                                            const PerStream<Excerpt>& excerpts) const {
  const std::vector<const Sighting*> all = gravest_first();
  const Sighting* cause = cause_among(all, exit, lacks_metric);
  Verdict verdict;
  std::optional<Failure>& failure = verdict.failure;
  if (cause != nullptr) {
    const Signature* signature = cause->signature;
    Notice logged{recognise(cause->line, NoticeCode::logged_error), cause->line,
                  signature != nullptr ? signature->hint : ""};
    if (!cause->raised_as.empty()) logged.cause += "; raised as " + cause->raised_as;
    failure = Failure{signature != nullptr ? signature->outcome : Outcome::failed, logged};
    verdict.was_stopped =
        signature != nullptr && (signature->stops || signature->outcome == Outcome::timeout);
  }
  if (exit && exit->code != 0) {
    const bool explains_a_kill =
        verdict.was_stopped || (failure && is_out_of_memory(failure->outcome));
    if (exit->code == 128 + SIGKILL && !explains_a_kill) {
      failure = Failure{Outcome::likely_out_of_memory,
                        {NoticeCode::exit_status, Exit{exit->code, SIGKILL}.describe(),
                         "the kernel and schedulers send SIGKILL when memory runs out; see dmesg"}};
    }
    if (!failure) failure = unexplained(*exit, excerpts);
  }
  for (const Sighting* other : all) {
    if (other == cause || (failure && !was_survived(*other))) continue;
    const char* what = !was_survived(*other) && is_after_the_work(*other)
                           ? "an error came in the clean-up: "
                           : "the run went on after an error: ";
    verdict.warnings.push_back({NoticeCode::survived_error, what + shorten(other->line, 200)});
    break;
  }
  return verdict;
}

}  // namespace trainmark
