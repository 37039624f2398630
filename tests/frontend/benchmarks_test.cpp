#include <gmock/gmock.h>

#include <random>

#include "base/text.h"
#include "frontend/benchmarks_yml/benchmark_reading.h"
#include "frontend/benchmarks_yml/benchmark_suite.h"
#include "frontend/benchmarks_yml/entry_parameters.h"
#include "frontend/command_text.h"
#include "frontend/model/shared_describe.h"

namespace trainmark {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Benchmarks : public testing::Test {
 protected:
  Path write(const std::string& text) {
    write_file(folder_.path() / "b.yml", text);
    return folder_.path() / "b.yml";
  }

  Suite expand(const std::string& text, const CommandEdits& edits = {}) {
    return make_benchmark_suite(select_entries(read_entries({write(text)}), {}, true), edits, {},
                                describe_blindly)
        .suite;
  }

  std::vector<std::string> names(const std::string& text) {
    std::vector<std::string> found;
    for (const Trial& trial : expand(text).trials) found.push_back(trial.name);
    return found;
  }

  std::string command(const std::string& cmd) {
    return expand("a:\n  cmd: >-\n    " + cmd).trials.at(0).command.value_or("");
  }

  std::string refusal(const std::string& text) {
    try {
      expand(text);
    } catch (const InputError& fault) {
      return fault.render();
    }
    return "accepted";
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(Benchmarks, TheFirstParameterVariesFastestAndNamesSortTheKeys) {
  EXPECT_THAT(names("a: {cmd: x, parameters: {z: '1, 2', b: [p, true]}}"),
              ElementsAre("a_b_p_z_1", "a_b_p_z_2", "a_b_True_z_1", "a_b_True_z_2"));
}

TEST_F(Benchmarks, RowsDropTheirSurplusAndEmptyOnesAreSkipped) {
  EXPECT_THAT(names("a: {cmd: x, parameters: [[n, m], [1, 2, 3], [], [null]]}"),
              ElementsAre("a_m_2_n_1", "a_n_None"));
}

TEST(Parameters, EveryCombinationComesOnceInOrder) {
  std::mt19937 random(7);
  for (int round = 0; round < 50; ++round) {
    std::vector<size_t> sizes(1 + random() % 4);
    std::string text;
    size_t count = 1;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      count *= sizes[axis] = 1 + random() % 4;
      std::vector<std::string> values;
      while (values.size() < sizes[axis]) values.push_back(std::to_string(values.size()));
      text += random() % 2 == 0 ? fmt::format("p{}: [{}]\n", axis, join(values, ","))
                                : fmt::format("p{}: {}\n", axis, join(values, " , "));
    }
    std::vector<std::string> warnings;
    const std::vector<Properties> variants = expand_parameters(parse_yaml(text, "f"), warnings);
    ASSERT_EQ(variants.size(), count) << text;
    for (size_t index = 0; index < count; ++index) {
      size_t number = 0;  // The values are the digits of the index, the first the lowest.
      for (size_t axis = sizes.size(); axis-- > 0;) {
        number = number * sizes[axis] + count_of(variants[index], fmt::format("p{}", axis));
      }
      EXPECT_EQ(number, index) << text;
    }
  }
}

TEST_F(Benchmarks, TrialsAreCountedBeforeTheyAreMade) {
  std::string text = "a:\n  cmd: x\n  parameters:\n";
  for (int axis = 0; axis < 70; ++axis) text += fmt::format("    p{}: 1,2\n", axis);
  EXPECT_THAT(refusal(text), HasSubstr("the limit is 100,000"));
}

TEST_F(Benchmarks, WhatWouldRunTheWrongVariantsIsRefused) {
  EXPECT_THAT(refusal("a: {cmd: x, parameters: {n: '1,1'}}"), HasSubstr("repeat"));
  EXPECT_THAT(refusal("a: {cmd: x, parameters: {n: '1,2'}, exclude: [{n: 3}]}"),
              HasSubstr("no variant"));
  EXPECT_THAT(refusal("a: {cmd: x, parameters: {n: 1}, exclude: [{n: 1}]}"),
              HasSubstr("every variant"));
  EXPECT_THAT(refusal("a: {cmd: x, parameters: {batch: auto}}"), HasSubstr("{batch}"));
  EXPECT_THAT(refusal("a: {cmd: x, expect: {loss: 2}}"), HasSubstr("unknown metric"));
}

TEST_F(Benchmarks, WandbFlagsGoWithTheirOwnValuesOnly) {
  EXPECT_EQ(command("t --enable-wandb true --x 1"), "t --x 1");
  EXPECT_EQ(command("t --wandb=False x --wandb --wandb-name 'a b' -y"), "t x -y");
  EXPECT_EQ(command("t --out=/wandb --no-wandb \"\""), "t --out=/wandb --no-wandb \"\"");
  EXPECT_EQ(expand("a: {cmd: t --wandb, allow_wandb: yes}").trials.at(0).command, "t --wandb");
}

TEST(Mpirun, OnlyItsOwnCountMultiplies) {
  const auto count = [](const char* line) { return mpirun_processes(split_words(line)); };
  EXPECT_EQ(count("mpirun --np=4 t"), 4);
  EXPECT_EQ(count("env A=1 /usr/bin/mpirun --tag-output --bind-to socket -x A -n 3 t -n 9"), 3);
  EXPECT_EQ(count("mpirun --mca btl self -np 2 a : -np 3 b"), 5);
  EXPECT_EQ(count("mpirun --unheard-of python t.py -n 9"), std::nullopt);
  EXPECT_EQ(count("poprun --num-instances 4 --mpi-global-args='--np 2' t"), 1);
}

TEST(CommandText, EditingWordsKeepsWhatTheProgramGets) {
  std::mt19937 random(11);
  const std::string alphabet = "ab  '\"\\|$*\n";
  for (int round = 0; round < 500; ++round) {
    std::vector<std::string> words(random() % 5);
    for (std::string& word : words) {
      while (random() % 6 != 0) word += alphabet[random() % alphabet.size()];
    }
    EXPECT_EQ(split_words(join(written_words(shell_join(words)), " \\\n ")), words);
  }
}

TEST_F(Benchmarks, ModelEntriesShareOneDescription) {
  const std::vector<BenchmarkEntry> entries = read_entries(
      {write("a: {model: [tiny-llama, tiny-gpt2], method: 'full, LoRA', batch: 2, steps: 7,\n"
             "    exclude: [{model: tiny-gpt2, method: LORA}]}\n"
             "b: {model: tiny-llama, needs: a, parameters: [[batch, lora_rank], [1, 4]]}\n")});
  std::vector<size_t> asked;
  const Describe describe = describe_together(studies_of(entries), [&](const auto& models) {
    asked.push_back(models.size());
    return describe_blindly(models);
  });
  const Suite suite = make_benchmark_suite(entries, {}, {}, describe).suite;
  EXPECT_THAT(asked, ElementsAre(2));
  ASSERT_EQ(suite.trials.size(), 4);
  EXPECT_EQ(suite.trials[2].name, "a tiny-gpt2 full seq=1024 batch=2");
  EXPECT_EQ(suite.workloads.at(suite.trials[2].workload).steps, 7);
  EXPECT_THAT(suite.workloads.at(suite.trials[3].workload).needs, ElementsAre("a"));
}

TEST_F(Benchmarks, ALogIsReadWithItsVariantsParametersOrThoseThatAllShare) {
  const Path file = write("a: {cmd: mpirun -n 2 t, parameters: {n: '1,2', m: 5}}");
  EXPECT_EQ(read_benchmark(file, "a").parameters, (Properties{{"m", "5"}}));
  EXPECT_EQ(read_benchmark(file, "a_m_5_n_2").parameters.get("n"), "2");
  EXPECT_EQ(read_benchmark(file, "").replicas, 2);
}

}  // namespace
}  // namespace trainmark
