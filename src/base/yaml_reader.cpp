#include <yaml.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "base/yaml.h"

namespace trainmark {
namespace {

std::string text_of(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

/// Builds values from libyaml's events. An alias shares its anchor's value, so expansion costs
/// nothing here; it is counted for the sake of those who walk the result.
class Reader {
 public:
  Reader(std::string_view text, const std::string& file)
      : text_(text),
        source_(std::make_shared<const Yaml::Source>(Yaml::Source{file, split(text, '\n')})) {
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text_.c_str()),
                                 text_.size());
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Yaml read_stream() {
    Yaml root(node_at({}));
    while (advance() != YAML_STREAM_END_EVENT) {
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      advance();
      const Yaml document = read_value(0);
      if (document.is_null()) continue;
      if (!root.is_null()) {
        throw document.error("a second YAML document starts here", "remove the --- above it");
      }
      root = document;
    }
    return root;
  }

 private:
  struct Anchor {
    Yaml value;
    size_t values = 0;
    int height = 0;
  };

  [[nodiscard]] Yaml::Node node_at(const yaml_mark_t& mark) const {
    const int line = static_cast<int>(mark.line) + 1;
    return {.source = source_,
            .line = line,
            .column = static_cast<int>(mark.column) + 1,
            .last_line = line};
  }

  [[nodiscard]] InputError error(const std::string& cause, std::string hint = {}) const {
    return Yaml(node_at(event_.start_mark)).error(cause, std::move(hint));
  }

  /// Text from a web page often has no-break spaces. The parser may trip only on the next line.
  [[nodiscard]] bool has_stray_no_break_space(size_t line) const {
    const auto has = [&](size_t at) {
      return at < source_->lines.size() && contains(source_->lines[at], "\xC2\xA0");
    };
    return has(line) || has(line - 1);
  }

  [[nodiscard]] InputError syntax_error() const {
    const std::string problem = parser_.problem == nullptr ? "out of memory" : parser_.problem;
    const std::string context = parser_.context == nullptr ? "" : parser_.context;
    yaml_mark_t mark = parser_.problem_mark;
    std::string hint = "check the indentation, and put quotes round text that holds \": \"";
    if (parser_.error == YAML_READER_ERROR) {
      const std::string before = text_.substr(0, parser_.problem_offset);
      mark.line = std::count(before.begin(), before.end(), '\n');
      mark.column = before.size() - (before.rfind('\n') + 1);
      hint = "save the file as plain text in UTF-8";
    } else if (contains(problem, "escape")) {
      hint = "put a pattern in single quotes, where a backslash stays a backslash";
    } else if (contains(context, "quoted scalar") || contains(context, "flow")) {
      mark = parser_.context_mark;
      hint = "a quote or a bracket that opens here is not closed as it should be";
    } else if (contains(context, "simple key")) {
      mark = parser_.context_mark;
      hint = "indent a line that continues a value; a key needs \": \" after it";
    }
    Place place = Yaml(node_at(mark)).place();
    const size_t tab = place.source_line.find('\t');
    if (tab < place.source_line.find_first_not_of(" \t")) {
      place.column = static_cast<int>(tab) + 1;
      return InputError("a tab cannot indent YAML", "indent with spaces", place);
    }
    if (place.source_line.starts_with("```")) hint = "remove the ``` lines of Markdown";
    if (has_stray_no_break_space(mark.line)) {
      hint = "a no-break space (U+00A0) is on this line or the one above; type a plain one";
    }
    return InputError("broken YAML: " + problem, hint, place);
  }

  yaml_event_type_t advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) throw syntax_error();
    return event_.type;
  }

  void check_limits(size_t values, int depth) {
    values_ += values;
    deepest_ = std::max(deepest_, depth);
    if (depth > kDeepestYaml) {
      throw error(fmt::format("values are nested more than {} deep", kDeepestYaml));
    }
    if (values_ > kMostYamlValues) {
      throw error(fmt::format("with its aliases written out, the file has more than {} values",
                              format_number(kMostYamlValues)));
    }
  }

  /// Whether the tag says that the value is text.
  bool check_tag(const yaml_char_t* tag) const {
    const std::string name = replace_all(text_of(tag), "tag:yaml.org,2002:", "!!");
    for (const char* known : {"", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}) {
      if (name == known) return false;
    }
    if (name == "!!str" || name == "!") return true;
    throw error(fmt::format("the tag {} is not read", name), "remove it, or put it in quotes");
  }

