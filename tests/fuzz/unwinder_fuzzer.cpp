// The input is a thread's registers and stack over this process's own code. It is also read as an unwind rule, as a
// function's prologue and as a symbol.

#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "native/machine_code.h"
#include "native/symbol_names.h"
#include "tests/unit/native/own_process.h"

using namespace pybpfprof;

namespace {

constexpr uint64_t kStackAddress = 0x7000'0000;

class Bytes : public MemoryReader {
 public:
  explicit Bytes(std::string bytes) : bytes_(std::move(bytes)) {}

  bool read(uint64_t address, void* destination, size_t size) const override {
    if (address > bytes_.size() || size > bytes_.size() - address) return false;
    bytes_.copy(static_cast<char*>(destination), size, address);
    return true;
  }

 private:
  std::string bytes_;
};

// Random words are almost never addresses, so most are made into some.
uint64_t consume_word(FuzzedDataProvider& input) {
  static const std::vector<Mapping> mappings = own_mappings();
  const auto kind = input.ConsumeIntegral<uint8_t>();
  if (kind % 4 == 0) return input.ConsumeIntegral<uint64_t>();
  if (kind % 4 == 1) return kStackAddress + input.ConsumeIntegral<uint8_t>() * 8;
  const Mapping& mapping = mappings[kind / 4 % mappings.size()];
  return input.ConsumeIntegralInRange(mapping.start, mapping.end - 1);
}

std::vector<DwarfOperation> consume_expression(FuzzedDataProvider& input) {
  std::vector<DwarfOperation> operations(input.ConsumeIntegralInRange(0, 20));
  for (auto& operation : operations) {
    operation = {input.ConsumeIntegral<uint8_t>(), input.ConsumeIntegral<uint8_t>(), consume_word(input)};
  }
  return operations;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static OwnCode code;
  FuzzedDataProvider input(data, size);

  CapturedStack stack{.address = kStackAddress, .reached_limit = input.ConsumeBool()};
  for (uint64_t& value : stack.registers) value = consume_word(input);
  std::vector<uint64_t> words(input.ConsumeIntegral<uint8_t>());
  for (uint64_t& word : words) word = consume_word(input);
  stack.bytes = std::as_bytes(std::span(words));
  std::vector<NativeFrame> frames;
  unwind(stack, code, frames);
  if (frames.empty() || frames.size() > kMostNativeFrames) abort();

  const UnwindRule rule{.cfa_register = input.ConsumeIntegral<uint8_t>(),
                        .cfa_expression = consume_expression(input),
                        .computed = {{input.ConsumeIntegral<uint8_t>(), consume_expression(input)}},
                        .return_register = input.ConsumeIntegral<uint8_t>()};
  Registers registers = stack.registers;
  rule.apply(registers, stack);

  const std::string rest = input.ConsumeRemainingBytesAsString();
  rules_from_prologue(Bytes(rest), 0, rest.size());
  follows_call(Bytes(rest), rest.size());
  far_jump_targets(Bytes(rest), 0, rest.size());
  readable_name("__pyx_pf_" + std::string(function_of_symbol(rest)));
  return 0;
}
