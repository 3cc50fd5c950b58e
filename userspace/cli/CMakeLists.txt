add_module(module::formats module::push module::recorder module::tui CLI11::CLI11)
target_compile_definitions(cli_module PRIVATE PYBPFPROF_VERSION="${PROJECT_VERSION}")

add_executable(pybpfprof main.cpp)
target_link_libraries(pybpfprof PRIVATE module::cli)
set_target_properties(pybpfprof PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(PYBPFPROF_STATIC)
  link_statically(pybpfprof)
endif()
