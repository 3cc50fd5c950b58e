# Compiles and links the programs, and embeds the object in a skeleton header.
find_program(BPF_CLANG NAMES clang-16 clang-17 clang-18 clang-19 clang-20 clang-21 clang)
# Ubuntu's /usr/sbin/bpftool only looks for the running kernel's own; any version will do here.
file(GLOB kernel_tools /usr/lib/linux-tools/*)
find_program(BPFTOOL bpftool HINTS ${kernel_tools} PATHS /usr/sbin)
if(NOT BPF_CLANG OR NOT BPFTOOL)
  message(FATAL_ERROR "The BPF programs need clang 16 or later and bpftool. tools/install-packages installs them.")
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(architecture arm64)
else()
  set(architecture x86)
endif()
list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE system_includes)
list(TRANSFORM libbpf_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE libbpf_includes)

file(GLOB sources CONFIGURE_DEPENDS *.bpf.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${BPF_CLANG} --target=bpf -mcpu=v3 -std=gnu17 -O2 -g -Wall -Werror -D__TARGET_ARCH_${architecture}
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= -I${PROJECT_SOURCE_DIR} ${libbpf_includes} ${system_includes}
            -MD -MF ${name}.d -c ${source} -o ${name}.o
    DEPENDS ${source}
    DEPFILE ${name}.d)
  list(APPEND objects ${name}.o)
endforeach()

add_custom_command(
  OUTPUT programs.skel.h
  COMMAND ${BPFTOOL} gen object programs.o ${objects}
  COMMAND ${BPFTOOL} gen skeleton programs.o name programs > programs.skel.h
  DEPENDS ${objects})
add_custom_target(bpf_skeleton DEPENDS programs.skel.h)

add_library(bpf_programs INTERFACE)
target_include_directories(bpf_programs SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(bpf_programs bpf_skeleton)
