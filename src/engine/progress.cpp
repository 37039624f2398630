#include "engine/progress.h"

#include <unistd.h>

#include <algorithm>

#include "base/secrets.h"
#include "base/text.h"
#include "os/descriptor.h"
#include "os/process.h"
#include "os/terminal.h"

namespace trainmark {
namespace {

std::string headline(const Attempt& attempt) {
  if (attempt.outcome != Outcome::ok) {
    return fmt::format("{}: {}", name_of(attempt.outcome),
                       shorten(printable(attempt.reason.cause), 160));
  }
  if (attempt.metrics.empty() || !attempt.metrics.front().value) return "ok";
  if (const Metric* run = find_metric(attempt.metrics, "train_seconds");
      run != nullptr && run->value && run->over == Over::prediction) {
    return "predicted to take " + format_duration(Seconds(*run->value));
  }
  const Metric& metric = attempt.metrics.front();
  if (metric.unit == "bytes") return format_bytes(*metric.value);
  if (metric.unit == "s") return metric.name + " " + format_duration(Seconds(*metric.value));
  return format_number(*metric.value) + " " + (metric.unit.empty() ? metric.name : metric.unit);
}

void emit(std::string_view text) { static_cast<void>(write_all(STDERR_FILENO, text)); }

}  // namespace

Progress::Progress(bool live)
    : live_(live && (terminal_width(STDERR_FILENO) || variable("TRAINMARK_LIVE") == "1")) {}

void Progress::expect(size_t job, size_t attempts) {
  remaining_ += attempts - std::exchange(remaining_by_job_[job], attempts);
}

void Progress::print(const std::string& line) {
  clear();
  say(line);
}

void Progress::print(const Attempt& attempt) {
  const std::string name = own_secrets().hide(shown_name(attempt.trial), Reliance::on_names);
  if (attempt.action == Action::predict) {
    if (attempt.outcome == Outcome::ok || attempt.outcome == Outcome::cancelled) return;
    return print(fmt::format("{}: no prediction: {}", name, attempt.reason.cause));
  }
  if (attempt.action == Action::match) {
    if (attempt.outcome == Outcome::cancelled) return;
    const std::string rivals = plural(attempt.rivals.size() - 1, "rival");
    return print(attempt.outcome == Outcome::ok
                     ? fmt::format("{} and {}: {} of turns ({})", name, rivals,
                                   plural(attempt.rounds.size(), "round"),
                                   format_duration(attempt.seconds))
                     : fmt::format("{} and {} take turns of whole attempts: {}", name, rivals,
                                   attempt.reason.cause));
  }
  ++finished_;
  measured_ += attempt.action == Action::measure ? 1 : 0;
  since_finished_ = Stopwatch();
  print(fmt::format(
      "[{}/{}] {}: {}{}", finished_, finished_ + remaining_, name.empty() ? "(as given)" : name,
      headline(attempt),
      attempt.action == Action::measure ? " (" + format_duration(attempt.seconds) + ")" : ""));
}

void Progress::observe(const Event& event) {
  if (event.remaining) expect(event.job, *event.remaining);
  switch (event.kind) {
    case Event::Kind::started:
      current_ = own_secrets().hide(event.text, Reliance::on_names);
      status_.clear();
      break;
    case Event::Kind::status:
      status_ = own_secrets().hide(event.text, Reliance::on_names);
      break;
    case Event::Kind::notice:
      print(event.text);
      break;
    case Event::Kind::finished:
      if (event.attempt) print(*event.attempt);
      break;
    case Event::Kind::ended:
      expect(event.job, 0);
      if (!event.text.empty()) print(fmt::format("error: job {}: {}", event.job, event.text));
      break;
  }
}

void Progress::draw() {
  if (!live_ || (drawn_ && since_drawn_.elapsed() < Seconds(0.1))) return;
  std::string times = fmt::format("{:.0f} s", clock_.elapsed().count());
  if (measured_ > 0) {
    const Seconds each = (clock_.elapsed() - since_finished_.elapsed()) / measured_;
    const Seconds left = each * remaining_ - std::min(each, since_finished_.elapsed());
    times = "about " +
            (left < Seconds(99) ? fmt::format("{:.0f} s", std::max(left.count(), 1.0))
                                : format_duration(left)) +
            " left";
  }
  const size_t width = terminal_width(STDERR_FILENO).value_or(80);
  const std::string line =
      fmt::format("[{}/{}, {}] {}{}{}", finished_, finished_ + remaining_, times, current_,
                  current_.empty() || status_.empty() ? "" : ": ", status_);
  const bool dim = wants_colour(STDERR_FILENO);
  emit(fmt::format("\r{}{}{}\x1b[K", dim ? "\x1b[2m" : "", shorten(printable(line), width - 1),
                   dim ? "\x1b[0m" : ""));
  drawn_ = true;
  since_drawn_ = Stopwatch();
}

void Progress::clear() {
  if (std::exchange(drawn_, false)) emit("\r\x1b[K");
}

}  // namespace trainmark
