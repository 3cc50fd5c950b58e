#include "python/interpreters.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace pybpfprof {
namespace {

constexpr size_t kMostInterpreters = 256;
constexpr size_t kMostThreadStates = 65536;

std::vector<Address> follow_links(const ObjectReader& objects, Address first, uint32_t next_offset, size_t limit) {
  std::vector<Address> nodes;
  absl::flat_hash_set<Address> seen;
  for (Address node = first; node && nodes.size() < limit && seen.insert(node).second;
       node = objects.at(node + next_offset)) {
    nodes.push_back(node);
  }
  return nodes;
}

Address modules_of(const ObjectReader& objects, Address interpreter_state) {
  return objects.at(interpreter_state +
                    objects.offsets().first_of({"PyInterpreterState.imports.modules", "PyInterpreterState.modules"}));
}

}  // namespace

std::vector<Address> interpreters_of(const ObjectReader& objects, const interpreter& runtime) {
  auto all = follow_links(objects, objects.at(runtime.interpreter_list), objects.layout().walker.interpreter_next,
                          kMostInterpreters);
  std::ranges::reverse(all);
  return all;
}

std::vector<Address> thread_states_of(const ObjectReader& objects, Address interpreter_state) {
  const python_layout& offsets = objects.layout().walker;
  return follow_links(objects, objects.at(interpreter_state + offsets.interpreter_threads), offsets.thread_next,
                      kMostThreadStates);
}

Address module_named(const ObjectReader& objects, Address interpreter_state, std::string_view name) {
  return objects.lookup(modules_of(objects, interpreter_state), name);
}

// While sys.modules keeps its size, it very likely keeps its contents.
Address ModuleFinder::find(const ObjectReader& objects, Address interpreter_state) {
  if (by_interpreter_.size() > kMostInterpreters) by_interpreter_.clear();
  Known& known = by_interpreter_[interpreter_state];
  const Address modules = modules_of(objects, interpreter_state);
  const uint64_t module_count = objects.member(modules, "PyDictObject.ma_used");
  if (known.modules != modules || known.module_count != module_count) {
    known = {modules, module_count, objects.lookup(modules, name_)};
  }
  return known.module;
}

}  // namespace pybpfprof
