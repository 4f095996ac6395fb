# The stand-in driver, build/lib/sim/libcuda.so.1.

add_library(KilnSimulator SHARED
  Driver/Allocations.cpp
  Driver/CallLog.cpp
  Driver/Calls.cpp
  Driver/Captures.cpp
  Driver/Contexts.cpp
  Driver/Control.cpp
  Driver/Copies.cpp
  Driver/Devices.cpp
  Driver/Driver.cpp
  Driver/Errors.cpp
  Driver/Graphs.cpp
  Driver/Image.cpp
  Driver/Launches.cpp
  Driver/Modules.cpp
  Driver/Occupancy.cpp
  Driver/Partitions.cpp
  Driver/Queues.cpp
  Driver/Settings.cpp
  Driver/Streams.cpp
  Driver/TensorMaps.cpp
  Driver/Versions.cpp
  Instructions/AsyncCopy.cpp
  Instructions/Barrier.cpp
  Instructions/Bits.cpp
  Instructions/BulkCopy.cpp
  Instructions/Compare.cpp
  Instructions/Convert.cpp
  Instructions/Fence.cpp
  Instructions/Float.cpp
  Instructions/Fragments.cpp
  Instructions/InstructionDescriptor.cpp
  Instructions/Instructions.cpp
  Instructions/Integer.cpp
  Instructions/LoadStore.cpp
  Instructions/Matrix.cpp
  Instructions/Mbarrier.cpp
  Instructions/Move.cpp
  Instructions/Reduction.cpp
  Instructions/SharedMatrix.cpp
  Instructions/SystemCalls.cpp
  Instructions/Tcgen05.cpp
  Instructions/Tcgen05Allocation.cpp
  Instructions/Tcgen05Moves.cpp
  Instructions/Tcgen05Product.cpp
  Instructions/WarpProduct.cpp
  Instructions/WarpWide.cpp
  Instructions/Warpgroup.cpp
  Machine/AccessHistory.cpp
  Machine/Barriers.cpp
  Machine/Block.cpp
  Machine/Chain.cpp
  Machine/Clock.cpp
  Machine/Cluster.cpp
  Machine/CopyQueue.cpp
  Machine/Fences.cpp
  Machine/Flags.cpp
  Machine/GlobalHistory.cpp
  Machine/Grid.cpp
  Machine/LaneClocks.cpp
  Machine/Memory.cpp
  Machine/PendingProducts.cpp
  Machine/RaceReport.cpp
  Machine/TensorHistory.cpp
  Machine/TensorMap.cpp
  Machine/TensorMemory.cpp
  Machine/TensorOrder.cpp
  Machine/Warp.cpp
  Machine/WarpMemory.cpp
  Ptx/Kernel.cpp
  Ptx/KernelBuilder.cpp
  Ptx/Lexer.cpp
  Ptx/Module.cpp
  Ptx/SpecialRegisters.cpp
  Ptx/Statement.cpp
  Ptx/Symbols.cpp
  Ptx/Types.cpp
)
set_target_properties(KilnSimulator PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sim
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/Exports.map)
target_include_directories(KilnSimulator PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(KilnSimulator SYSTEM PRIVATE ${KILN_CUDA_INCLUDE_DIR})
# A fused multiply-add on the host would change a kernel's roundings.
target_compile_options(KilnSimulator PRIVATE -O2 -ffp-contract=off -fno-semantic-interposition)

# The archive, so that a wheel needs only the system's libraries.
find_library(KILN_ZSTD_ARCHIVE libzstd.a REQUIRED)
target_link_libraries(KilnSimulator PRIVATE KilnTarget ${KILN_ZSTD_ARCHIVE})
# Like the real driver, it stays loaded: contexts outlive a client's dlclose.
target_link_options(KilnSimulator PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/Exports.map LINKER:-z,nodelete
  LINKER:-Bsymbolic)
