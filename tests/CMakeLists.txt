find_package(GTest REQUIRED)

add_custom_target(unit_tests)

# Each folder of unit/ tests the module of its name.
file(GLOB folders CONFIGURE_DEPENDS unit/*)
foreach(folder ${folders})
  get_filename_component(name ${folder} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.c)
  add_executable(${name}_test ${sources})
  target_compile_options(${name}_test PRIVATE -O0)  # Builds three times as fast; the modules stay optimised.
  target_compile_definitions(${name}_test PRIVATE TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name}_test PRIVATE module::${name} GTest::gmock_main)
  add_dependencies(unit_tests ${name}_test)
  add_test(NAME ${name} COMMAND ${name}_test)
endforeach()

# Under ASan: these tests exhaust the sandbox's memory, and look for locals on the real stack.
set_tests_properties(native PROPERTIES ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1:detect_stack_use_after_return=0)

add_subdirectory(targets/native)
add_subdirectory(fuzz)
