kiln_component(KilnExplain Json.cpp LeastTime.cpp Plan.cpp Report.cpp Sampling.cpp Text.cpp Work.cpp
  LINK KilnPackage KilnTarget)
