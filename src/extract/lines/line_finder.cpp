#include "extract/lines/line_finder.h"

#include <hs/hs.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <tuple>

#include "base/error.h"

namespace trainmark {
namespace {

using Hit = LineFinder::Hit;

/// Notes the line that holds place `at`, keeping the watchers of one line sorted and distinct.
void note(std::string_view lines, size_t at, uint32_t watcher, std::vector<Hit>& hits) {
  if (!hits.empty() && at >= hits.back().start && at <= hits.back().start + hits.back().size) {
    const Hit hit{hits.back().start, hits.back().size, watcher};
    size_t place = hits.size();
    for (; place > 0 && hits[place - 1].start == hit.start; --place) {
      Hit& earlier = hits[place - 1];
      if (earlier.watcher < watcher) break;
      if (earlier.watcher > watcher) continue;
      ++earlier.most;
      return;
    }
    hits.push_back(hit);
    for (size_t i = hits.size() - 1; i > place; --i) std::swap(hits[i], hits[i - 1]);
    return;
  }
  const void* before = memrchr(lines.data(), '\n', at);
  const size_t start = before == nullptr ? 0 : static_cast<const char*>(before) - lines.data() + 1;
  const size_t end = std::min(lines.find('\n', at), lines.size());
  hits.push_back({static_cast<uint32_t>(start), static_cast<uint32_t>(end - start), watcher});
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

/// All the literals, compiled by Vectorscan.
struct LineFinder::Literals {
  std::vector<uint32_t> watchers;  ///< Of each literal.
  std::unique_ptr<hs_database_t, decltype(&hs_free_database)> database{nullptr, hs_free_database};
  std::unique_ptr<hs_scratch_t, decltype(&hs_free_scratch)> scratch{nullptr, hs_free_scratch};
};

LineFinder::LineFinder(const std::vector<std::vector<std::string>>& literals) {
  auto compiled = std::make_shared<Literals>();
  std::vector<const char*> texts;
  std::vector<size_t> sizes;
  for (uint32_t watcher = 0; watcher < literals.size(); ++watcher) {
    if (literals[watcher].empty()) every_line_.push_back(watcher);
    for (const std::string& text : literals[watcher]) {
      texts.push_back(text.data());
      // Any part of a literal will do, since the pattern has the last word.
      sizes.push_back(std::min<size_t>(text.size(), 64));
      compiled->watchers.push_back(watcher);
    }
  }
  if (texts.empty()) return;
  const std::vector<unsigned> flags(texts.size(), HS_FLAG_CASELESS);
  std::vector<unsigned> ids(texts.size());
  std::iota(ids.begin(), ids.end(), 0U);
  hs_database_t* database = nullptr;
  hs_compile_error_t* fault = nullptr;
  if (hs_compile_lit_multi(texts.data(), flags.data(), ids.data(), sizes.data(), texts.size(),
                           HS_MODE_BLOCK, nullptr, &database, &fault) != HS_SUCCESS) {
    const std::string cause = fault != nullptr ? fault->message : "this processor is too old";
    hs_free_compile_error(fault);
    throw Error("cannot prepare the search of logs: " + cause);
  }
  compiled->database.reset(database);
  hs_scratch_t* scratch = nullptr;
  if (hs_alloc_scratch(database, &scratch) != HS_SUCCESS)
    throw Error("cannot prepare the search of logs");
  compiled->scratch.reset(scratch);
  literals_ = std::move(compiled);
}

void LineFinder::find(std::string_view lines, std::vector<Hit>& hits) const {
  hits.clear();
  if (literals_ && !lines.empty()) {
    auto on_match = [&](unsigned id, size_t end) {
      note(lines, end - 1, literals_->watchers[id], hits);
    };
    const match_event_handler handler = [](unsigned id, auto, auto end, unsigned, void* context) {
      (*static_cast<decltype(on_match)*>(context))(id, end);
      return 0;
    };
    if (hs_scan(literals_->database.get(), lines.data(), lines.size(), 0, literals_->scratch.get(),
                handler, &on_match) != HS_SUCCESS) {
      throw Error("the search of a log failed");
    }
  }
  if (!every_line_.empty()) add_every_line(lines, every_line_, hits);
}

}  // namespace trainmark
