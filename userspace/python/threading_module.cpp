#include "python/threading_module.h"

namespace pybpfprof {

constexpr size_t kLongestThreadName = 256;
constexpr size_t kMostActiveThreads = 65536;

absl::flat_hash_map<uint64_t, Address> active_threads(const ObjectReader& objects, Address threading) {
  absl::flat_hash_map<uint64_t, Address> threads;
  for (const auto& [key, thread] : objects.dict_items(objects.attribute(threading, "_active"), kMostActiveThreads)) {
    const auto ident = objects.integer(key);
    if (ident && ident->magnitude) threads.emplace(static_cast<uint64_t>(*ident->magnitude), thread);
  }
  return threads;
}

std::optional<std::string> thread_name(const ObjectReader& objects, Address thread) {
  // The OS's name says more than the "Dummy-1" of a thread that `threading` did not start.
  if (objects.type_of(thread).name == "_DummyThread") return std::nullopt;
  const bool is_python2 = objects.layout().version.major == 2;
  return objects.text(objects.attribute(thread, is_python2 ? "_Thread__name" : "_name"), kLongestThreadName);
}

}  // namespace pybpfprof
