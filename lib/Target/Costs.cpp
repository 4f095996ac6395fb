// The keys of the cost model's constants.

#include "kiln/Target/Costs.h"

#include <array>

namespace kiln::target {

static constexpr auto kFields = std::to_array<CostField>({
    {"sm_count", "SMs", &Costs::smCount},
    {"matmul_rate", "FLOP/s", &Costs::matmulRate},
    {"sustained_matmul_rate", "FLOP/s", &Costs::sustainedMatmulRate},
    {"element_rate", "FLOP/s", &Costs::elementRate},
    {"memory_rate", "B/s", &Costs::memoryRate},
    {"scattered_memory_rate", "B/s", &Costs::scatteredMemoryRate},
    {"cache_rate", "B/s", &Costs::cacheRate},
    {"load_rate", "B/s", &Costs::loadRate},
    {"shared_rate", "B/s", &Costs::sharedRate},
    {"cache_size", "B", &Costs::cacheSize},
    {"load_latency", "s", &Costs::loadLatency},
    {"launch_time", "s", &Costs::launchTime},
    {"tile_time", "s", &Costs::tileTime},
    {"block_time", "s", &Costs::blockTime},
    {"split_time", "s", &Costs::splitTime},
    {"exchange_rate", "B/s", &Costs::exchangeRate},
    {"harmless_spill", "B", &Costs::harmlessSpill},
});

std::span<const CostField> costFields() { return kFields; }

Costs costsOf(const Architecture &architecture) {
  Costs costs;
  for (const CostField &field : kFields)
    if (auto given = architecture.costs.find(std::string(field.key));
        given != architecture.costs.end())
      costs.*field.member = given->second;
  return costs;
}

} // namespace kiln::target
