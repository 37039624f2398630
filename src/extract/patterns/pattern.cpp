#include "extract/patterns/pattern.h"

#include <pcre2.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/text.h"
#include "extract/patterns/pattern_syntax.h"

namespace trainmark {
namespace {

constexpr size_t kMostStack = size_t{8} << 20U;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

PCRE2_SPTR bytes_of(const char* text) { return reinterpret_cast<PCRE2_SPTR>(text); }

/// Several .* in a row need steps that grow with the square of a line. A short line gets few, or a
/// pattern that explodes would stay just below the bound on each of a million lines.
uint32_t most_backtracks(size_t length) {
  return static_cast<uint32_t>(std::min<size_t>(100'000 + 20 * length * length, 10'000'000));
}

/// The bounds on a search, which all patterns of a thread share.
pcre2_match_context* bounds() {
  struct Bounds {
    Owned<pcre2_jit_stack> stack{pcre2_jit_stack_create(kMostStack / 256, kMostStack, nullptr),
                                 pcre2_jit_stack_free};
    Owned<pcre2_match_context> context{pcre2_match_context_create(nullptr),
                                       pcre2_match_context_free};
    Bounds() {
      if (!context) throw std::bad_alloc();
      pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
      pcre2_set_heap_limit(context.get(), kMostStack >> 10U);
    }
  };
  thread_local const Bounds shared;
  return shared.context.get();
}

Owned<pcre2_code> compile(const Translation& translation, std::string_view original,
                          const Place& place) {
  const uint32_t unicode = PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF;
  int fault = 0;
  size_t offset = 0;
  Owned<pcre2_code> code(pcre2_compile(bytes_of(translation.text.c_str()), translation.text.size(),
                                       PCRE2_DUPNAMES | (translation.is_unicode ? unicode : 0),
                                       &fault, &offset, nullptr),
                         pcre2_code_free);
  if (code) return code;
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(fault, message.data(), message.size());
  offset = offset < translation.origins.size() ? translation.origins[offset] : original.size();
  throw InputError(fmt::format("broken pattern \"{}\": {}", shorten(original, 120),
                               reinterpret_cast<const char*>(message.data())),
                   "patterns have the syntax of Python's re; write \\( and \\[ for plain brackets",
                   place_within(original, offset, place));
}

}  // namespace

struct Pattern::Code {
  Translation translation;
  Owned<pcre2_code> code{nullptr, pcre2_code_free};
  Owned<pcre2_match_data> match{nullptr, pcre2_match_data_free};
  const size_t* offsets = nullptr;
  uint32_t groups = 0;
  pcre2_match_context* context = nullptr;  ///< Set by the first search.
  bool is_machine_code = false;
  std::string_view line;
  size_t groups_set = 0;
  /// For the lines that are more than ASCII. Only a user's pattern has it.
  Owned<pcre2_code> on_characters{nullptr, pcre2_code_free};
  bool line_has_characters = false;

  [[nodiscard]] bool took_part(size_t number) const {
    return number < groups_set && offsets[2 * number] != PCRE2_UNSET;
  }
  [[nodiscard]] std::string_view group(size_t number) const {
    return {line.data() + offsets[2 * number], offsets[2 * number + 1] - offsets[2 * number]};
  }
};

Pattern::Pattern(std::string_view text, const Place& place, Captures captures)
    : code_(std::make_unique<Code>()) {
  Code& code = *code_;
  code.translation = translate_pattern(text, false);
  code.code = compile(code.translation, text, place);
  if (captures == Captures::numbers) {
    bool is_wider = false;
    // Without a literal around the group, any "nan" in the log would count.
    Translation wider = translate_pattern(text, true);
    if (!wider.literals.empty()) {
      try {
        code.code = compile(wider, text, place);
        code.translation = std::move(wider);
        is_wider = true;
      } catch (const InputError&) {
        // A group in a look-behind must keep its length, so the pattern stays as it was written.
      }
    }
    if (!code.translation.is_unicode && !text.starts_with("(?a")) {
      code.on_characters = compile(translate_pattern(text, is_wider, true), text, place);
    }
  }
  code.match.reset(pcre2_match_data_create_from_pattern(code.code.get(), nullptr));
  if (!code.match) throw std::bad_alloc();
  code.offsets = pcre2_get_ovector_pointer(code.match.get());
  pcre2_pattern_info(code.code.get(), PCRE2_INFO_CAPTURECOUNT, &code.groups);
}

Pattern::Pattern(Pattern&& other) noexcept = default;
Pattern& Pattern::operator=(Pattern&& other) noexcept = default;
Pattern::~Pattern() = default;

Pattern::Found Pattern::search(std::string_view line, size_t from) const {
  Code& code = *code_;
  if (code.context == nullptr) {
    // Most signatures never meet their literal, and are spared this cost.
    code.is_machine_code = pcre2_jit_compile(code.code.get(), PCRE2_JIT_COMPLETE) == 0;
    code.context = bounds();
    if (code.on_characters &&
        pcre2_jit_compile(code.on_characters.get(), PCRE2_JIT_COMPLETE) != 0) {
      code.is_machine_code = false;
    }
  }
  if (code.on_characters && (from == 0 || line.data() != code.line.data())) {
    // No match could cross a stray byte, so such a line is still searched as bytes.
    code.line_has_characters =
        std::ranges::any_of(line, [](unsigned char c) { return c >= 0x80; }) && is_utf8(line);
  }
  pcre2_set_match_limit(code.context, most_backtracks(line.size()));
  const auto match = code.is_machine_code ? pcre2_jit_match : pcre2_match;
  const int result = match((code.line_has_characters ? code.on_characters : code.code).get(),
                           bytes_of(line.empty() ? "" : line.data()), line.size(), from, 0,
                           code.match.get(), code.context);
  code.line = line;
  code.groups_set = std::max(result, 0);
  if (result > 0) return Found::yes;
  return result == PCRE2_ERROR_NOMATCH ? Found::no : Found::too_costly;
}

std::string_view Pattern::match() const { return code_->group(0); }

std::optional<std::string_view> Pattern::group_named(const char* name) const {
  PCRE2_SPTR entry = nullptr;
  PCRE2_SPTR last = nullptr;
  const int size = pcre2_substring_nametable_scan(code_->code.get(), bytes_of(name), &entry, &last);
  for (; size > 0 && entry <= last; entry += size) {
    const size_t number = entry[0] * 256 + entry[1];
    if (code_->took_part(number)) return code_->group(number);
  }
  return std::nullopt;
}

std::string_view Pattern::capture() const {
  for (size_t number = 1; number < code_->groups_set; ++number) {
    if (code_->took_part(number)) return code_->group(number);
  }
  return code_->groups == 0 ? match() : std::string_view();
}

std::vector<std::string> Pattern::group_names() const {
  uint32_t count = 0;
  uint32_t size = 0;
  const char* table = nullptr;
  pcre2_pattern_info(code_->code.get(), PCRE2_INFO_NAMECOUNT, &count);
  pcre2_pattern_info(code_->code.get(), PCRE2_INFO_NAMEENTRYSIZE, &size);
  pcre2_pattern_info(code_->code.get(), PCRE2_INFO_NAMETABLE, static_cast<void*>(&table));
  std::vector<std::string> names;
  for (uint32_t i = 0; i < count; ++i) names.emplace_back(table + i * size + 2);
  return names;
}

const std::vector<std::string>& Pattern::literals() const { return code_->translation.literals; }

bool Pattern::consumes_literal() const { return code_->translation.consumes_literal; }

bool Pattern::has_decimal_point() const {
  return code_->groups == 0 || code_->translation.has_decimal_point;
}

Place place_within(std::string_view text, size_t offset, Place place) {
  if (place.file.empty()) return {"", 1, static_cast<int>(offset) + 1, std::string(text)};
  // Quoting may have changed the text, and then the caret stays at its start.
  const size_t start = place.source_line.find(text, std::max(place.column, 1) - 1);
  if (start != std::string::npos) place.column = static_cast<int>(start + offset) + 1;
  return place;
}

}  // namespace trainmark
