kiln_component(KilnPipelines
  DependentLaunch.cpp
  Dumps.cpp
  HandWrittenDialects.cpp
  Pipelines.cpp
  VerifyStage.cpp

  LINK
  KilnBindLaunches
  KilnFusionTransforms
  KilnGpuHostToLLVM
  KilnOutlineKernels
  KilnWarpToNVVM
  KilnWarpTransforms
)
