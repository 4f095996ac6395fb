// The matrix instructions of one warp: `mma.sync`, `ldmatrix`, `stmatrix` and
// `movmatrix`.

#include "Instructions/Fragments.h"
#include "Instructions/Instructions.h"

#include <cstring>

namespace kiln::sim {
namespace {

/// An 8 × 8 matrix of 16-bit elements.
using Square = std::array<std::array<uint16_t, 8>, 8>;
constexpr unsigned rowBytes = sizeof(Square::value_type);

uint16_t &elementOf(Square &square, unsigned lane, unsigned half,
                    bool transposed) {
  unsigned row = lane / 4;
  unsigned column = lane % 4 * 2 + half;
  return transposed ? square[column][row] : square[row][column];
}

void scatter(Square square, bool transposed, Lanes &lanes) {
  for (unsigned lane = 0; lane < warpSize; ++lane)
    lanes[lane] = elementOf(square, lane, 0, transposed) |
                  uint32_t(elementOf(square, lane, 1, transposed)) << 16;
}

Square gather(const Lanes &lanes, bool transposed) {
  Square square{};
  for (unsigned lane = 0; lane < warpSize; ++lane)
    for (unsigned half = 0; half < 2; ++half)
      elementOf(square, lane, half, transposed) = lanes[lane] >> 16 * half;
  return square;
}

/// Takes the modifiers of an instruction on squares; returns whether `.trans`.
bool takeSquareForm(Statement &statement) {
  takeWholeWarp(statement);
  statement.takeOne({"m8n8"});
  statement.takeOne({"b16"});
  return statement.take("trans");
}

Action decodeLoadMatrix(Statement &statement) {
  statement.require(Capability::Ldmatrix);
  bool transposed = takeSquareForm(statement);
  std::vector<Slot> slots = statement.outs(0);
  statement.expectCount(slots, 1U << statement.takeOne({"x1", "x2", "x4"}));
  Address address = statement.address(1, statement.takeSpace());
  return [=](Warp &warp, LaneMask lanes) {
    checkWholeWarp(lanes);
    std::array<Square, 4> squares;
    for (unsigned lane = 0; lane < 8 * slots.size(); ++lane)
      std::memcpy(
          squares[lane / 8][lane % 8].data(),
          warp.accessShared(warp.sharedPlace(address, lane, rowBytes, rowBytes),
                            rowBytes, allLanes, Effect::Read),
          rowBytes);
    for (size_t index = 0; index < slots.size(); ++index)
      scatter(squares[index], transposed, warp.out(slots[index]));
  };
}

Action decodeStoreMatrix(Statement &statement) {
  statement.require(Capability::Stmatrix);
  bool transposed = takeSquareForm(statement);
  std::vector<Slot> slots = statement.ins(1);
  statement.expectCount(slots, 1U << statement.takeOne({"x1", "x2", "x4"}));
  Address address = statement.address(0, statement.takeSpace());
  return [=](Warp &warp, LaneMask lanes) {
    checkWholeWarp(lanes);
    unsigned lane = 0;
    for (Slot slot : slots) {
      for (const auto &row : gather(warp.in(slot), transposed)) {
        const auto *value = reinterpret_cast<const uint8_t *>(row.data());
        SharedPlace place =
            warp.sharedPlace(address, lane++, rowBytes, rowBytes);
        std::memcpy(
            warp.accessShared(place, rowBytes, allLanes, Effect::Write, value),
            value, rowBytes);
      }
    }
  };
}

Action decodeTranspose(Statement &statement) {
  bool transposed = takeSquareForm(statement);
  Slot d = statement.out(0);
  Slot a = statement.in(1);
  return [=](Warp &warp, LaneMask lanes) {
    checkWholeWarp(lanes);
    scatter(gather(warp.in(a), false), transposed, warp.out(d));
  };
}

Capability capabilityFor(Statement &statement, Type operand) {
  switch (operand.kind) {
  case Kind::F16:
    return Capability::MmaSyncF16;
  case Kind::Bf16:
    return Capability::MmaSyncBf16;
  case Kind::Tf32:
    return Capability::MmaSyncTf32;
  default:
    if (operand.bits != 8)
      statement.error("this type of operand is not simulated");
    return operand.isFloat() ? Capability::MmaSyncFp8 : Capability::MmaSyncI8;
  }
}

/// B, row-major, of which each quad holds a column.
std::vector<float> gatherB(const Warp &warp, const std::vector<Slot> &slots,
                           Type type) {
  const unsigned perRegister = 32 / type.bits;
  std::vector<float> b(slots.size() * warpSize * perRegister);
  for (unsigned index = 0; index < slots.size(); ++index) {
    const Lanes &bits = warp.in(slots[index]);
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      unsigned k = (index * 4 + lane % 4) * perRegister;
      for (unsigned each = 0; each < perRegister; ++each)
        b[(k + each) * 8 + lane / 4] =
            operandValue(bits[lane] >> each * type.bits, type);
    }
  }
  return b;
}

Action decodeProduct(Statement &statement) {
  takeWholeWarp(statement);
  unsigned depth =
      4U << statement.takeOne({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"});
  statement.takeOne({"row"});
  statement.takeOne({"col"});
  statement.ignore({"kind::f8f6f4"});
  Type sum = statement.takeType();
  Type left = statement.takeType();
  Type right = statement.takeType();
  if (statement.takeType() != sum || left.bits != right.bits)
    statement.error("this mix of types is not simulated");
  statement.require(capabilityFor(statement, left));

  Product product{8,
                  depth,
                  sum,
                  statement.take("satfinite"),
                  statement.ins(3, sum),
                  statement.outs(0)};
  std::vector<Slot> a = statement.ins(1);
  std::vector<Slot> b = statement.ins(2);
  unsigned words = depth * left.bits / 128;
  if (words != 1 && words != 2)
    statement.error("the shape does not fit the type");
  statement.expectCount(a, size_t(2) * words);
  statement.expectCount(b, words);
  statement.expectCount(product.c, sum.bits == 16 ? 2 : 4);
  statement.expectCount(product.d, product.c.size());
  return [=](Warp &warp, LaneMask lanes) {
    checkWholeWarp(lanes);
    product.compute(warp, gatherA(warp, a, left).data(),
                    gatherB(warp, b, right).data(), allLanes);
  };
}

} // namespace

void addMatrixInstructions(DecoderTable &table) {
  table["ldmatrix"] = decodeLoadMatrix;
  table["stmatrix"] = decodeStoreMatrix;
  table["movmatrix"] = decodeTranspose;
  table["mma"] = decodeProduct;
}

} // namespace kiln::sim
