kiln_component(KilnSpecialize
  Candidate.cpp
  Dispatch.cpp
  Fit.cpp
  Selection.cpp
  Specialiser.cpp
  Spills.cpp
  Tilings.cpp

  LINK
  KilnFrontend
  KilnPackage
  KilnPipelines
  KilnTileTransforms
)
