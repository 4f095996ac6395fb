kiln_component(KilnTileTransforms
  Accumulation.cpp
  Addressing.cpp FoldMasks.cpp HoistInvariants.cpp Overlap.cpp Pipeline.cpp Queries.cpp
  RadixSelect.cpp Recompute.cpp ScalarBuilder.cpp SimplifyValues.cpp SinkOperands.cpp
  SlicePatterns.cpp Sums.cpp Unwritten.cpp
  LINK KilnTileDialect)
