// What the small real cluster of tests/e2e/test_slurm.py cannot show, such as quotas and other
// sites.

#include <gmock/gmock.h>

#include "launch/slurm/division.h"
#include "launch/slurm/job_state.h"
#include "launch/slurm/ledger.h"
#include "launch/slurm/remote_inventory.h"
#include "launch/slurm/script.h"
#include "launch/slurm/slurm_placement.h"
#include "scoped_variables.h"

namespace trainmark::slurm {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

Site two_partitions() {
  return parse_site(
      "a40*|1-00:00:00|32|10|gpu:a40:4(S:0-1),shard:8\n"
      "a40*|1-00:00:00|12|2|gpu:a40:2(S:0,1),gpu:t4:1\n"
      "cpu|30:00|64|5|(null)\n",
      "MaxArraySize            = 5000\nMaxJobCount             = 40000\n"
      "SchedulerParameters     = bf_continue,max_array_tasks=300\n");
}

Suite model_on(std::initializer_list<const char*> device_counts) {
  Suite suite{.workloads = {{.what = ModelWorkload{}}}};
  for (const char* devices : device_counts) {
    suite.add({.parameters = {{"device", "cuda"}, {"devices", devices}},
               .cell = devices,
               .kind = WorkloadKind::model});
  }
  return suite;
}

TEST(SlurmTime, IsReadInEachOfSlurmsFormsAndRoundedUp) {
  const auto minutes = [](const char* text) { return read_options({{"time", text}}).minutes; };
  EXPECT_EQ(minutes("90"), 90);
  EXPECT_EQ(minutes("1:30"), 2);
  EXPECT_EQ(minutes("1:30:00"), 90);
  EXPECT_EQ(minutes("2-12"), 3600);
  EXPECT_EQ(minutes("1-0:30"), 1470);
  EXPECT_EQ(minutes("1h30m"), 90);
  EXPECT_EQ(minutes("10s"), 1);
  for (const char* wrong : {"0", "-5", "1-", "1::2", "soon", "99999999999999999-1"}) {
    EXPECT_THROW(minutes(wrong), InputError) << wrong;
  }
}

TEST(SlurmSite, AddsUpThePartsOfAPartitionAndTakesTheTighterArrayLimit) {
  const Site site = two_partitions();
  const Partition& usual = *site.find("");
  EXPECT_EQ(usual.name, "a40");
  EXPECT_EQ(usual.nodes, 12);
  EXPECT_EQ(usual.least_cpus, 12);
  EXPECT_EQ(usual.most_gpus, 4);
  EXPECT_THAT(usual.gpu_types, ElementsAre("a40", "a40", "t4"));
  EXPECT_EQ(site.find("cpu")->most_gpus, 0);
  EXPECT_EQ(site.find("cpu")->most_minutes, 30);
  EXPECT_EQ(site.largest_array, 300);
}

TEST(SlurmDivision, SharesDevicesAmongNodesAndSettlesWhatCannotBePlaced) {
  Suite suite = model_on({"1", "4", "16"});
  const Options options = read_options({{"nodes", "2"}, {"gpu-type", "a40"}});
  const std::vector<Job> jobs = divide(suite, options, two_partitions());
  EXPECT_THAT(suite.trials[0].reason.cause, HasSubstr("1 device cannot be shared among 2 nodes"));
  EXPECT_THAT(suite.trials[2].reason.cause, HasSubstr("8 GPUs on a node"));
  const auto words =
      resource_options(request_of(suite, jobs.at(1), options, two_partitions()), options);
  EXPECT_THAT(words, Contains("--gres=gpu:a40:2"));
  EXPECT_THAT(words, Contains("--cpus-per-task=6"));  // Half of the smaller node.
}

TEST(SlurmDivision, AsksForTheTasksOfAnSrunLineHoweverItSaysThem) {
  const Options options = read_options({{"nodes", "2"}});
  for (const char* line : {"srun -n 8 t", "srun -n8 t", "srun --ntasks-per-node=4 t"}) {
    Suite suite;
    suite.add({.command = line});
    const Request request = request_of(suite, {.trials = {0}}, options, two_partitions());
    EXPECT_EQ(request.tasks, 4) << line;
    EXPECT_EQ(request.gpus, 4) << line;
  }
}

TEST(SlurmDivision, ARepeatedRunIsNotMultipliedByItsPartitionsAgain) {
  Suite suite = model_on({"1", "2"});
  const Options options = read_options({{"partitions", "a40,cpu"}});
  EXPECT_EQ(divide(suite, options, two_partitions()).size(), 4U);
  EXPECT_EQ(divide(suite, options, two_partitions()).size(), 4U);
  EXPECT_EQ(suite.trials.at(3).origin, 3U);
}

TEST(SlurmAnswer, TellsAFullQuotaAndALostAnswerFromARefusal) {
  const auto kind = [](const char* words) { return read_answer({Exit{1, 0}, "", words}).kind; };
  EXPECT_EQ(read_answer({Exit{}, "note: billing to lab\n77;cluster\n", ""}).text, "77");
  EXPECT_EQ(kind("sbatch: error: QOSMaxSubmitJobPerUserLimit"), Answer::Kind::full);
  EXPECT_EQ(kind("sbatch: error: Socket timed out on send/recv operation"), Answer::Kind::unknown);
  EXPECT_EQ(kind("sbatch: error: Invalid qos specification"), Answer::Kind::refused);
  EXPECT_EQ(read_answer({}).kind, Answer::Kind::unknown);
}

TEST(SlurmJobEnd, OfAForgottenJobIsReadFromTheLastWordsOfItsLog) {
  const std::string requeued =
      "slurmstepd: *** JOB 5 ON n1 CANCELLED AT 9 DUE TO JOB REQUEUE ***\n";
  const std::string late = "slurmstepd: *** JOB 5 ON n1 CANCELLED AT 9 DUE TO TIME LIMIT ***\n";
  EXPECT_EQ(end_of_job(nullptr, requeued + late).outcome, Outcome::timeout);
  EXPECT_EQ(end_of_job(nullptr, "error: Detected 1 oom_kill event").outcome,
            Outcome::out_of_memory);
  EXPECT_EQ(end_of_job(nullptr, std::nullopt).outcome, Outcome::cancelled);
  EXPECT_TRUE(end_of_job(nullptr, "").is_mishap);
}

TEST(SlurmJobEnd, OnlyALimitOnTheSingleJobIsHopeless) {
  const auto hopeless = [](const char* reason) {
    return end_of_pending({.state = "PENDING", .reason = reason}).has_value();
  };
  for (const char* reason :
       {"QOSMaxWallDurationPerJobLimit", "MaxMemPerLimit",
        "Job's QOS not permitted to use this partition (a40 allows high not normal)"}) {
    EXPECT_TRUE(hopeless(reason)) << reason;
  }
  for (const char* reason :
       {"QOSMaxJobsPerUserLimit", "JobHeldAdmin", "ReqNodeNotAvail", "InvalidAccount"}) {
    EXPECT_FALSE(hopeless(reason)) << reason;
  }
}

TEST(SlurmJobEnd, AHoldAfterFailedLaunchesIsHopelessButAUsersHoldIsNot) {
  const auto hopeless = [](const char* reason) {
    return end_of_pending({.state = "REQUEUE_HOLD", .reason = reason}).has_value();
  };
  EXPECT_TRUE(hopeless("launch failure limit exceeded requeued held"));
  EXPECT_TRUE(hopeless("JobHoldMaxRequeue"));
  EXPECT_FALSE(hopeless("job requeued in held state"));
}

/// Shell scripts stand in for Slurm's commands, and variables are set for one test only.
class SlurmCommands : public testing::Test, protected ScopedVariables {
 protected:
  void SetUp() override { set("PATH", folder_.path().string() + ":/usr/bin:/bin"); }

