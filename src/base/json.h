#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "base/units.h"

namespace trainmark {

/// Parses a user's or our own JSON. Python's bare NaN and Infinity read as null. Throws InputError
/// with the place in `file`, also for nesting deeper than 200.
[[nodiscard]] Json parse_json(std::string_view text, const std::string& file);

/// On one line, or indented. Stray bytes in strings become the replacement character.
[[nodiscard]] std::string dump_json(const Json& json, int indent = -1);

/// Null for an empty text.
[[nodiscard]] Json text_or_null(const std::string& text);

/// Reads `object[key]` into `field`, which keeps its value where the key is absent or null.
template <typename T>
void read_field(const Json& object, const char* key, T& field) {
  const auto found = object.find(key);
  if (found != object.end() && !found->is_null()) found->get_to(field);
}

/// The reverse of `read_field`. A type that is stored under several keys overloads both.
template <typename T>
void write_field(Json& object, const char* key, const T& field) {
  object[key] = field;
}

/// `object[key]`, or `fallback` where the key is absent or null.
template <typename T>
[[nodiscard]] T field_or(const Json& object, const char* key, T fallback = {}) {
  read_field(object, key, fallback);
  return fallback;
}

inline void to_json(Json& json, const Bytes& bytes) { json = bytes.count; }
inline void from_json(const Json& json, Bytes& bytes) { json.get_to(bytes.count); }

}  // namespace trainmark

/// Defines `write_fields` and `read_fields` for a struct from a list of FIELD(name). Absent keys
/// keep their defaults, so a field can be added without a new format version.
#define TRAINMARK_FIELDS(Type, fields)                                                           \
  template <typename Value, typename Visit>                                                      \
  static void visit_fields_of_##Type(Value& value, const Visit& visit) {                         \
    fields                                                                                       \
  }                                                                                              \
  static void write_fields(Json& json, const Type& value) {                                      \
    json = Json::object();                                                                       \
    visit_fields_of_##Type(                                                                      \
        value, [&](const char* key, const auto& field) { write_field(json, key, field); });      \
  }                                                                                              \
  static void read_fields(const Json& json,                                                      \
                          Type& value) { /* NOLINT(bugprone-macro-parentheses) */                \
    static_cast<void>(json.get_ref<const Json::object_t&>());                                    \
    visit_fields_of_##Type(value,                                                                \
                           [&](const char* key, auto& field) { read_field(json, key, field); }); \
  }

/// The same, as to_json and from_json.
#define TRAINMARK_JSON_FIELDS(Type, fields)                                                \
  TRAINMARK_FIELDS(Type, fields)                                                           \
  void to_json(Json& json, const Type& value) { write_fields(json, value); }               \
  void from_json(const Json& json, Type& value) { /* NOLINT(bugprone-macro-parentheses) */ \
    read_fields(json, value);                                                              \
  }
#define FIELD(name) visit(#name, value.name);

template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(trainmark::Json& json, const std::optional<T>& value) {
    json = value ? trainmark::Json(*value) : trainmark::Json();
  }
  static void from_json(const trainmark::Json& json, std::optional<T>& value) {
    value = json.is_null() ? std::nullopt : std::optional<T>(json.get<T>());
  }
};

template <>
struct nlohmann::adl_serializer<trainmark::Seconds> {
  static void to_json(trainmark::Json& json, const trainmark::Seconds& time) {
    json = time.count();
  }
  static void from_json(const trainmark::Json& json, trainmark::Seconds& time) {
    time = trainmark::Seconds(json.get<double>());
  }
};
