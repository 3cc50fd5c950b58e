# A static program runs on any distribution, and starts without the work of a dynamic loader.

# Debug builds link faster this way, and sanitizers need the loader.
if(CMAKE_BUILD_TYPE MATCHES "Rel" AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(static_by_default ON)
endif()
option(PYBPFPROF_STATIC "Link the program statically" ${static_by_default})

if(PYBPFPROF_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  set(PKG_CONFIG_ARGN --static)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  add_compile_options(-ffunction-sections -fdata-sections)
endif()

# Abseil's CMake package knows only the shared libraries, although Debian has the archives beside them.
function(use_abseil_archives)
  get_directory_property(targets IMPORTED_TARGETS)
  list(FILTER targets INCLUDE REGEX "^absl::")
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "SHARED_LIBRARY")
      get_target_property(configuration ${target} IMPORTED_CONFIGURATIONS)
      get_target_property(location ${target} IMPORTED_LOCATION_${configuration})
      string(REGEX REPLACE "\\.so[.0-9]*$" ".a" location ${location})
      set_target_properties(${target} PROPERTIES IMPORTED_LOCATION_${configuration} ${location})
    endif()
  endforeach()
endfunction()

function(link_statically target)
  # Position independent, so that a program that runs as root keeps its random addresses.
  target_link_options(${target} PRIVATE -static-pie LINKER:--gc-sections LINKER:-z,relro,-z,now)
  target_compile_definitions(${target} PRIVATE PYBPFPROF_STATIC)
endfunction()
