// Scans, digit by digit: in registers, by shuffles, and between warps through
// the scratch area.

#include "Combining.h"

using namespace mlir;

namespace kiln::device {

using tile::Combiner;

namespace {

/// Scans groups of lanes that grow by one digit at a time. Each register has
/// its running value within its group, and the group's total.
class Scanner {
public:
  Scanner(KernelLowering &k, tile::ScanOp op)
      : k(k), b(k.b), combiner(op.getCombiner()), layout(layoutOf(op)),
        axis(static_cast<int>(op.getAxis())), values(k.get(op.getInput())),
        totals(values), place(k.threadPosition(layout)[axis]) {}

  Registers run() {
    layout::Digits lanes = layout.getLanes(), warps = layout.getWarps();
    for (int64_t stride = 1; stride < layout.getExtent(axis);) {
      auto isNext = [&](Digit digit) {
        return digit.axis == axis && digit.stride == stride;
      };
      if (auto *digit = llvm::find_if(lanes, isNext); digit != lanes.end())
        stride = acrossLanes(*digit, int64_t{1} << (digit - lanes.begin()));
      else if (digit = llvm::find_if(warps, isNext); digit != warps.end())
        stride = acrossWarps(*digit);
      else
        stride = acrossRegisters(*llvm::find_if(layout.getRegisters(), isNext));
    }
    return values;
  }

private:
  /// Joins the groups that differ in `digit`. `fetch` gives the totals of all
  /// of them for a group's first register, and `isAfter` whether a register's
  /// own group follows the one with a given number. Gives the new groups' size.
  int64_t join(Digit digit, function_ref<Registers(Coordinates)> fetch,
               function_ref<Value(const Coordinates &, int64_t)> isAfter) {
    Value identity = identityOf(b, combiner, values.front().getType());
    Registers joined(totals.size()), before(totals.size());
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      Coordinates offset = layout.getRegisterOffset(i);
      offset[axis] -= offset[axis] % digit.stride;
      int64_t first = *layout.findRegister(offset);
      if (first == i) {
        Registers parts = fetch(offset);
        before[i] = identity;
        joined[i] = parts.front();
        for (int64_t part = 1; part < digit.size; ++part) {
          before[i] = b.select(isAfter(offset, part - 1), joined[i], before[i]);
          joined[i] = combine(b, combiner, joined[i], parts[part]);
        }
      }
      joined[i] = joined[first];
      if (before[first] != identity)
        values[i] = combine(b, combiner, before[first], values[i]);
    }
    totals = joined;
    return digit.stride * digit.size;
  }

  Value totalAt(ArrayRef<int64_t> offset) {
    return totals[*layout.findRegister(offset)];
  }
  Value ownValueOf(Digit digit) {
    return b.rem(b.div(place, digit.stride), digit.size);
  }

  int64_t acrossRegisters(Digit whole) {
    int64_t size = 0;
    for (Digit digit : layout::primeDigits(whole)) {
      auto own = [&](const Coordinates &offset) {
        return offset[axis] / digit.stride % digit.size;
      };
      size = join(
          digit,
          [&](Coordinates offset) {
            Registers parts;
            offset[axis] -= own(offset) * digit.stride;
            for (; std::ssize(parts) < digit.size; offset[axis] += digit.stride)
              parts.push_back(totalAt(offset));
            return parts;
          },
          [&](const Coordinates &offset, int64_t part) {
            return b.integer(b.getI1Type(), own(offset) > part);
          });
    }
    return size;
  }

  int64_t acrossLanes(Digit digit, int64_t mask) {
    Value upper = b.equal(ownValueOf(digit), 1);
    return join(
        digit,
        [&](const Coordinates &offset) -> Registers {
          Value own = totalAt(offset), other = k.shuffleXor(own, mask);
          return {b.select(upper, other, own), b.select(upper, own, other)};
        },
        [&](const Coordinates &, int64_t) { return upper; });
  }

  int64_t acrossWarps(Digit digit) {
    Slots slots(k, layout, axis, layout.getExtent(axis) / digit.stride,
                values.front().getType());
    Value group = b.div(place, digit.stride), own = ownValueOf(digit);
    Value writes =
        b.both(k.isOwner(layout), b.equal(b.rem(place, digit.stride), 0));
    k.barrier();
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      Coordinates offset = layout.getRegisterOffset(i);
      if (offset[axis] % digit.stride == 0)
        slots.write(writes, offset, b.add(group, offset[axis] / digit.stride),
                    totals[i]);
    }
    k.barrier();
    return join(
        digit,
        [&](const Coordinates &offset) {
          Registers parts;
          for (int64_t part = 0; part < digit.size; ++part)
            parts.push_back(
                slots.read(offset, b.add(b.sub(group, own),
                                         offset[axis] / digit.stride + part)));
          return parts;
        },
        [&](const Coordinates &, int64_t part) {
          return b.less(b.i32(part), own);
        });
  }

  KernelLowering &k;
  CodeBuilder &b;
  Combiner combiner;
  const Layout &layout;
  int axis;
  Registers values, totals;
  Value place;
};

} // namespace

void lower(KernelLowering &k, tile::ScanOp op) {
  k.set(op, Scanner(k, op).run());
}

} // namespace kiln::device
