// Logic, shifts and bit fields.

#include "Instructions/Instructions.h"

namespace kiln::sim {
namespace {

Word lowBits(Word count) {
  return count >= 64 ? ~Word(0) : (Word(1) << count) - 1;
}

template <typename Operation>
Action decodeLogic(Statement &statement) {
  return lanewise(statement, statement.takeType(), 2,
                  [](Word a, Word b, Word) { return Operation()(a, b); });
}

Action decodeNot(Statement &statement) {
  return lanewise(statement, statement.takeType(), 1,
                  [](Word a, Word, Word) { return ~a; });
}

Action decodeLogicalNot(Statement &statement) {
  Type type = statement.takeType();
  return lanewise(statement, type, 1,
                  [=](Word a, Word, Word) { return extend(a, type) == 0; });
}

Action decodeLookup(Statement &statement) {
  auto table = Word(statement.immediate(4));
  return lanewise(statement, statement.takeType(), 3,
                  [=](Word a, Word b, Word c) {
                    Word result = 0;
                    for (unsigned row = 0; row < 8; ++row)
                      if (table >> row & 1)
                        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) &
                                  (row & 1 ? c : ~c);
                    return result;
                  });
}

Action decodeShiftLeft(Statement &statement) {
  return lanewise(statement, statement.takeType(), 2, [](Word a, Word b, Word) {
    return uint32_t(b) >= 64 ? 0 : a << uint32_t(b);
  });
}

Action decodeShiftRight(Statement &statement) {
  Type type = statement.takeType();
  if (type.isSigned())
    return lanewise(statement, type, 2, [=](Word a, Word b, Word) {
      return signExtend(a, type.bits) >> std::min(uint32_t(b), 63U);
    });
  return lanewise(statement, type, 2, [=](Word a, Word b, Word) {
    return uint32_t(b) >= 64 ? 0 : zeroExtend(a, type.bits) >> uint32_t(b);
  });
}

/// Reads a count of bits as `.wrap` or `.clamp` says.
auto takeCountMode(Statement &statement) {
  bool clamps = statement.takeOne({"wrap", "clamp"}) == 1;
  return [=](Word count) {
    return clamps ? std::min(uint32_t(count), 32U) : uint32_t(count) & 31;
  };
}

Action decodeFunnelShift(Statement &statement) {
  bool left = statement.takeOne({"r", "l"}) == 1;
  auto countOf = takeCountMode(statement);
  return lanewise(
      statement, statement.takeType(), 3, [=](Word a, Word b, Word c) {
        Word joined = b << 32 | uint32_t(a);
        return left ? joined << countOf(c) >> 32 : joined >> countOf(c);
      });
}

Action decodeExtend(Statement &statement) {
  auto countOf = takeCountMode(statement);
  Kind kind = statement.takeType().kind;
  return lanewise(statement, b32Type, 2, [=](Word a, Word b, Word) {
    return countOf(b) ? extend(a, {kind, uint8_t(countOf(b))}) : 0;
  });
}

Action decodeMask(Statement &statement) {
  auto countOf = takeCountMode(statement);
  return lanewise(
      statement, statement.takeType(), 2,
      [=](Word a, Word b, Word) { return lowBits(countOf(b)) << countOf(a); });
}

Action decodeExtractField(Statement &statement) {
  Type type = statement.takeType();
  return lanewise(statement, type, 3, [=](Word a, Word b, Word c) -> Word {
    unsigned start = b & 0xff;
    unsigned length = std::min<unsigned>(c & 0xff, 64);
    if (length == 0)
      return 0;
    return extend(Word(integerOf(a, type) >> std::min(start, 64U)),
                  {type.kind, uint8_t(length)});
  });
}

Action decodeInsertField(Statement &statement) {
  statement.takeType();
  Slot d = statement.out(0);
  std::array<Slot, 4> in = {statement.in(1), statement.in(2), statement.in(3),
                            statement.in(4)};
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      Word start = warp.in(in[2])[lane] & 0xff;
      Word field =
          start < 64 ? lowBits(warp.in(in[3])[lane] & 0xff) << start : 0;
      warp.out(d)[lane] = (warp.in(in[0])[lane] << (start & 63) & field) |
                          (warp.in(in[1])[lane] & ~field);
    }
  };
}

Action decodeCountOnes(Statement &statement) {
  Type type = statement.takeType();
  return lanewise(statement, type, 1, [=](Word a, Word, Word) {
    return std::popcount(zeroExtend(a, type.bits));
  });
}

Action decodeLeadingZeros(Statement &statement) {
  Type type = statement.takeType();
  return lanewise(statement, type, 1, [=](Word a, Word, Word) {
    return type.bits - std::bit_width(zeroExtend(a, type.bits));
  });
}

Action decodeFindTopBit(Statement &statement) {
  Type type = statement.takeType();
  bool asShift = statement.take("shiftamt");
  return lanewise(statement, type, 1, [=](Word a, Word, Word) {
    Word value = extend(a, type);
    if (type.isSigned() && int64_t(value) < 0)
      value = ~value;
    int top = int(std::bit_width(value)) - 1;
    return asShift && top >= 0 ? type.bits - 1 - top : top;
  });
}

Action decodeReverse(Statement &statement) {
  Type type = statement.takeType();
  return lanewise(statement, type, 1, [=](Word a, Word, Word) {
    Word reversed = 0;
    for (unsigned bit = 0; bit < type.bits; ++bit)
      reversed = reversed << 1 | (a >> bit & 1);
    return reversed;
  });
}

Action decodePermute(Statement &statement) {
  // Each named mode is four selectors of the general form.
  static constexpr uint16_t selectors[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  auto mode = statement.takeAny({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  return lanewise(statement, statement.takeType(), 3,
                  [=](Word a, Word b, Word c) {
                    Word bytes = b << 32 | uint32_t(a);
                    Word selector = mode ? selectors[*mode][c & 3] : c;
                    Word result = 0;
                    for (unsigned byte = 0; byte < 4; ++byte, selector >>= 4) {
                      auto chosen = uint8_t(bytes >> (selector & 7) * 8);
                      if (selector & 8)
                        chosen = chosen & 0x80 ? 0xff : 0;
                      result |= Word(chosen) << byte * 8;
                    }
                    return result;
                  });
}

} // namespace

void addBitInstructions(DecoderTable &table) {
  table["and"] = decodeLogic<std::bit_and<>>;
  table["or"] = decodeLogic<std::bit_or<>>;
  table["xor"] = decodeLogic<std::bit_xor<>>;
  table["not"] = decodeNot;
  table["cnot"] = decodeLogicalNot;
  table["lop3"] = decodeLookup;
  table["shl"] = decodeShiftLeft;
  table["shr"] = decodeShiftRight;
  table["shf"] = decodeFunnelShift;
  table["szext"] = decodeExtend;
  table["bmsk"] = decodeMask;
  table["bfe"] = decodeExtractField;
  table["bfi"] = decodeInsertField;
  table["popc"] = decodeCountOnes;
  table["clz"] = decodeLeadingZeros;
  table["bfind"] = decodeFindTopBit;
  table["brev"] = decodeReverse;
  table["prmt"] = decodePermute;
}

} // namespace kiln::sim
