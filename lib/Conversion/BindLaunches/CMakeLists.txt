kiln_component(KilnBindLaunches BindLaunches.cpp FusedLaunch.cpp KernelOnHost.cpp Variant.cpp
  LINK KilnFusionDialect KilnHostDialect)