  Yaml read_alias(int depth) {
    const std::string name = text_of(event_.data.alias.anchor);
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) {
      std::vector<std::string> names;
      names.reserve(anchors_.size());
      for (const auto& [known, anchor] : anchors_) names.push_back(known);
      std::sort(names.begin(), names.end());
      throw error(
          fmt::format("no value above this one is marked &{}", name),
          closest(name, names) ? suggest(name, names) : "put quotes round text that starts with *");
    }
    check_limits(found->second.values, depth + found->second.height);
    return found->second.value;
  }

  Yaml read_value(int depth) {
    if (event_.type == YAML_ALIAS_EVENT) return read_alias(depth);
    const size_t values_before = values_;
    const int deepest_before = std::exchange(deepest_, depth);
    check_limits(1, depth);
    Yaml::Node node = node_at(event_.start_mark);
    std::string anchor;
    if (event_.type == YAML_SCALAR_EVENT) {
      const auto& scalar = event_.data.scalar;
      anchor = text_of(scalar.anchor);
      node.plain = !check_tag(scalar.tag) && scalar.style == YAML_PLAIN_SCALAR_STYLE;
      node.text.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
      if (node.text.find('\0') != std::string::npos) throw error("text cannot hold a NUL");
      check_limits(scalar.length / 64, depth);
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      anchor = text_of(event_.data.sequence_start.anchor);
      check_tag(event_.data.sequence_start.tag);
      node.kind = Yaml::Kind::list;
      while (advance() != YAML_SEQUENCE_END_EVENT) node.items.push_back(read_value(depth + 1));
    } else {
      anchor = text_of(event_.data.mapping_start.anchor);
      check_tag(event_.data.mapping_start.tag);
      node.kind = Yaml::Kind::mapping;
      node.entries = read_entries(depth + 1);
    }
    node.last_line = static_cast<int>(event_.end_mark.line) + 1;
    Yaml value(std::move(node));
    if (!anchor.empty()) {
      anchors_.insert_or_assign(anchor, Anchor{value, values_ - values_before, deepest_ - depth});
    }
    deepest_ = std::max(deepest_, deepest_before);
    return value;
  }

  std::vector<Yaml::Entry> read_entries(int depth) {
    std::vector<Yaml::Entry> own;
    std::vector<Yaml> merged;
    std::unordered_map<std::string, size_t> seen;
    while (advance() != YAML_MAPPING_END_EVENT) {
      const Yaml key = read_value(depth);
      if (!key.is_scalar()) {
        throw key.error("a key must be text", "put quotes round text that starts with [ or {");
      }
      advance();
      const Yaml value = read_value(depth);
      if (key.is_plain() && key.text() == "<<") {
        const std::vector<Yaml> sources = value.is_list() ? value.items("<<") : std::vector{value};
        merged.insert(merged.end(), sources.rbegin(), sources.rend());
      } else if (const auto [first, fresh] = seen.emplace(key.text(), own.size()); fresh) {
        own.emplace_back(key, value);
      } else {
        throw key.error(fmt::format("the key \"{}\" is here twice, first on line {}", key.text(),
                                    own[first->second].first.place().line),
                        "remove or rename one, or check the indentation");
      }
    }
    return merged.empty() ? own : merge(merged, own);
  }

  /// Later sources win, and own keys over all. A key keeps the place where it came first, as it
  /// does in PyYAML: the order of parameters and metrics has a meaning.
  static std::vector<Yaml::Entry> merge(const std::vector<Yaml>& sources,
                                        const std::vector<Yaml::Entry>& own) {
    std::vector<Yaml::Entry> entries;
    std::unordered_map<std::string, size_t> places;
    const auto add = [&](const std::vector<Yaml::Entry>& more) {
      for (const Yaml::Entry& entry : more) {
        const auto [place, fresh] = places.emplace(entry.first.text(), entries.size());
        if (fresh) entries.push_back(entry);
        entries[place->second] = entry;
      }
    };
    for (const Yaml& source : sources) add(source.entries("what << merges"));
    add(own);
    return entries;
  }

  std::string text_;
  std::shared_ptr<const Yaml::Source> source_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::unordered_map<std::string, Anchor> anchors_;
  size_t values_ = 0;
  int deepest_ = 0;
};

}  // namespace

Yaml parse_yaml(std::string_view text, const std::string& file) {
  return Reader(text, file).read_stream();
}

}  // namespace trainmark
