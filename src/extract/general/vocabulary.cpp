#include "extract/general/vocabulary.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/text.h"
#include "extract/lines/line_view.h"

namespace trainmark {
namespace {

struct WordRow {
  Word word;
  std::string_view words;
  double seconds = 0;
};

// clang-format off
constexpr WordRow kWords[] = {
    {Word::plain, "info debug log root main cur curr current last latest instant this in of at the "
                  "for is was a num number n perf performance stats metrics reduced real value "
                  "used local lm interval"},
    {Word::per, "per"},
    {Word::time_unit, "s sec secs second seconds", 1},
    {Word::time_unit, "ms msec msecs millis milliseconds", 1e-3},
    {Word::time_unit, "us usec microseconds", 1e-6},
    {Word::time_unit, "m min mins minute minutes", 60},
    {Word::time_unit, "h hr hrs hour hours", 3600},
    {Word::time, "time times timing timer cost duration latency took taken spent elapsed elapse "
                 "wall walltime runtime clock timestamp ts datetime t"},
    {Word::remaining, "eta etc remaining remain left estimated est finish"},
    {Word::speed, "throughput thpt tput speed"},
    {Word::step, "step steps it its itr iter iters iteration iterations batch batches ba "
                 "minibatch update updates upd up"},
    {Word::epoch, "epoch epochs ep epo"},
    {Word::tokens, "tok toks token tokens words"},
    {Word::samples, "sample samples ex example examples image images img imgs im seq seqs "
                    "sequence sequences sent sents sentences item items instances inst"},
    {Word::frames, "frame frames"},
    {Word::loss, "loss losses xent nll"},
    {Word::device, "gpu device dev chip core card rank worker replica tpu npu"},
    {Word::global, "global world aggregate aggregated cluster"},
    {Word::total, "total tot"},
    {Word::so_far, "consumed seen trained processed"},
    {Word::mean, "avg ave average averaged mean running smooth smoothed ema moving cumulative "
                 "overall median"},
    {Word::setting, "max maximum peak minimum best std stdev var scale scaler scaling weight coef "
                    "size len length limit warmup skipped accum accumulation accumulate every "
                    "freq target start expected"},
    {Word::data, "data dataloader dataloading loader reader io"},
    {Word::part, "fwd forward bwd backward optim optimizer opt comm comms communication allreduce "
                 "sync wait gen generation rollout collection decode prefill compile init"},
    {Word::other_unit, "flop flops tflop tflops gflop gflops pflops b kb mb gb kib mib gib bytes"},
    {Word::mode, "mode split phase stage subset prefix"},
    {Word::training, "train training trn pretrain pretraining finetune finetuning tuning fit "
                     "fitting sft optimizing optimising distilling"},
    {Word::evaluation, "eval evals evaluate evaluating evaluation val valid validate validating "
                       "validation test testing sanity predict predicting prediction infer "
                       "inference scoring"},
    {Word::chore, "download downloading upload uploading load loading loaded fetch fetching save "
                  "saving saved checkpoint ckpt writing map mapping filter filtering tokenize "
                  "tokenizing tokenized preprocess preprocessing resolving generating extracting "
                  "quantizing scanning caching encoding packing sampling converting indexing "
                  "processing"},
};

constexpr std::pair<std::string_view, std::string_view> kAbbreviations[] = {
    {"tps", "tokens/s"},   {"wps", "tokens/s"},   {"tgs", "tokens/gpu/s"}, {"ips", "samples/s"},
    {"fps", "frames/s"},   {"ups", "updates/s"},  {"sps", "throughput"},   {"qps", "throughput"},
    {"dt", "step_time"},   {"steptime", "step_time"}, {"ntokens", "tokens"},
};
// clang-format on

const WordRow* row_of(std::string_view lower) {
  static const auto rows = [] {
    std::unordered_map<std::string_view, const WordRow*> all;
    for (const WordRow& row : kWords) {
      for (std::string_view rest = row.words; !rest.empty();) {
        const std::string_view word = rest.substr(0, rest.find(' '));
        all[word] = &row;
        rest.remove_prefix(std::min(word.size() + 1, rest.size()));
      }
    }
    return all;
  }();
  const auto found = rows.find(lower);
  return found == rows.end() ? nullptr : found->second;
}

/// The end of the word that starts here. A capital begins the next, as in SamplesPerSec.
size_t after_word(const LineView& text, size_t place) {
  const auto is_small = [&](size_t at) { return text.at(at) >= 'a'; };
  for (++place; text.is_letter(place) && (is_small(place) || !is_small(place - 1));) ++place;
  return place;
}

void add_terms(std::string_view words, bool follows_space, std::vector<Term>& terms) {
  const LineView text{words};
  for (size_t at = 0; at < words.size();) {
    if (!text.is_letter(at)) {
      if (words[at] == '/') terms.push_back({Word::per, "/"});
      follows_space = follows_space || words[at] == ' ';
      ++at;
      continue;
    }
    const size_t start = std::exchange(at, after_word(text, at));
    std::string word = lowercase(words.substr(start, at - start));
    const auto* abbreviation = std::ranges::find_if(
        kAbbreviations, [&](const auto& known) { return known.first == word; });
    if (abbreviation != std::end(kAbbreviations)) {
      add_terms(abbreviation->second, std::exchange(follows_space, false), terms);
      continue;
    }
    const WordRow* row = row_of(word);
    // Mtok and kimg are two words each.
    const WordRow* rest =
        row == nullptr && contains("km", word.substr(0, 1)) ? row_of(word.substr(1)) : nullptr;
    if (rest != nullptr && (rest->word == Word::tokens || rest->word == Word::samples)) {
      terms.push_back({Word::plain, word.substr(0, 1), 0, std::exchange(follows_space, false)});
      word.erase(0, 1);
      row = rest;
    }
    terms.push_back({row != nullptr ? row->word : Word::unknown, std::move(word),
                     row != nullptr ? row->seconds : 0, std::exchange(follows_space, false)});
  }
}

}  // namespace

std::vector<Term> terms_of(std::string_view text) {
  std::vector<Term> terms;
  terms.reserve(text.size() / 4);
  add_terms(contains(text, "µ") ? replace_all(std::string(text), "µ", "u") : text, true, terms);
  return terms;
}

bool is_unit(std::string_view text) {
  // This runs on most words of a log, so it makes no terms.
  constexpr size_t kLongest = 40;
  if (text.empty() || text.size() > kLongest) return false;
  const bool is_ratio = contains(text, "/") || contains(text, " per ");
  const LineView words{text};
  std::array<char, kLongest> lower{};
  for (size_t at = 0; at < text.size(); ++at) {
    size_t size = 0;
    for (; words.is_letter(at); ++at) lower[size++] = static_cast<char>(text[at] | ' ');
    if (!is_ratio && size < text.size()) return false;
    const std::string_view word(lower.data(), size);
    const WordRow* row = row_of(word);
    if (row != nullptr ? row->word == Word::time_unit : size == 3 && word.ends_with("ps")) {
      return true;
    }
  }
  return false;
}

std::string_view name_in(std::string_view lead) {
  constexpr size_t kLongestName = 80;
  for (const std::string_view wrapper : {"tensor(", "np.float32(", "np.float64(", "Array("}) {
    if (lead.ends_with(wrapper)) lead.remove_suffix(wrapper.size());
  }
  // A bar ends a name only in a table, where it also begins one: | fps | 120 |.
  const bool is_cell = trim(lead).starts_with('|');
  lead = lead.substr(0, lead.find_last_not_of(is_cell ? " |" : " \t:='\"[(#~") + 1);
  if (is_cell) lead = lead.substr(0, lead.find_last_not_of(" \t:='\"[(#~") + 1);
  if (lead.size() > kLongestName) lead.remove_prefix(lead.size() - kLongestName);
  const LineView text{lead};
  size_t start = lead.size();
  for (; start > 0; --start) {
    const char c = lead[start - 1];
    const bool parts_fields = c == ' ' && (text.at(start - 2) == ' ' || text.at(start - 2) == '-');
    const bool in_name =
        text.is_letter(start - 1) || text.is_digit(start - 1) || contains(" _-./()@", {&c, 1});
    if (parts_fields || !in_name) break;
  }
  while (start < lead.size() && !text.is_letter(start)) ++start;
  const std::string_view name = lead.substr(start);
  // A number behind a file's name is that of a line.
  return name.ends_with(".py") || name.ends_with('-') ? std::string_view() : name;
}

bool asks_for_unit(std::string_view lead) {
  return std::ranges::any_of(terms_of(name_in(lead)), [](const Term& term) {
    return (term.word == Word::speed || term.word == Word::time) && term.text != "timestamp";
  });
}

std::vector<std::string> training_literals() {
  return split(
      "loss;cost;xent;nll;step;iter;itr;epoch;update;batch=;batch:;tokens=;tokens:;tokens\";"
      "tokens_;tokens seen;time;elaps;took;sec;/s;s/it;/batch;speed;throughput;tps;wps;tgs;ips;fps;"
      "sps;train on;val;test;%|;━; }\n; },\n",
      ';');
}

}  // namespace trainmark
