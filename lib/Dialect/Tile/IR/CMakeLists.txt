kiln_component(KilnTileDialect
  AccessOps.cpp ControlOps.cpp DebugOps.cpp Element.cpp Entries.cpp FusedBlocks.cpp IndexOps.cpp
  OpenSizes.cpp TileDialect.cpp ValueOps.cpp Views.cpp)
