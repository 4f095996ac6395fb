find_package(nlohmann_json 3.11 REQUIRED)
find_path(KILN_TOML_INCLUDE_DIR toml++/toml.h REQUIRED)

kiln_component(KilnTarget PLAIN
  Capability.cpp
  Catalog.cpp
  Costs.cpp
  Document.cpp
  Host.cpp
  Instructions.cpp
  Json.cpp
  Names.cpp
  Occupancy.cpp
  Probe.cpp
  ReadDocument.cpp
  Schema.cpp
  Selection.cpp
  Toml.cpp
  WriteDocument.cpp
  LINK KilnDriver KilnSupport
)
# toml++ is compiled in, so that the simulator needs no library of its own.
target_include_directories(KilnTarget SYSTEM PRIVATE ${KILN_TOML_INCLUDE_DIR} ${KILN_CUDA_INCLUDE_DIR})
target_link_libraries(KilnTarget PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
