add_module(module::elf)

# Lists the files of offsets/, so that adding one is all that it takes.
file(GLOB tables CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/offsets/*.inc)
list(SORT tables COMPARE NATURAL)
foreach(table ${tables})
  get_filename_component(release ${table} NAME_WLE)
  string(REGEX REPLACE "^([0-9]+)\\.([0-9]+)\\.([0-9]+)" "\\1, \\2, \\3, " version ${release})
  string(REPLACE "t" "true" version "${version}")
  string(APPEND listing "{{${version}}, {\n#include \"offsets/${release}.inc\"\n}},\n")
endforeach()
file(CONFIGURE OUTPUT offset_tables.inc CONTENT "${listing}")
target_include_directories(python_module PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
