kiln_component(KilnPackage Assemble.cpp BackEnd.cpp Depfile.cpp Divisions.cpp
  InvariantOperands.cpp NarrowIndices.cpp Rematerialize.cpp RoleRegisters.cpp Spills.cpp
  FileDirectives.cpp Files.cpp Header.cpp HostObject.cpp Image.cpp Library.cpp Manifest.cpp
  Ptx.cpp PythonBindings.cpp RustBindings.cpp SharedLibrary.cpp SourceNames.cpp Spelling.cpp
  Tools.cpp
  LINK KilnPipelines KilnRuntime KilnSupport)
set_property(SOURCE Tools.cpp PROPERTY COMPILE_DEFINITIONS
             KILN_C_COMPILER="${CMAKE_C_COMPILER}" KILN_CUDA_BIN_DIR="${KILN_CUDA_BIN_DIR}"
             KILN_LIBDEVICE="${KILN_LIBDEVICE}")
