#include "probe/host.h"

#include <algorithm>

#include "notices.h"
#include "probe/cpu_watch.h"
#include "probe/environment.h"
#include "probe/recorded_machine.h"
#include "probe/slots.h"

namespace trainmark {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Optional;

class Host : public RecordedMachine {
 protected:
  Host() { put("proc/meminfo", "MemTotal:       67108864 kB\nMemFree: 1 kB"); }

  void zone(const std::string& folder, const char* name, uint64_t microjoules) {
    put("sys/class/powercap/" + folder + "/name", name);
    put("sys/class/powercap/" + folder + "/max_energy_range_uj", 100'000'000);
    put("sys/class/powercap/" + folder + "/energy_uj", microjoules);
  }

  /// Says that each of our cores has been busy for so many hundredths of a second.
  void busy(int ticks) {
    std::string stat = "cpu  0 0 0 0\n";
    for (const int core : allowed_cores()) stat += fmt::format("cpu{} {} 0 0 9\n", core, ticks);
    put("proc/stat", stat);
  }
};

TEST_F(Host, MemoryIsTheSmallestLimitAmongTheCgroupAndItsAncestors) {
  EXPECT_EQ(usable_memory(), gibibytes(64));
  put("proc/self/cgroup", "0::/slurm/job:7/step");
  put("sys/fs/cgroup/slurm/memory.max", "max");
  put("sys/fs/cgroup/slurm/job:7/memory.max", gibibytes(4).count);
  put("sys/fs/cgroup/slurm/job:7/step/memory.max", gibibytes(8).count);
  EXPECT_EQ(usable_memory(), gibibytes(4));
}

TEST_F(Host, CgroupVersion1WinsAndAContainerReadsTheMountsRoot) {
  put("proc/self/cgroup", "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/");
  put("sys/fs/cgroup/memory.max", gibibytes(1).count);
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", -1);
  put("sys/fs/cgroup/cpu/cpu.cfs_period_us", 100'000);
  EXPECT_EQ(usable_memory(), gibibytes(64));
  EXPECT_FALSE(cpu_quota());
  put("sys/fs/cgroup/memory/memory.stat", "cache 1\nhierarchical_memory_limit 2147483648");
  put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", 50'000);
  EXPECT_EQ(usable_memory(), gibibytes(2));
  EXPECT_EQ(capture_environment("/").get("cores"), "0.5");
}

TEST_F(Host, EnergyCountsEachPackageOnceAndSurvivesAWrap) {
  const auto read_at = [&](uint64_t first, uint64_t second) {
    zone("intel-rapl:0", "package-0", first);
    zone("intel-rapl:0:0", "core", first);
    zone("intel-rapl-mmio:0", "package-0", first);
    zone("intel-rapl:1", "package-1", second);
    zone("intel-rapl:2", "psys", second);
  };
  read_at(90'000'000, 1'000'000);
  PackageEnergy energy;
  read_at(20'000'000, 6'000'000);
  EXPECT_THAT(energy.joules(), Optional(DoubleNear(30 + 5, 1e-6)));
  std::filesystem::remove(root() / "sys/class/powercap/intel-rapl:1/energy_uj");
  EXPECT_EQ(energy.joules(), std::nullopt);
}

TEST_F(Host, ANeighbourIsInTheWayOnlyOnFullCores) {
  busy(0);
  const NeighbourWatch watch({});
  EXPECT_FALSE(watch.were_in_the_way());
  busy(1'000'000);
  EXPECT_TRUE(watch.were_in_the_way());
}

TEST_F(Host, OtherWorkOnFullCoresIsAnIntruder) {
  CpuWatch watch;
  for (const auto& [ticks, expected] : {std::pair{950, true}, {500, false}}) {
    busy(0);
    watch.begin({DeviceUse::Kind::cpu, 4}, {});
    busy(ticks);
    watch.close_window(Seconds(10), {});
    const Telemetry telemetry = watch.finish({});
    EXPECT_EQ(telemetry.intruder.value_or(Notice()).cause,
              expected ? "other processes took 95% of the CPU" : "");
    EXPECT_EQ(telemetry.capacity, gibibytes(16));
    EXPECT_FALSE(telemetry.peak_memory || telemetry.joules || telemetry.peak_flops);
  }
}

TEST_F(Host, AQuotaThatHoldsTheAttemptBackIsAWarning) {
  put("proc/self/cgroup", "0::/");
  put("sys/fs/cgroup/cpu.max", "50000 100000");
  put("sys/fs/cgroup/cpu.stat", "throttled_usec 7000000");
  CpuWatch watch;
  watch.begin({}, {});
  put("sys/fs/cgroup/cpu.stat", "throttled_usec 9000000");
  watch.close_window(Seconds(10), {});
  EXPECT_THAT(watch.finish({}).warnings,
              ElementsAre(says(NoticeCode::cpu_quota, "quota of 0.5 cores")));
}

TEST_F(Host, SlotsShareOutTheCoresEquallyAndDisjointly) {
  const std::vector<int> cores = allowed_cores();
  if (cores.size() < 2) GTEST_SKIP() << "one core cannot be split";
  const std::vector<Slot> slots = split_machine(2, 1, false);
  ASSERT_EQ(slots.size(), 2U);
  EXPECT_EQ(slots[0].cores.size(), cores.size() / 2);
  EXPECT_EQ(slots[1].cores.size(), cores.size() / 2);
  EXPECT_LT(slots[0].cores.back(), slots[1].cores.front());
  EXPECT_EQ(slots[1].variables.get("OMP_NUM_THREADS"), std::to_string(cores.size() / 2));
  EXPECT_EQ(split_machine(10'000, 1, false).size(), cores.size());
  EXPECT_TRUE(split_machine(2, static_cast<int64_t>(cores.size()), false).at(0).cores.empty());
}

TEST_F(Host, TheEnvironmentHoldsWhatAffectsSpeedAndNoSecret) {
  put("proc/cpuinfo", "processor\t: 0\nmodel\t\t: 1\nmodel name\t: AMD EPYC  7763 \n");
  set("NCCL_ALGO", "Ring");
  set("NCCL_AUTH_TOKEN", "hunter2");
  set("TORCHINDUCTOR_REDIS", "redis://me:hunter2@cache");
  set("HF_TOKEN", "hunter2");
  const Properties environment = capture_environment(root());
  EXPECT_EQ(environment.get("cpu"), "AMD EPYC 7763");
  EXPECT_EQ(environment.get("$NCCL_ALGO"), "Ring");
  EXPECT_FALSE(environment.has("git_commit"));
  for (const auto& [name, value] : environment) EXPECT_FALSE(contains(value, "hunter2")) << name;
}

TEST_F(Host, VersionsComeFromMetadataWithoutAnImport) {
  if (!find_program("python3")) GTEST_SKIP() << "there is no python3";
  put("packages/flash_attn-2.7.4.post1.dist-info/METADATA", "");
  put("packages/flash_attn/__init__.py", "raise SystemExit(1)");
  set("PYTHONPATH", (root() / "packages").string());
  const Properties versions = python_versions("python3");
  EXPECT_THAT(versions.get("python"), testing::StartsWith("3."));
  EXPECT_EQ(versions.get("flash-attn"), "2.7.4.post1");
  EXPECT_TRUE(python_versions("false").empty());
  EXPECT_TRUE(python_versions("/no/such/python").empty());
}

}  // namespace
}  // namespace trainmark
