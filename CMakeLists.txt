cmake_minimum_required(VERSION 3.22)
project(pybpfprof VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

option(BUILD_TESTING "Build the unit tests and the test targets" ON)

include(cmake/dependencies.cmake)
include(cmake/module.cmake)

add_subdirectory(userspace)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
