#include "analysis/document/redaction.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "analysis/document/document.h"
#include "analysis/runs.h"
#include "base/secrets.h"

namespace trainmark {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(Redaction, SecretsGoInEverySpelling) {
  const Properties cases{{"t --hub_token abc --fp16", "t --hub_token [redacted] --fp16"},
                         {"t --api-key=abc|--x", "t --api-key=[redacted]|--x"},
                         {"t --password 'a b' c", "t --password '[redacted]' c"},
                         {"t --db.password \\\n  1234", "t --db.password \\\n  [redacted]"},
                         {"env HF_TOKEN=abc t", "env HF_TOKEN=[redacted] t"},
                         {"AWS_SECRET_ACCESS_KEY=a/b+c", "AWS_SECRET_ACCESS_KEY=[redacted]"},
                         {"https://me:p@ss@example.org/x", "https://me:[redacted]@example.org/x"},
                         {"https://example.org/?access_token=abc&x=1",
                          "https://example.org/?access_token=[redacted]&x=1"},
                         {R"({"apiKey": "abc", "x": 1})", R"({"apiKey": "[redacted]", "x": 1})"},
                         {"Authorization: Bearer abc", "Authorization: Bearer [redacted]"},
                         {"401 for hf_" + std::string(30, 'x') + ".", "401 for [redacted]."}};
  for (const auto& [text, clean] : cases) {
    EXPECT_THAT(redacted({text}), ElementsAre(clean));
    EXPECT_THAT(redacted({clean}), ElementsAre(clean));
  }
  EXPECT_THAT(redacted({"--token", "a b"}), ElementsAre("--token", "[redacted]"));
}

TEST(Redaction, WhatOnlyLooksLikeASecretStays) {
  for (const char* text :
       {"--max_new_tokens 5 --tokenizer_name gpt2 --pad_token eos --use_auth_token --fp16",
        "--target-metric-key loss --hub_token $HF_TOKEN --token=${T} --token {token}",
        "token=(\\d+) ms_per_token=3.5 TOKENIZERS_PARALLELISM=false forward_pass=fast",
        "unexpected token: else", "git@example.org:a/b ssh://git@example.org", "hf_transfer"}) {
    EXPECT_THAT(redacted({text}), ElementsAre(text));
  }
}

TEST(Redaction, ASecretIsKnownByItsValueWhereNothingElseGivesItAway) {
  ASSERT_EQ(setenv("SOME_API_KEY", "from-the-shell", 1), 0);
  RunBuilder runs(SuiteKind::run);
  runs.run.suite.workloads[0].variables = {{"DB_PASSWORD", "from-the-spec"}, {"THREADS", "4"}};
  runs.fail(runs.variation("--secret from-a-flag"), Outcome::failed,
            "refused from-the-spec, from-the-shell and from-a-flag");
  EXPECT_FALSE(holds_redaction(runs.run.suite));
  const Result result = runs.result();
  unsetenv("SOME_API_KEY");
  EXPECT_THAT(write_document(result), Not(HasSubstr("from-")));
  EXPECT_EQ(result.suite.workloads[0].variables.get("THREADS"), "4");
  EXPECT_TRUE(holds_redaction(result.suite));
}

TEST(Redaction, KnowsLoginsWebTokensKeysAndRandomValuesUnderTellingNames) {
  const std::string key = "0123456789abcdef0123456789abcdef";
  const Properties cases{{"wandb login " + key, "wandb login [redacted]"},
                         {"curl -s -u me:sesame x", "curl -s -u me:[redacted] x"},
                         {"docker login -u me -p sesame", "docker login -u me -p [redacted]"},
                         {"pg://me:open/sesame@h/db", "pg://me:[redacted]@h/db"},
                         {"\x1b[1mhf_" + key + "\x1b[0m", "\x1b[1m[redacted]\x1b[0m"},
                         {"MISTRAL_KEY=" + key, "MISTRAL_KEY=[redacted]"},
                         {"HF_TOKEN_READ=" + key, "HF_TOKEN_READ=[redacted]"},
                         {"as eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln x", "as [redacted] x"},
                         {"-----BEGIN PRIVATE KEY-----\nAAAA\n-----END", "[redacted]-----END"}};
  for (const auto& [text, clean] : cases) EXPECT_THAT(redacted({text}), ElementsAre(clean));
  for (const char* text :
       {"python -u a.py:main", "--model_key Llama-3-1-8B-Instruct-bf16", "http://h:80/a@b",
        "mkdir -p out", "--sort_key eval_top1_at_1000_steps"}) {
    EXPECT_THAT(redacted({text}), ElementsAre(text));
  }
}

TEST(Redaction, TakesAWholeKeyOutOfALogAndLeavesNumbersWhole) {
  LogCleaner cleaner;
  std::string log = cleaner.clean("-----BEGIN RSA PRIVATE KEY-----\nAAAA\n");
  log += cleaner.clean("BBBB\n-----END RSA PRIVATE KEY-----\n\nnext\r\n");
  EXPECT_EQ(log, "[redacted]\n-----END RSA PRIVATE KEY-----\n\nnext\r\n");
  EXPECT_THAT(redacted({"--password", "123456", "1234567 123456"}),
              ElementsAre("--password", "[redacted]", "1234567 [redacted]"));
}

}  // namespace
}  // namespace trainmark
