kiln_component(KilnFusionTransforms
  Distances.cpp PlanFusion.cpp PlanPhase.cpp SharedMemory.cpp
  LINK KilnFusionDialect KilnWarpTransforms)
