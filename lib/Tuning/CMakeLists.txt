kiln_component(KilnTuning
  Journal.cpp
  Json.cpp
  Lockstep.cpp
  Matching.cpp
  Reference.cpp
  Rig.cpp
  Search.cpp
  Tuner.cpp
  TuningFile.cpp
  Turn.cpp
  Workers.cpp

  LINK
  KilnExecution
  KilnPackage
  KilnSpecialize
)
