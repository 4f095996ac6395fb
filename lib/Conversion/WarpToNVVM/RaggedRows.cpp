// The tail of a row that begins on a vector and ends within one.
//
// Vector instructions move only whole vectors. A loop moves the elements of the
// tail one by one, and takes no step where the row ends with a vector. Since
// registers cannot be indexed, each step shifts the vectors by one element.

#include "GlobalAccess.h"

using namespace mlir;

namespace kiln::device {

static Registers join(const Vectors &vectors) {
  Registers words;
  for (const Registers &vector : vectors)
    words.append(vector);
  return words;
}

static Vectors split(ArrayRef<Value> words, size_t count) {
  Vectors vectors;
  for (size_t first = 0; first < words.size(); first += words.size() / count)
    vectors.emplace_back(words.slice(first, words.size() / count));
  return vectors;
}

/// Hidden from LLVM, which would compute it again in 64 bits as a trip count.
static Value lengthOfTail(CodeBuilder &b, Value span, int64_t count) {
  return b.ptx("", b.rem(span, count), {}).front();
}

Vectors GlobalAccess::loadTails(ArrayRef<Coordinates> offsets, int64_t count,
                                const Vectors &zeros) {
  Type type = b.getIntegerType(bits);
  Registers predicates, addresses;
  for (const Coordinates &offset : offsets) {
    predicates.push_back(existsInPart(offset, count));
    addresses.push_back(pointer(offset));
  }
  Value tail = lengthOfTail(b, spans.back(), count);
  Registers nothing(llvm::divideCeil(bits, 32), b.i32(0));
  Registers words = b.loop(
      b.i32(0), tail, 1, join(zeros), [&](Value step, const Registers &held) {
        b.keepRolled();
        Value bytes = b.mul(b.sub(b.sub(tail, 1), step), bits / 8);
        Vectors vectors = split(held, offsets.size());
        for (auto [i, vector] : llvm::enumerate(vectors)) {
          Registers lanes =
              b.unpack(loadVector(predicates[i], b.advance(addresses[i], bytes),
                                  1, nothing),
                       type, 1);
          lanes.append(b.unpack(vector, type, count - 1));
          vector = b.pack(lanes);
        }
        return join(vectors);
      });
  return split(words, offsets.size());
}

void GlobalAccess::storeTails(Value predicate, ArrayRef<Coordinates> offsets,
                              int64_t count, const Vectors &given) {
  Type type = b.getIntegerType(bits);
  Registers predicates, addresses;
  for (const Coordinates &offset : offsets) {
    predicates.push_back(b.both(predicate, existsInPart(offset, count)));
    addresses.push_back(pointer(offset));
  }
  b.loop(b.i32(0), lengthOfTail(b, spans.back(), count), 1, join(given),
         [&](Value step, const Registers &held) {
           b.keepRolled();
           Value bytes = b.mul(step, bits / 8);
           Vectors vectors = split(held, offsets.size());
           for (auto [i, vector] : llvm::enumerate(vectors)) {
             Registers lanes = b.unpack(vector, type, count);
             storeVector(predicates[i], b.advance(addresses[i], bytes), 1,
                         b.pack(lanes.front()));
             std::ranges::rotate(lanes, lanes.begin() + 1);
             vector = b.pack(lanes);
           }
           return join(vectors);
         });
}

} // namespace kiln::device
