# The runtime is compiled to bitcode for each host, which `kiln build` links into the
# host module. Flags meant for the compiler itself, such as sanitizers, stay out.
set(sources Call.c Choices.c DLPack.c Driver.c Entry.c Errors.c Forks.c Handles.c Images.c
    Launch.c LifeCycle.c Memory.c Overlap.c Partitions.c TensorMaps.c Tensors.c Tokens.c)

function(kiln_runtime_for host)
  set(objects KilnRuntime_${host})
  if(NOT host STREQUAL CMAKE_SYSTEM_PROCESSOR)
    find_path(KILN_LIBC_HEADERS_${host} pthread.h PATHS /usr/${host}-linux-gnu/include
              NO_DEFAULT_PATH DOC "Folder of glibc's headers for ${host}")
    if(NOT KILN_LIBC_HEADERS_${host})
      message(WARNING "Without KILN_LIBC_HEADERS_${host}, Kiln will refuse --host ${host}")
      file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${host}.bc "")
      return()
    endif()
  endif()

  add_library(${objects} OBJECT ${sources})
  target_include_directories(${objects} SYSTEM PRIVATE ${KILN_CUDA_INCLUDE_DIR})
  # Outlined atomics, Arm's default, would make a library need libgcc.
  target_compile_options(${objects} PRIVATE -emit-llvm -O2 -g0 -fno-sanitize=all
                         -fno-profile-instr-generate -fno-coverage-mapping -fno-lto
                         $<$<STREQUAL:${host},aarch64>:-mno-outline-atomics>)
  if(NOT host STREQUAL CMAKE_SYSTEM_PROCESSOR)
    target_compile_options(${objects} PRIVATE --target=${host}-linux-gnu -nostdlibinc
                           -idirafter ${KILN_LIBC_HEADERS_${host}})
    set_target_properties(${objects} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
  add_custom_command(
    OUTPUT ${host}.bc
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-link $<TARGET_OBJECTS:${objects}> -o ${host}.linked.bc
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/opt -O2 ${host}.linked.bc -o ${host}.bc
    DEPENDS ${objects} $<TARGET_OBJECTS:${objects}>
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

kiln_runtime_for(x86_64)
kiln_runtime_for(aarch64)

kiln_component(KilnRuntime PLAIN Embedded.cpp)
# ccache does not see what a file embeds.
set_target_properties(KilnRuntime PROPERTIES CXX_COMPILER_LAUNCHER "")
target_compile_options(KilnRuntime PRIVATE --embed-dir=${CMAKE_CURRENT_BINARY_DIR})
set_property(SOURCE Embedded.cpp PROPERTY OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/x86_64.bc
             ${CMAKE_CURRENT_BINARY_DIR}/aarch64.bc)
