// AMD's GPUs, on a made-up tree of the files that their driver has in /sys.
#include "notices.h"
#include "probe/environment.h"
#include "probe/recorded_machine.h"
#include "probe/slots.h"
#include "probe/watched_gpus.h"

namespace trainmark {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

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
