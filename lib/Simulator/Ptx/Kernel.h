// A kernel in the form that warps execute: a flat list of instructions, each a
// closure over register slots, with every call inlined.

#ifndef KILN_SIMULATOR_PTX_KERNEL_H
#define KILN_SIMULATOR_PTX_KERNEL_H

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::sim {

class Warp;

constexpr unsigned warpSize = 32;

using LaneMask = uint32_t;
constexpr LaneMask allLanes = ~LaneMask(0);

constexpr LaneMask onlyLane(unsigned lane) { return LaneMask(1) << lane; }

/// The lanes of a mask, for a range-based loop.
struct EachLane {
  LaneMask mask;
  EachLane begin() const { return *this; }
  static EachLane end() { return {0}; }
  unsigned operator*() const { return std::countr_zero(mask); }
  void operator++() { mask &= mask - 1; }
  bool operator==(const EachLane &) const = default;
};

/// Calls `visit` with each set of `lanes` for which `keyOf` gives one value,
/// and with the first lane of that set.
template <typename KeyOf, typename Visit>
void forEachAlike(LaneMask lanes, const KeyOf &keyOf, const Visit &visit) {
  while (lanes) {
    unsigned first = *EachLane{lanes};
    auto key = keyOf(first);
    LaneMask alike = 0;
    for (unsigned lane : EachLane{lanes})
      alike |= LaneMask(keyOf(lane) == key) << lane;
    visit(alike, first);
    lanes &= ~alike;
  }
}

/// One register in every lane. Bits above the register's width mean nothing:
/// each instruction narrows what it reads to its own type.
using Lanes = std::array<uint64_t, warpSize>;

/// A register or, when negative, the constant numbered `~slot`.
using Slot = int32_t;
/// Takes the results that the program discards.
constexpr Slot sinkSlot = 0;
/// The carry flag of extended-precision arithmetic.
constexpr Slot carrySlot = 1;
constexpr Slot zeroSlot = ~0;

struct Predicate {
  Slot slot;
  bool negated = false;
};

/// Constant memory is global memory here. `Shared` is the block's own part of
/// `Cluster`.
enum class Space : uint8_t { Generic, Global, Shared, Cluster, Local, Param };

/// Where `space` starts among generic addresses.
constexpr uint64_t windowOf(Space space) {
  switch (space) {
  case Space::Shared:
  case Space::Cluster:
    return uint64_t(0x1000) << 32;
  case Space::Local:
    return uint64_t(0x1001) << 32;
  case Space::Param:
    return uint64_t(0x1002) << 32;
  default:
    return 0;
  }
}

struct Address {
  Space space;
  Slot base;
  int64_t offset;
};

using Action = std::function<void(Warp &, LaneMask)>;

enum class Flow : uint8_t { Next, Branch, Exit };

/// Which instructions the lanes of a warp may be at when they meet.
enum class Meeting : uint8_t { None, Here, AnyWarpBarrier, AnyBlockBarrier };

/// How an instruction bears on the registers of pending warpgroup products.
enum class RegisterUse : uint8_t { Plain, Copy, Product };

struct Instruction {
  Action action;
  std::optional<Predicate> guard;
  Flow flow = Flow::Next;
  Meeting meeting = Meeting::None;
  RegisterUse use = RegisterUse::Plain;
  /// The mask of lanes that have to meet; the whole warp if there is none.
  std::optional<Slot> members;

  /// A branch goes to `targets[selector]`.
  std::vector<uint32_t> targets;
  Slot selector = zeroSlot;
  /// The first instruction that every way on from this one reaches.
  uint32_t rejoin = 0;

  std::vector<Slot> reads;
  std::vector<Slot> writes;

  std::string_view opcode;
  unsigned ptxLine = 0;
  std::string_view sourceFile;
  unsigned sourceLine = 0;
  unsigned sourceColumn = 0;

  /// Such as "matmul.kiln:7:9 (PTX line 210, ld.shared.b32)".
  std::string where() const;
};

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;

  uint64_t volume() const { return uint64_t(x) * y * z; }
  uint32_t operator[](unsigned axis) const {
    return axis == 0 ? x : (axis == 1 ? y : z);
  }
  /// The position numbered `index` in a box of this size, x being fastest.
  Dim3 position(uint64_t index) const {
    return {uint32_t(index % x), uint32_t(index / x % y),
            uint32_t(index / x / y)};
  }
  std::string str() const;
  bool operator==(const Dim3 &) const = default;
};

/// A register that holds something about its thread from the start.
struct Preset {
  Slot slot;
  std::function<uint64_t(const Warp &, unsigned lane)> value;
};

struct Parameter {
  uint32_t offset;
  uint32_t size;
};

/// What an entry's directives say of its launches.
struct LaunchBounds {
  std::optional<Dim3> maxThreads;
  std::optional<Dim3> requiredThreads;
  std::optional<Dim3> requiredCluster;
  bool explicitCluster = false;
  unsigned minBlocksPerSm = 0;
  unsigned maxRegisters = 0;
};

struct Kernel {
  std::string name;
  LaunchBounds bounds;
  std::vector<Parameter> parameters;
  uint32_t parameterBytes = 0;
  uint32_t staticShared = 0;
  uint32_t dynamicSharedAlignment = 16;
  uint32_t localBytes = 0;

  std::vector<Instruction> code;
  std::vector<Lanes> constants;
  std::vector<Preset> presets;
  /// Each register's name; its index is its slot.
  std::vector<std::string_view> registers;
  /// Registers that may be read before they are written, and start poisoned.
  std::vector<Slot> undefined;
  bool hasWarpgroupProducts = false;
  bool setsRegisterCount = false;
};

/// Fills in `Instruction::rejoin`, from the post-dominators of the code.
void findRejoinPoints(std::vector<Instruction> &code);

inline uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

} // namespace kiln::sim

#endif // KILN_SIMULATOR_PTX_KERNEL_H
