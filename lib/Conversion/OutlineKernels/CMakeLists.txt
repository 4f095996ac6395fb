kiln_component(KilnOutlineKernels
  FusedKernel.cpp Invariants.cpp KernelBuilder.cpp OutlineKernels.cpp SplitPlan.cpp
  SteadyTensors.cpp WorkspaceSplit.cpp
  LINK KilnFusionDialect KilnHostDialect KilnTarget KilnWarpAnalysis)
