#include "training/layout.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace trainmark {
namespace {

/// A word of a layout's name. Words are joined by "+", in this order.
struct LayoutPart {
  std::string_view word;
  int64_t Layout::*degree;
  /// What the number after the word is called. Empty for a word that takes the remaining devices.
  std::string_view number;
  int64_t zero_stage = 0;
};

// clang-format off
constexpr LayoutPart kLayoutParts[] = {
    {"ddp", &Layout::replicate},
    {"fsdp", &Layout::shard},
    {"zero1", &Layout::replicate, "", 1},
    {"zero2", &Layout::replicate, "", 2},
    {"zero3", &Layout::replicate, "", 3},
    {"hsdp", &Layout::shard, "the size of an hsdp group"},
    {"pp", &Layout::pipeline, "the number of pipeline stages"},
    {"cp", &Layout::context, "a context-parallel degree"},
    {"ep", &Layout::expert, "an expert-parallel degree"},
    {"tp", &Layout::tensor, "a tensor-parallel degree"},
};
// clang-format on

/// hsdpN shards within groups of N, and has as many copies of them as the devices allow.
bool is_hybrid(const LayoutPart& part) {
  return part.degree == &Layout::shard && !part.number.empty();
}

int64_t product_of(std::initializer_list<int64_t> degrees) {
  int64_t product = 1;
  for (const int64_t degree : degrees) product *= std::max<int64_t>(degree, 1);
  return product;
}

/// The degree that `word` gives the part; nothing if it is the word of another.
std::optional<int64_t> degree_in(std::string_view word, const LayoutPart& part) {
  if (part.number.empty()) return word == part.word ? std::optional(Layout::kRest) : std::nullopt;
  if (!word.starts_with(part.word)) return std::nullopt;
  int64_t degree = 0;
  const auto [end, error] = std::from_chars(word.begin() + part.word.size(), word.end(), degree);
  if (error != std::errc{} || end != word.end()) return std::nullopt;
  if (degree < 2 || degree > kLargestDegree) {
    throw InputError(fmt::format("{} is from 2 to {}, not {}", part.number, kLargestDegree, degree),
                     part.degree == &Layout::tensor
                         ? "`none`, `ddp` and `fsdp` are the layouts without tensor parallelism"
                         : "`none`, `ddp` and `fsdp` are the layouts without a number");
  }
  return degree;
}

/// False for an unknown word, a part given twice, or a second part that wants the remaining
/// devices.
bool add_part(Layout& layout, std::string_view word) {
  for (const LayoutPart& part : kLayoutParts) {
    const std::optional<int64_t> degree = degree_in(word, part);
    if (!degree) continue;
    const bool takes_rest = degree == Layout::kRest || is_hybrid(part);
    if (layout.*part.degree != 0 || (takes_rest && layout.is_data_parallel())) return false;
    if (is_hybrid(part)) layout.replicate = Layout::kRest;
    layout.*part.degree = *degree;
    layout.zero_stage += part.zero_stage;
    return true;
  }
  return false;
}

}  // namespace

int64_t Layout::devices_per_replica() const { return product_of({pipeline, context, tensor}); }

int64_t Layout::named_devices() const { return product_of({shard, expert, devices_per_replica()}); }

Layout Layout::on(int64_t devices) const {
  Layout resolved = *this;
  for (const LayoutPart& part : kLayoutParts) {
    if (this->*part.degree == kRest) resolved.*part.degree = devices / named_devices();
  }
  return resolved;
}

std::string Layout::name() const {
  const bool hybrid = replicate != 0 && shard != 0;
  std::vector<std::string> words;
  for (const LayoutPart& part : kLayoutParts) {
    const bool takes_rest = part.number.empty() || is_hybrid(part);
    if (this->*part.degree == 0 || (takes_rest && is_hybrid(part) != hybrid)) continue;
    if (!part.number.empty()) {
      words.push_back(fmt::format("{}{}", part.word, this->*part.degree));
    } else if (part.zero_stage == zero_stage) {
      words.emplace_back(part.word);
    }
  }
  return words.empty() ? "none" : join(words, "+");
}

Layout parse_layout(std::string_view text) {
  const std::string name = lowercase(trim(text));
  Layout layout;
  if (name == "none") return layout;
  for (const std::string& word : split(name, '+')) {
    if (add_part(layout, trim(word))) continue;
    std::vector<std::string> known = example_layouts();
    known.insert(known.begin(), {"auto", "none"});
    throw InputError(fmt::format("unknown layout \"{}\"", trim(text)), suggest(name, known));
  }
  if (layout.is_deepspeed() && layout.tensor > 0) {
    throw InputError(fmt::format("zero{} does not mix with tensor parallelism", layout.zero_stage),
                     fmt::format("use fsdp+tp{}", layout.tensor));
  }
  if (layout.is_deepspeed() && layout.named_devices() > 1) {
    Layout instead = layout;
    instead.zero_stage = instead.replicate = 0;
    throw InputError(fmt::format("zero{} does not mix with {}", layout.zero_stage, instead.name()),
                     "use fsdp+" + instead.name());
  }
  return layout;
}

std::vector<std::string> example_layouts() {
  std::vector<std::string> names;
  for (const LayoutPart& part : kLayoutParts) {
    if (part.number.empty()) {
      names.emplace_back(part.word);
    } else if (part.degree != &Layout::tensor) {
      names.push_back(fmt::format("{}2", part.word));
    } else {
      for (const char* with : {"", "ddp+", "fsdp+"})
        names.push_back(fmt::format("{}{}2", with, part.word));
    }
  }
  return names;
}

void to_json(Json& json, const Layout& layout) {
  json = {{"replicate", layout.replicate},  {"shard", layout.shard},
          {"pipeline", layout.pipeline},    {"context", layout.context},
          {"expert", layout.expert},        {"tensor", layout.tensor},
          {"zero_stage", layout.zero_stage}};
}

}  // namespace trainmark
