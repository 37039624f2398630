#include "extract/failures/failure_watch.h"

#include <algorithm>
#include <csignal>
#include <tuple>

#include "base/text.h"
#include "extract/lines/line_cutter.h"

namespace trainmark {
namespace {

constexpr std::string_view kRootCause = "Root Cause (first observed failure)";
constexpr size_t kLinesOfRootCause = 6;
constexpr size_t kMostRanks = 1024;
/// A progress bar draws itself once more as it closes, and other ranks may finish their step.
constexpr size_t kSamplesThatShowRecovery = 3;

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

/// Lower is graver: what comes first is the more likely to have caused the rest.
int gravity(const Signature* signature, bool is_exception) {
  switch (signature != nullptr ? signature->outcome : Outcome::failed) {
    case Outcome::out_of_memory:
      return 0;
    case Outcome::timeout:
      return 1;
    case Outcome::likely_out_of_memory:
      return 3;
    case Outcome::diverged:
      return 6;
    case Outcome::unsupported:
      return 4;
    default:
      break;
  }
  if (signature != nullptr && signature->echo) return 7;
  return is_exception ? 4 : 5;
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
  all.push_back({std::string(TracebackReader::kOpening), std::string(TracebackReader::kIgnored),
                 std::string(kRootCause)});
  return all;
}

const Signature* FailureWatch::signature_of(std::string_view line) const {
  for (const Signature& signature : signatures_) {
    if (!signature.pattern.matches(line)) continue;
    if (!signature.unless || !signature.unless->matches(line)) return &signature;
  }
  return nullptr;
}

FailureWatch::Sighting FailureWatch::sight(Stream stream, const Signature* signature,
                                           std::string_view line) {
  return {signature,   quotable(line), stream, rank_of(line), streams_[stream].progress,
          ++sightings_};
}

void FailureWatch::see(Stream stream, size_t watcher, std::string_view line) {
  if (watcher == signatures_.size()) {
    streams_[stream].is_following = true;
    return;
  }
  const Signature& signature = signatures_[watcher];
  const auto earlier = matched_.find(&signature);
  const bool is_known = earlier != matched_.end();
  if (!signature.pattern.matches(line)) {
    if (is_known && signature.cleared_by && signature.cleared_by->matches(line)) {
      matched_.erase(earlier);
    }
    return;
  }
  // The first line stays the cause, unless training went on after it.
  if (is_known && (signature.fatal || earlier->second.progress == streams_[stream].progress))
    return;
  if (signature.outcome == Outcome::ok || signature_of(line) != &signature) return;
  matched_[&signature] = sight(stream, &signature, line);
}

void FailureWatch::follow(Stream stream, std::string_view line) {
  if (line.empty()) return;
  PerStreamState& state = streams_[stream];
  read_root_cause(state, line);
  if (state.tracebacks.read(line)) {
    const Signature* signature = signature_of(line);
    Sighting sighting = sight(stream, signature, line);
    sighting.is_exception = true;
    if (signature != nullptr && signature->outcome != Outcome::ok) {
      matched_.try_emplace(signature, sighting).first->second.is_exception = true;
    }
    const bool is_own =
        signature == nullptr || (!signature->echo && signature->outcome != Outcome::ok);
    if (is_own && exceptions_.size() < kMostRanks) exceptions_[sighting.rank] = std::move(sighting);
  }
  state.is_following = state.tracebacks.is_open() || state.lines_in_root_cause;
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
    if (gravity(signature, sighting.is_exception) != gravity(nullptr, true) ||
        signature->outcome != Outcome::failed || signature->fatal) {
      all.push_back(&sighting);
    }
  }
  const auto key = [&](const Sighting* sighting) {
    int grave = gravity(sighting->signature, sighting->is_exception);
    // torchrun kills ranks that do not stop when told, which says nothing about memory.
    const bool is_root = sighting->is_exception && sighting->rank == root_rank_;
    if (is_root && grave == gravity(nullptr, true)) grave = 2;
    // Among equals, signatures go by their place in the file, and exceptions by who was first.
    const bool by_place = sighting->signature != nullptr && grave != gravity(nullptr, true);
    return std::tuple(grave, by_place ? sighting->signature - signatures_.data() : -1,
                      sighting->rank < 0, sighting->order);
  };
  std::ranges::sort(all, [&](const Sighting* a, const Sighting* b) { return key(a) < key(b); });
  return all;
}

bool FailureWatch::ends_the_run(const Sighting& sighting, const std::optional<Exit>& exit,
                                bool lacks_metric) const {
  const Signature* signature = sighting.signature;
  if (signature != nullptr && signature->fatal) return true;
  const Outcome outcome = signature != nullptr ? signature->outcome : Outcome::failed;
  const bool crashed = exit && exit->code != 0;
  if (crashed && outcome != Outcome::failed) return true;
  const size_t needed = sighting.progress == 0 ? 1 : kSamplesThatShowRecovery;
  if (streams_[sighting.stream].progress >= sighting.progress + needed) return false;
  if (crashed || !exit) return true;
  const bool is_named = outcome != Outcome::failed;
  return lacks_metric ? is_named || sighting.is_exception : is_named && sighting.is_exception;
}

std::optional<Failure> FailureWatch::verdict(const std::optional<Exit>& exit, bool lacks_metric,
                                             const PerStream<Excerpt>& excerpts) const {
  const std::vector<const Sighting*> all = gravest_first();
  const bool exit_shows_failure = exit && exit->code != 0;
  const auto is_final = [&](const Sighting* sighting) {
    return ends_the_run(*sighting, exit, lacks_metric);
  };
  auto first = std::ranges::find_if(all, is_final);
  // A launcher's summary proves the failure, and the gravest line explains it.
  if (first != all.end() && (*first)->signature != nullptr && (*first)->signature->echo) {
    first = all.begin();
  }
  std::optional<Failure> failure;
  if (first != all.end()) {
    const Signature* signature = (*first)->signature;
    const Notice logged{recognise((*first)->line, NoticeCode::logged_error), (*first)->line,
                        signature != nullptr ? signature->hint : ""};
    failure = Failure{signature != nullptr ? signature->outcome : Outcome::failed, logged};
  }
  if (!exit_shows_failure) return failure;
  const bool explains_a_kill =
      failure && (is_out_of_memory(failure->outcome) || failure->outcome == Outcome::timeout);
  if (exit->code == 128 + SIGKILL && !explains_a_kill) {
    return Failure{Outcome::likely_out_of_memory,
                   {NoticeCode::exit_status, Exit{exit->code, SIGKILL}.describe(),
                    "the kernel and schedulers send SIGKILL when memory runs out; see dmesg"}};
  }
  return failure ? failure : unexplained(*exit, excerpts);
}

std::optional<std::string> FailureWatch::survived() const {
  const std::vector<const Sighting*> all = gravest_first();
  return all.empty() ? std::nullopt : std::optional(all.front()->line);
}

}  // namespace trainmark
