// Turns a lane's address into bytes, in whichever space it lies.

#include "Machine/Grid.h"

#include <cstring>

namespace kiln::sim {

void checkAlignment(uint64_t address, unsigned alignment, unsigned lane) {
  if (address & (alignment - 1))
    fail(FaultKind::Misaligned, "misaligned address: lane ", lane, " uses ",
         Hex{address}, ", which is not a multiple of ", alignment);
}

Space spaceOfGeneric(uint64_t address) {
  for (Space space : {Space::Cluster, Space::Local, Space::Param})
    if (address >> 32 == windowOf(space) >> 32)
      return space;
  return Space::Global;
}

Access Warp::accessNow(Effect effect, LaneMask lanes) const {
  return {agent, clocks.now(), lanes, current, uint16_t(indexInCluster),
          effect};
}

SharedPlace Warp::sharedPlace(const Address &address, unsigned lane,
                              unsigned size, unsigned alignment) {
  uint64_t whole = addressOf(address, lane);
  if (address.space == Space::Generic &&
      spaceOfGeneric(whole) != Space::Cluster)
    fail(FaultKind::IllegalAddress, "lane ", lane, " uses ", Hex{whole},
         ", which is not in shared memory");
  uint32_t rank = uint32_t(whole) >> Block::rankShift;
  uint32_t offset = whole & ((1U << Block::rankShift) - 1);
  bool own = address.space == Space::Shared;
  if (own ? rank != 0 && rank != block.rank : rank >= cluster.blocks.size())
    fail(FaultKind::IllegalAddress, "out of bounds: lane ", lane,
         " uses the shared address ", Hex{uint32_t(whole)},
         ", which is outside its ", own ? "block" : "cluster");
  checkAlignment(offset, alignment, lane);
  Block &owner = own ? block : *cluster.blocks[rank];
  owner.checkBounds(offset, size);
  if (&owner != &block)
    owner.noteVisit(accessNow(Effect::Atomic, onlyLane(lane)));
  return {&owner, offset};
}

uint8_t *Warp::accessShared(SharedPlace place, unsigned size, LaneMask lanes,
                            Effect effect, const uint8_t *stored) {
  uint8_t *bytes = place.block->bytesAt(place.offset);
  if (effect == Effect::Write && stored &&
      std::memcmp(bytes, stored, size) == 0)
    effect = Effect::Rewrite;
  place.block->record(place.offset, size, accessNow(effect, lanes),
                      clocks.knownTo(lanes));
  return bytes;
}

uint8_t *Warp::access(const Address &address, unsigned lane, unsigned size,
                      Effect effect, const uint8_t *stored) {
  uint64_t at = addressOf(address, lane);
  Space space =
      address.space == Space::Generic ? spaceOfGeneric(at) : address.space;
  if (space == Space::Shared || space == Space::Cluster)
    return accessShared(sharedPlace(address, lane, size, size), size,
                        onlyLane(lane), effect, stored);
  checkAlignment(at, size, lane);
  if (space == Space::Global)
    return grid.accessGlobal(at, size, writes(effect),
                             clocks.knownTo(onlyLane(lane)));

  bool isLocal = space == Space::Local;
  uint64_t offset = uint32_t(at);
  uint64_t limit = isLocal ? kernel.localBytes : kernel.parameterBytes;
  if (offset + size > limit)
    fail(FaultKind::IllegalAddress, "out of bounds: lane ", lane, " uses ",
         size, " bytes at offset ", offset, " of ", limit, " bytes of ",
         isLocal ? "local memory" : "parameters");
  if (isLocal)
    return &local[lane * limit + offset];
  if (writes(effect))
    fail(FaultKind::IllegalAddress, "a kernel's parameters are read-only");
  return &grid.launch.parameters[offset];
}

} // namespace kiln::sim
