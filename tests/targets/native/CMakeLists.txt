# Native code whose frames and symbols the tests know. Its flags are part of that truth, whatever the build type.
add_custom_target(native_targets)

function(add_native_target name source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMPILE;LINK")
  add_library(${name} MODULE ${source})
  set_target_properties(${name} PROPERTIES PREFIX "" UNITY_BUILD OFF)
  target_compile_options(${name} PRIVATE -O2 -fomit-frame-pointer ${arg_COMPILE})
  target_link_options(${name} PRIVATE ${arg_LINK})
  add_dependencies(native_targets ${name})
endfunction()

add_native_target(symbols_gnu symbols.c LINK -Wl,--hash-style=gnu,--build-id=0x0123456789abcdef)
add_native_target(symbols_sysv symbols.c LINK -Wl,--hash-style=sysv,--build-id=0x0123456789abcdef)

foreach(test elf_test)
  add_dependencies(${test} native_targets)
  target_compile_definitions(${test} PRIVATE NATIVE_TARGETS_DIR="${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
