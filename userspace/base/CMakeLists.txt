add_module(${fmt_library} absl::flat_hash_map absl::flat_hash_set Threads::Threads)
