# A plain component is optimised further, which vectorises its loops.
kiln_component(KilnMultiply PLAIN Multiply.cpp)
target_compile_options(KilnMultiply PRIVATE -ffp-contract=off)

kiln_component(KilnInterpreter
  Accesses.cpp
  Comparisons.cpp
  Control.cpp
  Debugging.cpp
  Deviations.cpp
  Floats.cpp
  HostTensor.cpp
  Indexing.cpp
  Integers.cpp
  Lanes.cpp
  Machine.cpp
  NanTracer.cpp
  Numbers.cpp
  Recording.cpp
  Review.cpp
  Sampling.cpp
  Sums.cpp
  Views.cpp

  LINK
  KilnMultiply
  KilnSupport
  KilnTileDialect
  KilnTileTransforms
)
