#include "extract/lines/line_finder.h"

#include <hs/hs.h>

#include <algorithm>
#include <cstring>
#include <tuple>

#include "base/error.h"
#include "extract/lines/long_literals.h"

namespace trainmark {
namespace {

using Hit = LineFinder::Hit;

/// Notes the line that holds place `at`, keeping the watchers of one line sorted and distinct.
void note(std::string_view lines, size_t at, uint32_t watcher, std::vector<Hit>& hits) {
  if (!hits.empty() && at >= hits.back().start && at <= hits.back().start + hits.back().size) {
    const Hit hit{hits.back().start, hits.back().size, watcher, 1,
                  static_cast<uint32_t>(at - hits.back().start)};
    size_t place = hits.size();
    for (; place > 0 && hits[place - 1].start == hit.start; --place) {
      Hit& earlier = hits[place - 1];
      if (earlier.watcher < watcher) break;
      if (earlier.watcher > watcher) continue;
      ++earlier.most;
      earlier.first = std::min(earlier.first, hit.first);
      return;
    }
    hits.push_back(hit);
    for (size_t i = hits.size() - 1; i > place; --i) std::swap(hits[i], hits[i - 1]);
    return;
  }
  const void* before = memrchr(lines.data(), '\n', at);
  const size_t start = before == nullptr ? 0 : static_cast<const char*>(before) - lines.data() + 1;
  const size_t end = std::min(lines.find('\n', at), lines.size());
  hits.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(end - start), watcher, 1,
                  static_cast<uint32_t>(at - start)});
}

/// Adds a hit on every line for each of these watchers.
void add_every_line(std::string_view lines, const std::vector<uint32_t>& watchers,
                    std::vector<Hit>& hits) {
  std::vector<Hit> more;
  for (size_t at = 0; at < lines.size(); at += more.back().size + 1) {
    for (const uint32_t watcher : watchers) note(lines, at, watcher, more);
  }
  for (Hit& hit : more) hit.most = UINT32_MAX;
  const auto middle = hits.insert(hits.end(), more.begin(), more.end());
  std::inplace_merge(hits.begin(), middle, hits.end(), [](const Hit& a, const Hit& b) {
    return std::tie(a.start, a.watcher) < std::tie(b.start, b.watcher);
  });
}

}  // namespace

/// All the literals. Compiling the short ones takes milliseconds, so it waits until there is text.
struct LineFinder::Literals {
  std::vector<std::string> words;
  std::vector<uint32_t> watchers;  ///< Of each word.
  bool is_compiled = false;
  LongLiterals long_ones;
  std::unique_ptr<hs_database_t, decltype(&hs_free_database)> database{nullptr, hs_free_database};
  std::unique_ptr<hs_scratch_t, decltype(&hs_free_scratch)> scratch{nullptr, hs_free_scratch};
  std::vector<Occurrence> found;

  void compile();
  void find_short_ones(std::string_view lines);
};

void LineFinder::Literals::compile() {
  std::vector<const char*> texts;
  std::vector<size_t> sizes;
  std::vector<unsigned> ids;
  for (uint32_t id = 0; id < words.size(); ++id) {
    if (long_ones.add(words[id], id)) continue;
    texts.push_back(words[id].data());
    sizes.push_back(words[id].size());
    ids.push_back(id);
  }
  is_compiled = true;
  if (texts.empty()) return;
  const std::vector<unsigned> flags(texts.size(), HS_FLAG_CASELESS);
  hs_database_t* made = nullptr;
  hs_compile_error_t* fault = nullptr;
  if (hs_compile_lit_multi(texts.data(), flags.data(), ids.data(), sizes.data(), texts.size(),
                           HS_MODE_BLOCK, nullptr, &made, &fault) != HS_SUCCESS) {
    const std::string cause = fault != nullptr ? fault->message : "this processor is too old";
    hs_free_compile_error(fault);
    throw Error("cannot prepare the search of logs: " + cause);
  }
  database.reset(made);
  hs_scratch_t* space = nullptr;
  if (hs_alloc_scratch(made, &space) != HS_SUCCESS)
    throw Error("cannot prepare the search of logs");
  scratch.reset(space);
}

void LineFinder::Literals::find_short_ones(std::string_view lines) {
  const match_event_handler handler = [](unsigned id, auto, auto end, unsigned, void* context) {
    auto& self = *static_cast<Literals*>(context);
    self.found.push_back({static_cast<uint32_t>(end - self.words[id].size()), id});
    return 0;
  };
  if (hs_scan(database.get(), lines.data(), lines.size(), 0, scratch.get(), handler, this) !=
      HS_SUCCESS) {
    throw Error("the search of a log failed");
  }
}

LineFinder::LineFinder(const std::vector<std::vector<std::string>>& literals) {
  Literals wanted;
  for (uint32_t watcher = 0; watcher < literals.size(); ++watcher) {
    if (literals[watcher].empty()) every_line_.push_back(watcher);
    for (const std::string& text : literals[watcher]) {
      // Any part of a literal will do, since the pattern has the last word.
      wanted.words.push_back(text.substr(0, 64));
      wanted.watchers.push_back(watcher);
    }
  }
  if (wanted.words.empty()) return;
  // The entries of a file mostly look for the same.
  static thread_local std::shared_ptr<Literals> last;
  if (!last || last->words != wanted.words || last->watchers != wanted.watchers) {
    last = std::make_shared<Literals>(std::move(wanted));
  }
  literals_ = last;
}

void LineFinder::find(std::string_view lines, std::vector<Hit>& hits) const {
  hits.clear();
  if (literals_ && !lines.empty()) {
    Literals& literals = *literals_;
    if (!literals.is_compiled) literals.compile();
    std::vector<Occurrence>& found = literals.found;
    found.clear();
    literals.long_ones.find(lines, found);
    const auto long_ones = std::ssize(found);
    if (literals.database) literals.find_short_ones(lines);
    // Each list is in the order of lines, and `note` needs no more than that.
    const auto note_from = [&](auto& next) {
      note(lines, next->start, literals.watchers[next->literal], hits);
      ++next;
    };
    const auto middle = found.begin() + long_ones;
    for (auto one = found.begin(), other = middle; one != middle || other != found.end();) {
      note_from(other == found.end() || (one != middle && one->start < other->start) ? one : other);
    }
  }
  if (!every_line_.empty()) add_every_line(lines, every_line_, hits);
}

}  // namespace trainmark
