// Follows one warp's warpgroup products from issue to wait, and the registers
// that they hold in between.
//
// A product's values are computed when it is issued, but nothing may see them
// before the wait. The one exception is `mov`: compilers leave copies between a
// product and its wait, which ptxas removes by giving both one register, so a
// copy of a pending register is simply pending too.

#ifndef KILN_SIMULATOR_MACHINE_PENDINGPRODUCTS_H
#define KILN_SIMULATOR_MACHINE_PENDINGPRODUCTS_H

#include "Ptx/Kernel.h"

#include <deque>

namespace kiln::sim {

class PendingProducts {
public:
  explicit PendingProducts(const Kernel &kernel);

  /// Checks an instruction that is not a product, and notes what it writes.
  void check(const Instruction &instruction);
  /// Checks that `product` may start.
  void checkIssue(const Instruction &product) const;
  /// Starts product `number` of the warpgroup.
  void issue(const Instruction &product, uint32_t number);

  void fence() { ++fences; }
  void commit() { groups.push_back(newest); }
  /// Ends all but `allowed` groups. Returns the last product that has ended.
  uint32_t wait(size_t allowed);

private:
  struct Register {
    const Instruction *product = nullptr;
    uint32_t number = 0;
    /// The value of `fences` when an ordinary instruction last wrote it.
    uint32_t writtenAt = 0;
    bool accumulator = false;
    /// Whether the product uses this very register and not a copy of it.
    bool held = false;
  };

  bool isPending(const Register &state) const { return state.number > ended; }
  [[noreturn]] void report(Slot slot, const char *verb) const;

  const Kernel &kernel;
  std::vector<Register> registers;
  /// The last product of each group that is pending.
  std::deque<uint32_t> groups;
  uint32_t newest = 0;
  uint32_t ended = 0;
  uint32_t fences = 0;
};

} // namespace kiln::sim

#endif // KILN_SIMULATOR_MACHINE_PENDINGPRODUCTS_H
