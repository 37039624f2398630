#include "core/command_line.h"

#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "base/text.h"

namespace trainmark {
namespace {

using testing::ElementsAre;

TEST(CommandLine, IsSplitAsAShellWouldButNothingIsExpanded) {
  EXPECT_THAT(split_words("a 'b c' \"d \\\" \\n\" e\\ f '' *.txt \\\n  g;h \\\r\n i"),
              ElementsAre("a", "b c", "d \" \\n", "e f", "", "*.txt", "g;h", "i"));
  EXPECT_THROW(static_cast<void>(split_words("a 'b")), InputError);
}

TEST(CommandLine, QuotedWordsComeBackUnchanged) {
  std::mt19937 random(1);
  const std::string_view alphabet = "a '\"\\$\n*=";
  for (int round = 0; round < 500; ++round) {
    std::vector<std::string> words(random() % 4);
    for (std::string& word : words) {
      for (size_t length = random() % 6; length > 0; --length) {
        word += alphabet[random() % alphabet.size()];
      }
    }
    EXPECT_EQ(split_words(shell_join(words)), words);
  }
}

TEST(CommandLine, VariablesAreExpandedOnceAndUnsetOnesStay) {
  const auto lookup = [](const std::string& name) {
    return name == "A" ? std::optional<std::string>("$A!") : std::nullopt;
  };
  EXPECT_EQ(expand_variables("$A ${A}b $Ab $1 $ ${A", lookup), "$A! $A!b $Ab $1 $ ${A");
}

std::vector<std::string> words_with(const char* command, const std::string& value) {
  return expanded_words(
      command, [&](const std::string&) { return std::optional(value); }, value);
}

TEST(CommandLine, AValueStaysAsItIsWhereverItStands) {
  using Words = std::vector<std::string>;
  std::mt19937 random(1);
  const std::string_view alphabet = "a '\"\\$`\n*;{";
  for (int round = 0; round < 500; ++round) {
    std::string value;
    for (size_t length = 1 + random() % 6; length > 0; --length) {
      value += alphabet[random() % alphabet.size()];
    }
    EXPECT_EQ(words_with(R"(t "$A" '$A' --a=$A {output_dir})", value),
              (Words{"t", value, value, "--a=" + value, value}));
    for (const char* command :
         {"sh -c 't {output_dir}'", R"(bash -e -lc 't "$A"')", R"(sh -c "t '$A'")"}) {
      EXPECT_EQ(split_words(words_with(command, value).back()), (Words{"t", value})) << command;
    }
  }
}

TEST(CommandLine, OnlyABareVariableWithSeveralWordsIsSplit) {
  using Words = std::vector<std::string>;
  EXPECT_EQ(words_with("t $A", "--name 'a b'"), (Words{"t", "--name", "a b"}));
  EXPECT_EQ(words_with("t $A", ""), Words{"t"});
  EXPECT_EQ(words_with("t $A", "/no such/out"), (Words{"t", "/no such/out"}));
  EXPECT_EQ(words_with("${A}t", "env B=1 "), (Words{"env", "B=1", "t"}));
  EXPECT_EQ(words_with(R"(sh -c "$A")", "[ -d . ]&&t").back(), "[ -d . ]&&t");
  EXPECT_EQ(words_with("sh -c '(t $A|u)'", "-a 1").back(), "(t -a 1|u)");
  EXPECT_EQ(words_with("sh -c 't $A'", "~/*.txt").back(), "t ~/*.txt");
  EXPECT_EQ(words_with("bash -o errexit -c -- \"# it's\nt x=$A\"", "a;b").back(),
            "# it's\nt x='a;b'");
  EXPECT_EQ(words_with(R"x(sh -c 't "$(u "$A")"')x", "a'b").back(), R"x(t "$(u "a'b")")x");
  for (const char* value : {R"({"a": 1})", "it's mine", R"(a"b")"}) {
    EXPECT_EQ(words_with("t $A", value), (Words{"t", value}));
  }
  const auto lookup = [](const std::string& name) {
    return std::optional<std::string>(name == "A" ? "a b" : "-a b");
  };
  EXPECT_EQ(splitting_warnings("t $A $B \"$A\"", lookup),
            Words{"$A has spaces, so it gives several words; \"$A\" gives one"});
}

}  // namespace
}  // namespace trainmark
