#include "probe/gpu.h"

#include "base/error.h"
#include "notices.h"
#include "probe/environment.h"
#include "probe/gpu_watch.h"
#include "probe/recorded_machine.h"
#include "probe/slots.h"
#include "training/device_table.h"

namespace trainmark {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

constexpr uint64_t kGiB = 1ULL << 30U;
constexpr pid_t kOurs = 5'000'001;  // Above any real process id.

DeviceUse model_on(int64_t count) { return {DeviceUse::Kind::gpu, count, "bf16-mixed"}; }

Telemetry finish(GpuWatch& watch, double seconds = 10) {
  return watch.finish(Seconds(seconds)).value_or(Telemetry{.hardware = "none"});
}

/// The handles of the visible devices.
std::vector<size_t> seen(const GpuDriver& driver, const Properties& variables) {
  std::vector<size_t> handles;
  for (const Gpu& gpu : visible_gpus(driver, variables).gpus) handles.push_back(gpu.handle);
  return handles;
}

TEST(DeviceTable, KnowsADeviceByItsNameOrByItsDriversName) {
  EXPECT_EQ(choose_device_model("A100 80GB").name, "a100-80gb");
  EXPECT_EQ(choose_device_model("NVIDIA H100 80GB HBM3").name, "h100");
  EXPECT_EQ(choose_device_model("NVIDIA H100 PCIe").peak_flops("bf16"), 756e12);
  EXPECT_EQ(choose_device_model("mi250").peak_flops("fp16-mixed"), 181e12);
  EXPECT_EQ(choose_device_model("t4").peak_flops("bf16"), std::nullopt);
  EXPECT_FALSE(choose_device_model("Tesla V100-SXM2-32GB").has_bf16);
}

TEST(DeviceTable, DoesNotTakeANearNameForAKnownDevice) {
  for (const char* name : {"NVIDIA GeForce RTX 4090 Laptop GPU", "NVIDIA H800 PCIe", "NVIDIA GH200",
                           "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "NVIDIA", ""}) {
    EXPECT_EQ(find_device_model(name), nullptr) << name;
  }
}

TEST(DeviceTable, GivesEveryNameToOneRow) {
  for (const DeviceModel& model : device_models()) {
    EXPECT_EQ(find_device_model(model.name), &model);
    for (const auto& name : model.products) EXPECT_EQ(find_device_model(name), &model) << name;
    for (const auto& name : model.aliases) EXPECT_EQ(find_device_model(name), &model) << name;
  }
}

TEST(DeviceTable, SuggestsNamesForAnAmbiguousOrUnknownOne) {
  for (const auto& [typed, hint] :
       {std::pair{"a100", "a100-40gb, a100-80gb"}, {"mi30x", "mi300x"}}) {
    try {
      ADD_FAILURE() << choose_device_model(typed).name;
    } catch (const InputError& error) {
      EXPECT_THAT(error.hint(), HasSubstr(hint));
    }
  }
}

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
  EXPECT_EQ(finish(watch).hardware, "none");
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

/// Two MI250 cards behind a CPU node, as nodes 9 to 12 so that text order is not number order.
class Amd : public RecordedMachine {
 protected:
  Amd() {
    put("sys/class/kfd/kfd/topology/nodes/0/gpu_id", 0);
    put("sys/class/kfd/kfd/topology/nodes/0/properties", "drm_render_minor 0");
    put("dev/kfd", "");
    for (int die = 0; die < 4; ++die) {
      describe(die, 416);
      put(node(die) + "gpu_id", 100 + die);
      put(node(die) + "io_links/0/properties", "type 2");
      put(node(die) + "io_links/1/properties", "type 11\nweight 15");
      put(fmt::format("dev/dri/renderD{}", 128 + die), "");
      put(device(die) + "mem_info_vram_total", 68'702'699'520);
      put(device(die) + "mem_info_vram_used", 11'000'000);
      put(device(die) + "gpu_busy_percent", 50 + 10 * die);
      put(device(die) + "hwmon/hwmon3/power1_average", die % 2 == 0 ? 400'000'000 : 0);
    }
  }

  void describe(int die, int simds) {
    put(node(die) + "properties",
        fmt::format("simd_count {}\nsimd_per_cu 4\ndevice_id 29708\ndrm_render_minor {}\n"
                    "unique_id {}",
                    simds, 128 + die, 0xfedc'ba98'7654'3210 + die));
  }

  static std::string node(int die) {
    return fmt::format("sys/class/kfd/kfd/topology/nodes/{}/", 9 + die);
  }
  static std::string device(int die) {
    return fmt::format("sys/class/drm/renderD{}/device/", 128 + die);
  }

  Telemetry measure(int64_t devices) {
    const auto driver = open_amdgpu();
    GpuWatch watch(*driver, model_on(devices), false);
    for (int die = 0; die < 4; ++die) {
      put(fmt::format("sys/class/kfd/kfd/proc/{}/vram_{}", kOurs, 100 + die), (die + 1) * kGiB);
    }
    watch.sample({kOurs});
    std::filesystem::remove_all(root() / "sys/class/kfd/kfd/proc");
    return finish(watch);
  }
};

TEST_F(Amd, AnMi250IsOneCardWithTwoDevicesAndItsPowerCountsOnce) {
  const auto driver = open_amdgpu();
  ASSERT_EQ(driver->gpus.size(), 4U);
  EXPECT_EQ(driver->gpus[1].uuid, "GPU-fedcba9876543211");
  EXPECT_EQ(driver->gpus[0].card, driver->gpus[1].card);
  EXPECT_NE(driver->gpus[1].card, driver->gpus[2].card);

  const Telemetry telemetry = measure(4);
  EXPECT_EQ(telemetry.hardware, "AMD Instinct MI250");
  EXPECT_THAT(telemetry.watts, Optional(DoubleNear(800, 1e-6)));
  EXPECT_THAT(telemetry.utilization, Optional(DoubleNear(0.65, 1e-9)));
  EXPECT_EQ(telemetry.peak_memory, gibibytes(4));
  EXPECT_EQ(telemetry.peak_flops, 181e12);
}

TEST_F(Amd, HalfACardHasNoPowerOfItsOwn) {
  EXPECT_EQ(measure(1).watts, std::nullopt);
  set("ROCR_VISIBLE_DEVICES", "1,2");
  EXPECT_EQ(measure(2).watts, std::nullopt);
}

TEST_F(Amd, ComputeUnitsTellAnMi250xFromAnMi250) {
  describe(0, 440);
  EXPECT_EQ(measure(1).peak_flops, 191.5e12);
}

TEST_F(Amd, APartitionOfAnUnlistedCardIsNotGivenTheCardsFigures) {
  put(node(0) + "properties", "simd_count 152\nsimd_per_cu 4\ndevice_id 1\ndrm_render_minor 128");
  put(device(0) + "current_compute_partition", "SPX");
  EXPECT_THAT(measure(1).watts, Optional(DoubleNear(400, 1e-6)));
  put(device(0) + "current_compute_partition", "CPX");
  const Telemetry telemetry = measure(1);
  EXPECT_FALSE(telemetry.watts || telemetry.utilization || telemetry.capacity);
  EXPECT_EQ(telemetry.peak_memory, gibibytes(1));
}

TEST_F(Amd, AnMi300xInAVirtualMachineHasItsPeak) {
  put(node(0) + "properties",
      "simd_count 1216\nsimd_per_cu 4\ndevice_id 29877\ndrm_render_minor 128");
  EXPECT_THAT(measure(1).peak_flops, Optional(DoubleNear(1307.4e12, 1)));
}

TEST_F(Amd, AProcessWhoseCountWentBelowZeroFallsBackToTheWholeDevice) {
  const auto driver = open_amdgpu();
  GpuWatch watch(*driver, model_on(1), false);
  put(fmt::format("sys/class/kfd/kfd/proc/{}/vram_100", kOurs), "18446744073709547520");
  put(device(0) + "mem_info_vram_used", 3 * kGiB);
  watch.sample({kOurs});
  EXPECT_EQ(finish(watch).peak_memory, gibibytes(3));
}

TEST_F(Amd, HipCountsAmongTheDevicesThatRocrLeaves) {
  const auto driver = open_amdgpu();
  const auto with = [&](const char* rocr, const char* name, const char* list) {
    return seen(*driver, {{"ROCR_VISIBLE_DEVICES", rocr}, {name, list}});
  };
  EXPECT_THAT(with("3,1", "HIP_VISIBLE_DEVICES", "1"), ElementsAre(1));
  EXPECT_THAT(with("GPU-fedcba9876543212", "CUDA_VISIBLE_DEVICES", "0"), ElementsAre(2));
  EXPECT_THAT(with("1", "HIP_VISIBLE_DEVICES", "1"), IsEmpty());
}

TEST_F(Amd, AProcessThatOnlyOpenedTheDriverIsNoIntruder) {
  const auto driver = open_amdgpu();
  put("sys/class/kfd/kfd/proc/5000042/vram_100", 0);
  EXPECT_EQ(GpuWatch(*driver, model_on(1), false).occupant(), std::nullopt);
  put("sys/class/kfd/kfd/proc/5000042/vram_100", 4096);
  EXPECT_THAT(GpuWatch(*driver, model_on(1), false).occupant(),
              Optional(says(NoticeCode::gpu_shared, "5000042")));
}

TEST_F(Amd, ReadsThrottlingFromTheMetricsTableAndTheSensor) {
  std::string table(120, '\0');
  table[2] = 1;
  table[3] = 3;
  table[112] = 1;
  put(device(0) + "gpu_metrics", table);
  put(device(0) + "hwmon/hwmon3/power1_cap", 300'000'000);
  put(device(0) + "hwmon/hwmon3/power1_cap_default", 560'000'000);
  put(device(1) + "hwmon/hwmon3/temp2_input", 101'000);
  put(device(1) + "hwmon/hwmon3/temp2_crit", 100'000);
  EXPECT_THAT(measure(4).warnings, ElementsAre(says(NoticeCode::gpu_throttled, "power cap"),
                                               says(NoticeCode::gpu_throttled, "heat")));
}

TEST_F(Amd, DevicesThatCannotBeOpenedAreLeftOutWithTheReason) {
  std::filesystem::remove_all(root() / "dev");
  EXPECT_TRUE(open_amdgpu()->gpus.empty());
  EXPECT_THAT(open_amdgpu()->fault, HasSubstr("/dev/dri/renderD"));
}

TEST_F(Amd, SlotsGetDisjointDevicesAndTheEnvironmentNamesThem) {
  if (!open_nvml()->gpus.empty()) GTEST_SKIP() << "an NVIDIA GPU comes before the recorded tree";
  set("HIP_VISIBLE_DEVICES", "2,3,0,1");
  const std::vector<Slot> slots = split_machine(8, 2, true);
  ASSERT_EQ(slots.size(), 2U);
  EXPECT_THAT(seen(*open_amdgpu(), slots[0].variables), ElementsAre(2, 3));
  EXPECT_THAT(seen(*open_amdgpu(), slots[1].variables), ElementsAre(0, 1));

  const Properties environment = capture_environment("/");
  EXPECT_EQ(environment.get("gpu"), "AMD Instinct MI250");
  EXPECT_EQ(environment.get("gpu_count"), "4");
  EXPECT_EQ(environment.get("interconnect"), "xGMI");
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

TEST_F(Amd, WithoutTheComputeDeviceThereIsNoGpu) {
  std::filesystem::remove(root() / "dev/kfd");
  EXPECT_TRUE(open_amdgpu()->gpus.empty());
  EXPECT_THAT(open_amdgpu()->fault, HasSubstr("/dev/kfd"));
}

TEST_F(Amd, AnApuHasTheMemoryThatRocmGivesIt) {
  put(device(0) + "mem_info_vram_total", kGiB / 2);
  put(node(0) + "mem_banks/0/properties", fmt::format("heap_type 1\nsize_in_bytes {}", 96 * kGiB));
  EXPECT_EQ(measure(1).capacity, gibibytes(96));
}

TEST_F(Amd, EqualPartitionsHaveOneNameAndTheirOwnMemory) {
  for (int die = 0; die < 4; ++die) {
    put(node(die) + "properties",
        fmt::format("simd_count 304\nsimd_per_cu 4\ndevice_id 29857\ndrm_render_minor {}",
                    128 + die));
    put(node(die) + "mem_banks/0/properties",
        fmt::format("heap_type 1\nsize_in_bytes {}", 48 * kGiB));
  }
  const Telemetry telemetry = measure(4);
  EXPECT_EQ(telemetry.hardware, "AMD Instinct MI300X partition of 76 CUs");
  EXPECT_EQ(telemetry.capacity, gibibytes(48));
  EXPECT_FALSE(telemetry.peak_flops);
}

TEST_F(Amd, DiesArePairedByTheirLinksInAnyOrder) {
  for (int die = 0; die < 4; ++die) {
    put(node(die) + "io_links/1/properties",
        fmt::format("type 11\nnode_to {}\nmax_bandwidth 200000", 12 - die));
  }
  std::vector<size_t> cards;
  const auto driver = open_amdgpu();
  for (const Gpu& gpu : driver->gpus) cards.push_back(gpu.card);
  EXPECT_THAT(cards, ElementsAre(0, 1, 1, 0));
}

}  // namespace
}  // namespace trainmark
