# Native code whose frames and symbols the tests know. Its flags are part of that truth, whatever the build type.
enable_language(ASM)
add_custom_target(native_targets)

function(add_native_target name sources)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMPILE;LINK")
  add_library(${name} MODULE ${sources})
  set_target_properties(${name} PROPERTIES PREFIX "" UNITY_BUILD OFF)
  target_compile_options(${name} PRIVATE -O2 -fomit-frame-pointer ${arg_COMPILE})
  target_link_options(${name} PRIVATE ${arg_LINK})
  add_dependencies(native_targets ${name})
endfunction()

add_native_target(symbols_gnu symbols.c LINK -Wl,--hash-style=gnu,--build-id=0x0123456789abcdef)
add_native_target(symbols_sysv symbols.c LINK -Wl,--hash-style=sysv,--build-id=0x0123456789abcdef)

set(unwound calls.c assembly.S)
add_native_target(calls_plain "${unwound}" COMPILE -g0 LINK -Wl,-z,lazy)
add_native_target(calls_dwarf "${unwound}" COMPILE -g LINK -Wl,--build-id)
add_native_target(calls_no_build_id "${unwound}" COMPILE -g LINK -Wl,--build-id=none)
add_native_target(calls_stripped "${unwound}" LINK -s)
add_native_target(calls_debug_frame "${unwound}" COMPILE -g -fno-asynchronous-unwind-tables -fno-unwind-tables)
add_native_target(calls_frame_pointers "${unwound}"
                  COMPILE -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer)
add_native_target(split_loop split_loop.c LINK -s)

foreach(test elf_test native_test)
  add_dependencies(${test} native_targets)
  target_compile_definitions(${test} PRIVATE NATIVE_TARGETS_DIR="${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
