kiln_component(KilnFusionTransforms
  Distances.cpp PlanFusion.cpp PlanPhase.cpp SharedMemory.cpp Streamer.cpp
  LINK KilnFusionDialect KilnWarpTransforms)
