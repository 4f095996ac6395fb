// Reports registers that are touched while a warpgroup product owns them.

#include "Machine/PendingProducts.h"

#include "Fault.h"

namespace kiln::sim {

PendingProducts::PendingProducts(const Kernel &kernel)
    : kernel(kernel),
      registers(kernel.hasWarpgroupProducts ? kernel.registers.size() : 0) {}

void PendingProducts::report(Slot slot, const char *verb) const {
  const Register &state = registers[slot];
  fail(FaultKind::Hazard, state.accumulator ? "accumulator" : "operand",
       " register ", kernel.registers[slot], " is ", verb,
       " while its WGMMA is pending\n  no wgmma.wait_group has covered the "
       "WGMMA at ",
       state.product->where());
}

void PendingProducts::check(const Instruction &instruction) {
  if (instruction.use == RegisterUse::Copy) {
    Register copy;
    if (!instruction.reads.empty()) {
      Register &source = registers[instruction.reads[0]];
      if (source.accumulator)
        source.held = false;
      copy = source;
      copy.held = false;
    }
    for (Slot slot : instruction.writes) {
      Register &target = registers[slot];
      if (target.held && isPending(target) && !isPending(copy))
        report(slot, "written");
      target = copy;
    }
    return;
  }
  for (Slot slot : instruction.reads)
    if (registers[slot].accumulator && isPending(registers[slot]))
      report(slot, "read");
  for (Slot slot : instruction.writes) {
    if (registers[slot].held && isPending(registers[slot]))
      report(slot, "written");
    registers[slot] = {.writtenAt = fences};
  }
}

// A product writes its accumulators and reads the fragments of A.
void PendingProducts::checkIssue(const Instruction &product) const {
  if (fences == 0)
    fail(FaultKind::Hazard, "no wgmma.fence comes before the first WGMMA");
  for (const std::vector<Slot> *slots : {&product.writes, &product.reads})
    for (Slot slot : *slots)
      if (registers[slot].writtenAt == fences)
        fail(FaultKind::Hazard, "register ", kernel.registers[slot],
             " was written after the last wgmma.fence");
  for (size_t index = product.writes.size(); index < product.reads.size();
       ++index) {
    Slot slot = product.reads[index];
    if (registers[slot].accumulator && isPending(registers[slot]))
      report(slot, "read");
  }
}

void PendingProducts::issue(const Instruction &product, uint32_t number) {
  for (Slot slot : product.reads)
    registers[slot] = {&product, number, 0, false, true};
  for (Slot slot : product.writes)
    registers[slot].accumulator = true;
  newest = number;
}

uint32_t PendingProducts::wait(size_t allowed) {
  for (; groups.size() > allowed; groups.pop_front())
    ended = groups.front();
  return ended;
}

} // namespace kiln::sim
