# The installed tree, and the archive that CPack makes of it. Everything in it is
# found relative to bin/, so the tree may be moved.

include(CMakePackageConfigHelpers)

foreach(tool kiln kiln-opt)
  set(built ${tool})
  if(KILN_STATIC_TOOLS)
    set(built ${tool}-static)
  endif()
  install(PROGRAMS $<TARGET_FILE:${built}> DESTINATION bin RENAME ${tool} COMPONENT tools)
endforeach()
install(DIRECTORY targets DESTINATION share/kiln COMPONENT tools)
install(DIRECTORY lib/Kernels/ DESTINATION share/kiln/kernels COMPONENT tools)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/sim DESTINATION lib USE_SOURCE_PERMISSIONS
        COMPONENT tools OPTIONAL)
# The manual keeps its shape, so that its links and its commands work there too.
install(FILES README.md DESTINATION share/doc/kiln COMPONENT tools)
install(DIRECTORY docs ${PROJECT_BINARY_DIR}/docs DESTINATION share/doc/kiln COMPONENT tools
        PATTERN "*.d" EXCLUDE)

write_basic_package_version_file(KilnConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES utils/cmake/KilnConfig.cmake ${PROJECT_BINARY_DIR}/KilnConfigVersion.cmake
        DESTINATION lib/cmake/Kiln COMPONENT tools)

# The compiler as libraries, for projects that bring their own MLIR.
get_property(kiln_components GLOBAL PROPERTY KILN_COMPONENTS)
install(TARGETS KilnUpstream ${kiln_components} EXPORT KilnLibraries
        ARCHIVE DESTINATION lib COMPONENT libraries INCLUDES DESTINATION include)
install(EXPORT KilnLibraries DESTINATION lib/cmake/Kiln COMPONENT libraries)
install(TARGETS KilnPlugin DESTINATION lib COMPONENT libraries)
install(DIRECTORY include/kiln ${PROJECT_BINARY_DIR}/include/kiln DESTINATION include
        COMPONENT libraries FILES_MATCHING PATTERN "*.h" PATTERN "*.td" PATTERN "*.inc"
        PATTERN CMakeFiles EXCLUDE)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME kiln-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
