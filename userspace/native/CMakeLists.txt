add_module(module::elf module::os PkgConfig::libdw PkgConfig::libelf PkgConfig::liblzma ZLIB::ZLIB
           absl::node_hash_map absl::flat_hash_set absl::strings ${LIBIBERTY})
