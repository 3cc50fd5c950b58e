#pragma once

#include "python/object_reader.h"

namespace pybpfprof {

// The PyInterpreterStates of a runtime, the main one first.
std::vector<Address> interpreters_of(const ObjectReader& objects, const interpreter& runtime);

std::vector<Address> thread_states_of(const ObjectReader& objects, Address interpreter_state);

// 0 unless it is in the interpreter's sys.modules.
Address module_named(const ObjectReader& objects, Address interpreter_state, std::string_view name);

// Finds one module in each interpreter, again and again, without a search of sys.modules each time.
class ModuleFinder {
 public:
  explicit ModuleFinder(std::string_view name) : name_(name) {}

  Address find(const ObjectReader& objects, Address interpreter_state);

 private:
  struct Known {
    Address modules = 0;
    uint64_t module_count = 0;
    Address module = 0;
  };

  std::string_view name_;
  absl::flat_hash_map<Address, Known> by_interpreter_;
};

}  // namespace pybpfprof
