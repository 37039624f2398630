#include "emulator/card.h"

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace trainmark::emulator {
namespace {

/// The limits of one multiprocessor, from the CUDA programming guide's table.
struct Generation {
  int capability;  ///< The first that it holds for, as 10 × major + minor.
  int threads;
  int blocks;
  int shared_kib;
  int kernels;
};

constexpr Generation kGenerations[] = {{0, 2048, 32, 96, 75},     {75, 1024, 16, 64, 75},
                                       {80, 2048, 32, 164, 80},   {86, 1536, 16, 100, 86},
                                       {89, 1536, 24, 100, 86},   {90, 2048, 32, 228, 90},
                                       {100, 2048, 32, 228, 100}, {120, 1536, 24, 100, 120}};

const Generation& generation_of(int64_t capability) {
  const Generation* found = kGenerations;
  for (const Generation& each : kGenerations) {
    if (each.capability <= capability) found = &each;
  }
  return *found;
}

std::vector<std::string> parts_of(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

}  // namespace

int Card::attribute(Attribute which, int index) const {
  const Generation& generation = generation_of(10 * major + minor);
  const int reserved_shared = major >= 8 ? 1024 : 0;
  using enum Attribute;
  // clang-format off
  switch (which) {
    case threads_per_block: case block_x: case block_y: return 1024;
    case block_z: return 64;
    case grid_x: return INT_MAX;
    case grid_y: case grid_z: return 65535;
    case warp_size: return 32;
    case constant_memory: case registers_per_block: case registers_per_processor: return 65536;
    case shared_per_block: return 48 << 10;
    case shared_per_processor: return generation.shared_kib << 10;
    case shared_per_block_opt_in: return (generation.shared_kib << 10) - reserved_shared;
    case reserved_shared_per_block: return reserved_shared;
    case threads_per_processor: return generation.threads;
    case blocks_per_processor: return generation.blocks;
    case Attribute::major: return static_cast<int>(this->major);
    case Attribute::minor: return static_cast<int>(this->minor);
    case Attribute::processors: return static_cast<int>(this->processors);
    case pci_bus: return index;
    case cluster_launch: return this->major >= 9 ? 1 : 0;
    case maps_host_memory: case unified_addressing: case cooperative_launch: case virtual_memory:
      return 1;
    // These only tell speed, which is not emulated. Libraries divide by them, so they are not 0.
    case clock_khz: case memory_clock_khz: return 1'000'000;
    case memory_bus_bits: return 1024;
    case l2_bytes: return 32 << 20;
  }
  // clang-format on
  return 0;
}

int Card::kernels() const { return generation_of(10 * major + minor).kernels; }

std::vector<int> Card::visible() const {
  std::vector<int> all(static_cast<size_t>(count));
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<int>(i);
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr) return all;
  std::vector<int> chosen;
  for (const std::string& entry : parts_of(list, ',')) {
    const auto named = std::find_if(all.begin(), all.end(), [&](int index) {
      return entry == std::to_string(index) || entry == uuid_text(index);
    });
    if (named == all.end()) break;
    chosen.push_back(*named);
  }
  return chosen;
}

Card read_card() {
  constexpr std::pair<std::string_view, int64_t Card::*> kNumbers[] = {
      {"count", &Card::count},           {"memory", &Card::memory},
      {"context", &Card::context},       {"communication", &Card::communication},
      {"major", &Card::major},           {"minor", &Card::minor},
      {"processors", &Card::processors}, {"driver", &Card::driver}};
  Card card;
  const char* text = std::getenv(kCardVariable);
  for (const std::string& field : parts_of(text != nullptr ? text : "", ';')) {
    const std::string key = field.substr(0, field.find('='));
    const std::string value = field.substr(std::min(key.size() + 1, field.size()));
    if (key == "name") card.name = value;
    for (const auto& [name, member] : kNumbers) {
      if (key == name) card.*member = std::max(0LL, std::strtoll(value.c_str(), nullptr, 10));
    }
  }
  return card;
}

std::array<unsigned char, 16> uuid_bytes(int index) {
  std::array<unsigned char, 16> bytes{};
  bytes[0] = 0xee;
  bytes[14] = static_cast<unsigned char>(index >> 8);
  bytes[15] = static_cast<unsigned char>(index);
  return bytes;
}

std::string uuid_text(int index) {
  std::string text = "GPU";
  const auto bytes = uuid_bytes(index);
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) text += '-';
    text += "0123456789abcdef"[bytes[at] >> 4];
    text += "0123456789abcdef"[bytes[at] & 15];
  }
  return text;
}

}  // namespace trainmark::emulator
