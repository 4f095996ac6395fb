kiln_component(KilnOutlineKernels KernelBuilder.cpp OutlineKernels.cpp
  SplitPlan.cpp WorkspaceSplit.cpp
  LINK KilnHostDialect KilnTarget KilnWarpAnalysis)
