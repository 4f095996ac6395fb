# Few passes meet the ops of views and of debugging, so each family has a header
# of its own. Their names, and no others, have a second dot.
kiln_dialect(Tile tile -op-exclude-regex=^tile[.].+[.])
kiln_tablegen(TileDebugOps.td TileDebugOps.h.inc -gen-op-decls)
kiln_tablegen(TileDebugOps.td TileDebugOps.cpp.inc -gen-op-defs)
kiln_tablegen(TileViewOps.td TileViewOps.h.inc -gen-op-decls)
kiln_tablegen(TileViewOps.td TileViewOps.cpp.inc -gen-op-defs)
kiln_tablegen(TileBase.td TileEnums.h.inc -gen-enum-decls)
kiln_tablegen(TileBase.td TileEnums.cpp.inc -gen-enum-defs)
kiln_tablegen(TileAccessInterface.td TileAccessInterface.h.inc -gen-op-interface-decls)
kiln_tablegen(TileAccessInterface.td TileAccessInterface.cpp.inc -gen-op-interface-defs)
