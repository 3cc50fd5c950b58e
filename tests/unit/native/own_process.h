#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <sys/sysmacros.h>
#include <ucontext.h>

#include <fstream>
#include <string>
#include <vector>

#include "native/unwinder.h"

// The tests unwind their own process, as the BPF program would have captured it.
namespace pybpfprof {

inline std::vector<Mapping> own_mappings() {
  std::vector<Mapping> mappings;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping;
    char permissions[5];
    unsigned major, minor;
    int path_at = 0;
    sscanf(line.c_str(), "%lx-%lx %4s %lx %x:%x %lu %n", &mapping.start, &mapping.end, permissions,
           &mapping.file_offset, &major, &minor, &mapping.inode, &path_at);
    mapping.device = makedev(major, minor);
    mapping.path = line.substr(path_at);
    if (permissions[2] == 'x') mappings.push_back(mapping);
  }
  return mappings;
}

class OwnCode : public LoadedCode {
 public:
  OwnCode() : LoadedCode(getpid(), std::make_shared<Binaries>()) { refresh(); }

  void refresh() {
    for (const Mapping& mapping : own_mappings()) mappings_.add(mapping);
    follow(mappings_, getpid());
  }

 private:
  AddressSpace mappings_;
};

inline uint64_t own_stack_top() {
  pthread_attr_t attributes;
  void* bottom;
  size_t size;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uint64_t>(bottom) + size;
}

struct OwnStack {
  CapturedStack stack;
  std::vector<std::byte> bytes;
};

inline OwnStack last_capture;

__attribute__((noinline, no_sanitize("address"))) inline void capture() {
  ucontext_t context{};
  getcontext(&context);
  Registers& registers = last_capture.stack.registers = {};
#if defined(__x86_64__)
  const greg_t* saved = context.uc_mcontext.gregs;
  for (const auto& [number, index] : {std::pair{3, REG_RBX},
                                      {6, REG_RBP},
                                      {7, REG_RSP},
                                      {12, REG_R12},
                                      {13, REG_R13},
                                      {14, REG_R14},
                                      {15, REG_R15},
                                      {16, REG_RIP}}) {
    registers[number] = saved[index];
  }
#elif defined(__aarch64__)
  memcpy(registers.data(), context.uc_mcontext.regs, sizeof registers);
#endif
  const uint64_t bottom = registers[kStackPointer];
  last_capture.bytes.resize(own_stack_top() - bottom);
  std::byte* copy = last_capture.bytes.data();
  for (size_t i = 0; i < last_capture.bytes.size(); ++i) copy[i] = reinterpret_cast<const std::byte*>(bottom)[i];
  last_capture.stack = {registers, bottom, last_capture.bytes};
}

// One of the builds of tests/targets/native/calls.c.
class LoadedLibrary {
 public:
  using Chain = void (*)(void (*)());

  explicit LoadedLibrary(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_LAZY)) {}
  ~LoadedLibrary() { dlclose(handle_); }

  Chain operator[](const char* name) const { return reinterpret_cast<Chain>(dlsym(handle_, name)); }

  CapturedStack capture_under(const char* name) const {
    (*this)[name](capture);
    return last_capture.stack;
  }

 private:
  void* handle_;
};

}  // namespace pybpfprof