  void stand_in(const char* command, const std::string& script) {
    write_file(folder_.path() / command, "#!/bin/sh\n" + script + "\n");
    std::filesystem::permissions(folder_.path() / command, std::filesystem::perms::owner_all);
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(SlurmCommands, VariablesThatAskForGpusOrDescribeAnOuterJobDoNotReachSbatch) {
  stand_in(
      "sbatch",
      "echo $SBATCH_GRES $SBATCH_GPUS_PER_NODE $SBATCH_WAIT4SWITCH $SLURM_CPU_BIND >&2; exit 1");
  set("SBATCH_GRES", "gpu:8");
  set("SBATCH_GPUS_PER_NODE", "8");
  set("SBATCH_WAIT4SWITCH", "60");
  set("SLURM_CPU_BIND", "cores");
  set("SLURM_JOB_ID", std::nullopt);
  EXPECT_EQ(submit({}).text, "60 cores");
  set("SLURM_JOB_ID", "7");
  EXPECT_EQ(submit({}).text, "60");
}

TEST_F(SlurmCommands, TheOneTaskOnANodeGetsTheCpusOfAllTheJobsTasksThere) {
  stand_in("scontrol", "echo n1; echo n2; echo n3");
  set("SLURM_CPUS_PER_TASK", "4");
  set("SLURM_TASKS_PER_NODE", "8(x2),6");
  Program program{.words = {"./train"}};
  SlurmPlacement({LauncherKind::slurm, {{"nodes", "3"}}})
      .place_command({.trial = {.command = "./train"}}, program);
  EXPECT_THAT(program.words, Contains("--cpus-per-task=24"));
}

TEST_F(SlurmCommands, ACommandIsToldItsGpusAndItsOwnSrunIsToldTheJobsCpus) {
  set("SLURM_GPUS_ON_NODE", std::nullopt);
  set("SRUN_CPUS_PER_TASK", std::nullopt);
  set("SLURM_JOB_GPUS", "0,2,3");
  set("SLURM_CPUS_PER_TASK", "4");
  const auto given = [](const char* command) {
    return SlurmPlacement({LauncherKind::slurm}).variables({.command = command});
  };
  EXPECT_EQ(given("./train").get("NPROC_PER_NODE"), "3");
  EXPECT_EQ(given("srun -n 2 ./train").get("SRUN_CPUS_PER_TASK"), "4");
  EXPECT_EQ(given("srun -n 2 ./train").get("SLURM_EXPORT_ENV"), "ALL");
  // It would confine mpirun's daemon, and all ranks under it, to one task's CPUs.
  EXPECT_FALSE(given("mpirun -np 2 ./train").has("SRUN_CPUS_PER_TASK"));
}

std::vector<std::string> asked_for(const char* sbatch, const Site& site = two_partitions()) {
  Suite suite = model_on({"2"});
  const Options options = read_options({{"sbatch", sbatch}});
  const Job job = divide(suite, options, site).at(0);
  return resource_options(request_of(suite, job, options, site), options);
}

TEST(SlurmSite, TheUsersLaterOptionsWinAndOtherResourcesStandBesideOurGpus) {
  using testing::Not;
  using testing::StartsWith;
  const auto memory = asked_for("--mem-per-gpu=32G --mem 64G");
  EXPECT_THAT(memory, Contains("--mem=64G"));
  EXPECT_THAT(memory, Not(Contains("--mem-per-gpu=32G")));
  EXPECT_THAT(asked_for("--gres=tmp:9 --gres tmp:50"), Contains("--gres=gpu:2,tmp:50"));
  EXPECT_THAT(asked_for("--gres=gpu:t4:1"), Contains("--gres=gpu:t4:1"));
  EXPECT_THAT(asked_for("-c 8 --cpus-per-gpu=2"), Not(Contains(StartsWith("--cpus-per-task"))));
  EXPECT_THAT(asked_for("--gres=gpu:1,tmp:5 --gres=none"), Contains("--gres=none"));
  EXPECT_THAT(asked_for("--gres=gpu:1 -G2"), Not(Contains(StartsWith("--gres"))));
  EXPECT_THAT(asked_for("", parse_site("gh*|1:00:00|72|9|(null)", "")),
              Not(Contains(StartsWith("--gres"))));
}

TEST(SlurmSite, GpusFromBeforeAmpereHaveNoBf16) {
  const auto has_bf16 = [](const char* type) {
    return remote_inventory({.python = "absent"}, read_options({{"gpu-type", type}}), {}, {}).bf16;
  };
  for (const char* type : {"volta", "P100", "quadro_rtx_6000", "2080ti"})
    EXPECT_FALSE(has_bf16(type)) << type;
  for (const char* type : {"a6000", "rtx_6000_ada", "rtx4090", "h100"})
    EXPECT_TRUE(has_bf16(type)) << type;
}

TEST_F(SlurmCommands, SlurmIsAskedWhereItsFilterSendsAJobWithAGpu) {
  stand_in("sinfo", "echo 'cpu*|1:00:00|32|4|(null)'; echo 'big|1:00:00|32+|4|gpu:4'");
  stand_in("scontrol", "");
  stand_in(
      "sbatch",
      "echo 'sbatch: Job 7 to start at 9 using 1 processors on nodes g1 in partition big' >&2");
  EXPECT_THAT(asked_for("", read_site({})), Contains("--gres=gpu:2"));
}

TEST_F(SlurmCommands, AnExitStatusIsReadInBothOfItsForms) {
  stand_in("squeue",
           "echo 'CLUSTER: a'; for c in 32512 127:0 0:9; do echo \"7|n|FAILED|$c|0|n1|x\"; done");
  std::vector<int> codes;
  for (const Entry& entry : read_queue(0, {"n"})) codes.push_back(entry.exit.code);
  EXPECT_THAT(codes, ElementsAre(127, 127, 137));
}

TEST_F(SlurmCommands, ASubmitLimitIsARefusalWhenTheUserHasNoJobs) {
  stand_in("sbatch", "echo AssocMaxSubmitJobLimit >&2; exit 1");
  stand_in("squeue", "echo 5");
  EXPECT_EQ(submit({}).kind, Answer::Kind::full);
  stand_in("squeue", "");
  EXPECT_THAT(submit({}).hint, HasSubstr("--account"));
}

TEST_F(SlurmCommands, ARunIsFollowedOnTheClusterThatItBeganOn) {
  const TemporaryFolder run;
  const Ledger ledger{RunFolder(run.path())};
  make_folder(ledger.folder());
  set("SLURM_CLUSTERS", std::nullopt);
  stand_in("scontrol", "echo 'ClusterName = north'");
  ledger.note_cluster();
  set("SLURM_CLUSTERS", "south");
  ledger.enter_cluster();
  EXPECT_EQ(variable("SLURM_CLUSTERS"), std::nullopt);
  stand_in("scontrol", "echo 'ClusterName = south'");
  ledger.enter_cluster();
  EXPECT_EQ(variable("SLURM_CLUSTERS"), "north");
}

}  // namespace
}  // namespace trainmark::slurm
