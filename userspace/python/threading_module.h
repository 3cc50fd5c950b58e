#pragma once

#include "python/object_reader.h"

namespace pybpfprof {

// The Thread objects of the module `threading`, by their ident, which is their PyThreadState's thread_id.
absl::flat_hash_map<uint64_t, Address> active_threads(const ObjectReader& objects, Address threading);

std::optional<std::string> thread_name(const ObjectReader& objects, Address thread);

}  // namespace pybpfprof
