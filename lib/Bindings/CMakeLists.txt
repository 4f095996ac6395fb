# The Python package. Its native part uses TVM-FFI's C ABI and not Python's, so one
# build serves every Python 3.

# scikit-build-core names the Python of its build environment.
if(Python_EXECUTABLE AND NOT KILN_PYTHON)
  set(KILN_PYTHON ${Python_EXECUTABLE})
endif()
find_program(KILN_PYTHON python3 DOC "A Python with the packages in utils/requirements.txt")
execute_process(
  COMMAND ${KILN_PYTHON} -c
          "import importlib.util as u; print(u.find_spec('tvm_ffi').submodule_search_locations[0])"
  OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT tvm_ffi)
  message(WARNING "${KILN_PYTHON} lacks apache-tvm-ffi, so Python will not be able to call a GPU")
else()
  add_library(KilnFfi MODULE Devices.cpp Ffi.cpp Xla.cpp)
  target_compile_options(KilnFfi PRIVATE -O2 -fvisibility=hidden)
  target_include_directories(KilnFfi SYSTEM PRIVATE ${tvm_ffi}/include)
  target_link_libraries(KilnFfi PRIVATE KilnDriver)
  # Importing tvm_ffi has made its library's symbols global by the time this one is opened.
  # Naming that library here would fail the wheel's audit.
  set_target_properties(KilnFfi PROPERTIES SKIP_BUILD_RPATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  install(TARGETS KilnFfi DESTINATION lib COMPONENT tools)
endif()

# For kiln.__version__.
file(WRITE ${PROJECT_BINARY_DIR}/share/kiln/version "${PROJECT_VERSION}\n")
install(FILES ${PROJECT_BINARY_DIR}/share/kiln/version DESTINATION share/kiln COMPONENT tools)

# With build/python on PYTHONPATH, the package has the shape that the wheel gives it.
set(package ${PROJECT_BINARY_DIR}/python/kiln)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS Python/kiln/*)
list(FILTER modules EXCLUDE REGEX __pycache__)
foreach(part ${modules} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib
             ${PROJECT_BINARY_DIR}/share)
  cmake_path(GET part FILENAME name)
  file(RELATIVE_PATH target ${package} ${part})
  file(CREATE_LINK ${target} ${package}/${name} SYMBOLIC)
endforeach()

# The archive has the same folder, through which `kiln` reads .py files. A wheel is that
# folder itself, and leaves this component out.
install(DIRECTORY Python/kiln DESTINATION python COMPONENT python PATTERN __pycache__ EXCLUDE)
install(FILES ${package}/bin ${package}/lib ${package}/share DESTINATION python/kiln
        COMPONENT python)
