// NVIDIA's GPUs, through the stand-in for NVML.
#include "notices.h"
#include "probe/recorded_machine.h"
#include "probe/watched_gpus.h"

namespace trainmark {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

/// Three A100s.
class Nvidia : public RecordedMachine {
 protected:
  Nvidia() {
    put("nvml/driver", "550.54.15");
    for (const char* gpu : {"0", "1", "2"}) add(gpu, "NVIDIA A100-SXM4-80GB");
  }

  void add(const std::string& gpu, const char* name) {
    tell(gpu, "name", name);
    tell(gpu, "uuid", "GPU-" + gpu + "abc-def");
    tell(gpu, "total", 80 * kGiB);
    tell(gpu, "reserved", kGiB);
    tell(gpu, "used", 0);
  }

  /// Sets one reading of a GPU. stand_in_nvml.cpp has the names of the files.
  template <typename Value>
  void tell(const std::string& gpu, const char* file, const Value& value) {
    put("nvml/" + gpu + "/" + file, value);
  }

  void runs(const std::string& gpu, pid_t pid, uint64_t bytes) {
    tell(gpu, "processes", fmt::format("{} {}", pid, bytes));
  }

  const GpuDriver& driver() { return *(driver_ = open_nvml(STAND_IN_NVML)); }

 private:
  std::unique_ptr<GpuDriver> driver_;
};

TEST_F(Nvidia, DescribesItsDevices) {
  tell("0", "links", 12);
  tell("1", "pcie_generation", 4);
  tell("1", "pcie_width", 16);
  std::filesystem::remove(root() / "nvml/2/reserved");
  const GpuDriver& nvml = driver();
  ASSERT_EQ(nvml.gpus.size(), 3U);
  EXPECT_EQ(nvml.version, "550.54.15");
  EXPECT_EQ(nvml.gpus[1].uuid, "GPU-1abc-def");
  EXPECT_EQ(nvml.gpus[0].memory, gibibytes(79));
  EXPECT_EQ(nvml.gpus[2].memory, gibibytes(80));
  EXPECT_EQ(list_distinct(nvml.gpus, &Gpu::interconnect), "NVLink (12 links), PCIe 4.0 x16");
}

TEST_F(Nvidia, AnAbsentLibraryIsNoFaultButOneThatDoesNotStartIs) {
  EXPECT_THAT(open_nvml("libabsent.so.1")->fault, IsEmpty());
  put("nvml/status", 18);
  EXPECT_THAT(driver().fault, HasSubstr("different versions"));
  EXPECT_TRUE(driver().gpus.empty());
}

TEST_F(Nvidia, FollowsCudasRulesForVisibleDevices) {
  const GpuDriver& nvml = driver();
  const auto with = [&](const char* list) { return seen(nvml, {{"CUDA_VISIBLE_DEVICES", list}}); };
  EXPECT_THAT(seen(nvml, {}), ElementsAre(0, 1, 2));
  EXPECT_THAT(with("2, 0"), ElementsAre(2, 0));
  EXPECT_THAT(with("0,2,-1,1"), ElementsAre(0, 2));
  EXPECT_THAT(with("1,7,0"), ElementsAre(1));
  EXPECT_THAT(with("GPU-2a,GPU-1abc-def"), ElementsAre(2, 1));
  for (const char* none : {"", "GPU-", "1,1", "NoDevFiles"}) EXPECT_THAT(with(none), IsEmpty());
}

TEST_F(Nvidia, IndicesPassOverADeviceThatIsDenied) {
  std::filesystem::remove(root() / "nvml/0/name");
  set("CUDA_VISIBLE_DEVICES", "0");
  EXPECT_EQ(visible_gpus(driver()).gpus.at(0).uuid, "GPU-1abc-def");
}

TEST_F(Nvidia, MeasuresTheVisibleDevicesOverTheSteadyWindow) {
  set("CUDA_VISIBLE_DEVICES", "2,1,0");
  for (const char* gpu : {"0", "1", "2"}) tell(gpu, "percent", 10);
  GpuWatch watch(driver(), model_on(2), false);
  runs("2", kOurs, 30 * kGiB);
  runs("1", kOurs + 1, 20 * kGiB);
  watch.sample({kOurs, kOurs + 1});
  tell("2", "millijoules", 1'000'000);
  watch.open_window(Seconds(5));
  runs("2", kOurs, 25 * kGiB);
  tell("2", "percent", 100);
  tell("1", "percent", 80);
  tell("1", "milliwatts", 250'000);
  watch.sample({kOurs, kOurs + 1});
  tell("2", "millijoules", 4'000'000);
  watch.close_window(Seconds(15));
  tell("1", "milliwatts", 50'000);
  watch.sample({});

  const Telemetry telemetry = finish(watch, 20);
  EXPECT_EQ(telemetry.hardware, "NVIDIA A100-SXM4-80GB");
  EXPECT_THAT(telemetry.uuids, ElementsAre("GPU-2abc-def", "GPU-1abc-def"));
  EXPECT_EQ(telemetry.peak_memory, gibibytes(30));
  EXPECT_EQ(telemetry.capacity, gibibytes(79));
  EXPECT_THAT(telemetry.utilization, Optional(DoubleNear(0.9, 1e-9)));
  EXPECT_EQ(telemetry.joules, 3000 + 2500);  // One counter, and one power reading.
  EXPECT_EQ(telemetry.watts, 550);
  EXPECT_EQ(telemetry.peak_flops, 312e12);
  EXPECT_THAT(telemetry.warnings, IsEmpty());
  EXPECT_EQ(telemetry.intruder, std::nullopt);
}

TEST_F(Nvidia, WhatOneDeviceDoesNotTellIsUnknownForAll) {
  tell("0", "milliwatts", 300'000);
  tell("0", "percent", 90);
  GpuWatch watch(driver(), model_on(2), false);
  watch.sample({kOurs});
  const Telemetry telemetry = finish(watch);
  EXPECT_FALSE(telemetry.watts || telemetry.utilization || telemetry.peak_memory);
}

TEST_F(Nvidia, ATimeTooShortForTheSensorsHasNoRates) {
  tell("0", "milliwatts", 300'000);
  tell("0", "percent", 90);
  GpuWatch watch(driver(), model_on(1), false);
  watch.sample({kOurs});
  const Telemetry telemetry = finish(watch, 0.4);
  EXPECT_FALSE(telemetry.watts || telemetry.utilization);
}

TEST_F(Nvidia, WarnsOfHeatAtOnceButOfALoweredPowerCapOnlyIfItLasts) {
  for (const char* gpu : {"1", "2"}) {
    tell(gpu, "cap", 400'000);
    tell(gpu, "default_cap", 700'000);
  }
  GpuWatch watch(driver(), model_on(3), false);
  tell("0", "reasons", 0x40);
  tell("1", "reasons", 0x4);
  tell("2", "reasons", 0x4);
  watch.sample({kOurs});
  tell("0", "reasons", 0);
  tell("1", "reasons", 0x1);
  watch.sample({kOurs});
  watch.sample({kOurs});
  EXPECT_THAT(
      finish(watch).warnings,
      ElementsAre(says(NoticeCode::gpu_throttled, "GPU 0 (GPU-0abc-def) was throttled by heat"),
                  says(NoticeCode::gpu_throttled,
                       "GPU 2 (GPU-2abc-def) was throttled by a lowered power cap")));
}

TEST_F(Nvidia, RunningAtTheDefaultPowerCapIsHealthy) {
  GpuWatch watch(driver(), model_on(1), false);
  tell("0", "reasons", 0x4);
  tell("0", "cap", 700'000);
  tell("0", "default_cap", 700'000);
  watch.sample({kOurs});
  EXPECT_THAT(finish(watch).warnings, ElementsAre());
}

TEST_F(Nvidia, NamesAProcessThatIsOnOurDeviceAlready) {
  runs("1", kOurs + 9, kGiB);
  EXPECT_EQ(GpuWatch(driver(), model_on(1), false).occupant(), std::nullopt);
  EXPECT_EQ(GpuWatch(driver(), {}, false).occupant(), std::nullopt);
  EXPECT_EQ(GpuWatch(driver(), model_on(2), false).occupant().value_or(Notice()).cause,
            "another process (pid 5000010) used GPU 1 (GPU-1abc-def)");
}

TEST_F(Nvidia, AProcessThatComesLaterIsNamedAndItsMemoryLeftOut) {
  GpuWatch watch(driver(), model_on(1), false);
  std::string processes = fmt::format("{} {}\n", kOurs, 2 * kGiB);
  for (int i = 1; i <= 100; ++i) processes += fmt::format("{} {}\n", kOurs + i, kGiB / 4);
  tell("0", "processes", processes);
  watch.sample({kOurs});
  watch.sample({kOurs});
  const Telemetry telemetry = finish(watch);
  EXPECT_EQ(telemetry.peak_memory, gibibytes(2));
  EXPECT_THAT(telemetry.intruder, Optional(says(NoticeCode::gpu_shared, "pid 5000002")));
}

TEST_F(Nvidia, InAContainerItFallsBackToTheWholeDeviceAndSaysSo) {
  GpuWatch watch(driver(), {}, true);
  runs("1", 777, 5 * kGiB);
  tell("1", "used", 6 * kGiB);
  watch.sample({kOurs});
  watch.sample({kOurs});
  const Telemetry telemetry = finish(watch);
  EXPECT_THAT(telemetry.uuids, ElementsAre("GPU-1abc-def"));
  EXPECT_EQ(telemetry.peak_memory, gibibytes(6));
  EXPECT_THAT(telemetry.warnings,
              ElementsAre(says(NoticeCode::whole_device_memory, "whole device")));
  EXPECT_EQ(telemetry.intruder, std::nullopt);
}

TEST_F(Nvidia, InAContainerMoreProcessesThanOursMeanAnIntruder) {
  GpuWatch watch(driver(), model_on(1), true);
  tell("0", "processes", "777 1000\n778 1000");
  watch.sample({kOurs});
  EXPECT_THAT(finish(watch).intruder, Optional(says(NoticeCode::gpu_shared, "more processes")));
}

TEST_F(Nvidia, AProcessWithoutAFigureFallsBackToTheWholeDevice) {
  GpuWatch watch(driver(), model_on(1), true);
  runs("0", kOurs, ~0ULL);
  tell("0", "used", 3 * kGiB);
  watch.sample({kOurs});
  EXPECT_EQ(finish(watch).peak_memory, gibibytes(3));
}

TEST_F(Nvidia, ACommandIsNotCreditedWithAnothersGpu) {
  GpuWatch watch(driver(), {}, false);
  runs("0", kOurs + 9, 5 * kGiB);
  tell("0", "used", 5 * kGiB);
  watch.sample({kOurs});
  EXPECT_FALSE(watch.finish(Seconds(10)).has_value());
}

TEST_F(Nvidia, AmongUnlikeCardsTheDeviceIsFoundByItsProcess) {
  add("2", "NVIDIA H100 80GB HBM3");  // CUDA calls the fastest card 0.
  set("CUDA_VISIBLE_DEVICES", "0");
  GpuWatch watch(driver(), model_on(1), false);
  runs("2", kOurs, kGiB);
  watch.sample({kOurs});
  EXPECT_EQ(finish(watch).peak_flops, 989.4e12);
}

TEST_F(Nvidia, AMigInstanceHasMemoryButNoPowerOrPeak) {
  add("0/mig0", "NVIDIA A100-SXM4-80GB");
  tell("0/mig0", "uuid", "MIG-1234");
  tell("0/mig0", "millijoules", 1);
  set("CUDA_VISIBLE_DEVICES", "MIG-1234");
  GpuWatch watch(driver(), model_on(1), false);
  runs("0/mig0", kOurs, kGiB);
  tell("0/mig0", "millijoules", 9000);
  watch.sample({kOurs});
  const Telemetry telemetry = finish(watch);
  EXPECT_EQ(telemetry.peak_memory, gibibytes(1));
  EXPECT_FALSE(telemetry.joules || telemetry.peak_flops);
}

TEST_F(Nvidia, ACommandThatLeavesItsGpuIsFollowedAndWarnedOf) {
  set("CUDA_VISIBLE_DEVICES", "1");
  GpuWatch watch(driver(), {}, false);
  runs("0", kOurs, kGiB);
  watch.sample({kOurs});
  const Telemetry telemetry = finish(watch);
  EXPECT_EQ(telemetry.peak_memory, gibibytes(1));
  EXPECT_THAT(telemetry.warnings, ElementsAre(says(NoticeCode::other_gpu, "it ran on GPU 0")));
}

TEST_F(Nvidia, AGb10HasTheHostsMemory) {
  tell("0", "name", "NVIDIA GB10");
  for (const char* file : {"total", "reserved"}) std::filesystem::remove(root() / "nvml/0" / file);
  put("proc/meminfo", "MemTotal: 125829120 kB");
  EXPECT_EQ(driver().gpus.at(0).memory, gibibytes(120));
}

}  // namespace
}  // namespace trainmark
