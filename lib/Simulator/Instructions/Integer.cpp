// Integer arithmetic.

#include "Instructions/Instructions.h"

namespace kiln::sim {
namespace {

Word saturate32(Wide value) {
  return Word(std::clamp<Wide>(value, INT32_MIN, INT32_MAX));
}

Word productBits(Word a, Word b, Type type, bool high) {
  return Word(__uint128_t(integerOf(a, type)) *
                  __uint128_t(integerOf(b, type)) >>
              (high ? type.bits : 0));
}

/// The forms that read or set the carry flag: add, sub and mad with `.cc`, and
/// addc, subc and madc.
Action decodeCarrying(Statement &statement, Type type, bool setsCarry) {
  bool usesCarry = statement.mnemonic.ends_with('c');
  bool subtracts = statement.mnemonic.starts_with("sub");
  bool multiplies = statement.mnemonic.starts_with("mad");
  bool high = multiplies && statement.takeOne({"lo", "hi"}) == 1;
  Slot d = statement.out(0);
  Slot a = statement.in(1);
  Slot b = statement.in(2);
  Slot last = multiplies ? statement.in(3) : b;
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      Word first = warp.in(a)[lane];
      if (multiplies)
        first = productBits(first, warp.in(b)[lane], type, high);
      Wide second = Wide(zeroExtend(warp.in(last)[lane], type.bits)) +
                    (usesCarry ? warp.in(carrySlot)[lane] & 1 : 0);
      Wide sum = zeroExtend(first, type.bits) + (subtracts ? -second : second);
      warp.out(d)[lane] = Word(sum);
      if (setsCarry)
        warp.out(carrySlot)[lane] = Word(sum >> type.bits) & 1;
    }
  };
}

Action decodeAdd(Statement &statement, Type type) {
  if (statement.take("cc"))
    return decodeCarrying(statement, type, true);
  int sign = statement.mnemonic == "sub" ? -1 : 1;
  if (statement.take("sat"))
    return lanewise(statement, type, 2, [=](Word a, Word b, Word) {
      return saturate32(integerOf(a, type) + sign * integerOf(b, type));
    });
  auto add = [=](Word a, Word b, Word) { return a + sign * b; };
  return type.count == 1 ? lanewise(statement, type, 2, add)
                         : elementwise(statement, type, 2, add);
}

Action decodeMultiply(Statement &statement, Type type) {
  if (statement.take("cc"))
    return decodeCarrying(statement, type, true);
  unsigned arity = statement.mnemonic == "mad" ? 3 : 2;
  if (statement.takeOne({"lo", "wide", "hi"}) == 2)
    return lanewise(statement, type, arity, [=](Word a, Word b, Word c) {
      return productBits(a, b, type, true) + c;
    });
  return lanewise(statement, type, arity, [=](Word a, Word b, Word c) {
    return extend(a, type) * extend(b, type) + c;
  });
}

Action decodeMultiply24(Statement &statement) {
  Type narrow{statement.takeType().kind, 24};
  unsigned shift = 16 * statement.takeOne({"lo", "hi"});
  return lanewise(statement, b32Type, statement.mnemonic == "mad24" ? 3 : 2,
                  [=](Word a, Word b, Word c) {
                    return (extend(a, narrow) * extend(b, narrow) >> shift) + c;
                  });
}

Action decodeDivide(Statement &statement, Type type) {
  bool remainder = statement.mnemonic == "rem";
  return lanewise(statement, type, 2, [=](Word a, Word b, Word) {
    Wide x = integerOf(a, type);
    Wide y = integerOf(b, type);
    // PTX leaves a division by zero unspecified, and it does not trap.
    if (y == 0)
      return ~Word(0);
    return Word(remainder ? x % y : x / y);
  });
}

Action decodeExtreme(Statement &statement, Type type) {
  bool largest = statement.mnemonic == "max";
  bool relu = statement.take("relu");
  return elementwise(statement, type, 2, [=](Word a, Word b, Word) {
    Wide x = integerOf(a, type);
    Wide y = integerOf(b, type);
    Wide chosen = (x < y) == largest ? y : x;
    return Word(relu && chosen < 0 ? 0 : chosen);
  });
}

Action decodeSign(Statement &statement, Type type) {
  bool always = statement.mnemonic == "neg";
  return lanewise(statement, type, 1, [=](Word a, Word, Word) {
    return always || signExtend(a, type.bits) < 0 ? -a : a;
  });
}

Action decodeAbsoluteDifference(Statement &statement) {
  Type type = statement.takeType();
  return lanewise(statement, type, 3, [=](Word a, Word b, Word c) {
    return c + (integerOf(a, type) < integerOf(b, type) ? b - a : a - b);
  });
}

Action decodeDotProduct(Statement &statement) {
  unsigned count = statement.mnemonic == "dp4a" ? 4 : 2;
  unsigned skipped = count == 2 ? 16 * statement.takeOne({"lo", "hi"}) : 0;
  Type left{statement.takeType().kind, uint8_t(32 / count)};
  Type right{statement.takeType().kind, 8};
  return lanewise(statement, b32Type, 3, [=](Word a, Word b, Word sum) {
    for (unsigned each = 0; each < count; ++each)
      sum += extend(a >> each * left.bits, left) *
             extend(b >> (skipped + each * 8), right);
    return sum;
  });
}

template <Action (*DecodeInteger)(Statement &, Type)>
Action byType(Statement &statement) {
  Type type = statement.takeType();
  return type.isFloat() ? decodeFloatArithmetic(statement, type)
                        : DecodeInteger(statement, type);
}

} // namespace

void addIntegerInstructions(DecoderTable &table) {
  table["add"] = table["sub"] = byType<decodeAdd>;
  table["mul"] = table["mad"] = byType<decodeMultiply>;
  table["div"] = table["rem"] = byType<decodeDivide>;
  table["min"] = table["max"] = byType<decodeExtreme>;
  table["abs"] = table["neg"] = byType<decodeSign>;
  table["mul24"] = table["mad24"] = decodeMultiply24;
  table["dp4a"] = table["dp2a"] = decodeDotProduct;
  table["sad"] = decodeAbsoluteDifference;
  table["addc"] = table["subc"] = table["madc"] = [](Statement &statement) {
    bool setsCarry = statement.take("cc");
    return decodeCarrying(statement, statement.takeType(), setsCarry);
  };
}

} // namespace kiln::sim
