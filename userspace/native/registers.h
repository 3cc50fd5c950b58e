#pragma once

#include <array>
#include <cstdint>

namespace pybpfprof {

// Registers go by their DWARF numbers, and the program counter comes last. bpf/arch.h fills them in this order.
#if defined(__x86_64__)
constexpr uint32_t kFramePointer = 6;
constexpr uint32_t kStackPointer = 7;
constexpr uint32_t kProgramCounter = 16;
constexpr uint32_t kReturnAddress = kProgramCounter;
constexpr uint64_t kCodeAddressMask = ~uint64_t{0};
#elif defined(__aarch64__)
constexpr uint32_t kFramePointer = 29;
constexpr uint32_t kReturnAddress = 30;
constexpr uint32_t kStackPointer = 31;
constexpr uint32_t kProgramCounter = 32;
constexpr uint64_t kCodeAddressMask = (uint64_t{1} << 48) - 1;  // Pointer authentication signs the bits above.
#endif

constexpr uint32_t kRegisterCount = kProgramCounter + 1;
using Registers = std::array<uint64_t, kRegisterCount>;

}  // namespace pybpfprof
