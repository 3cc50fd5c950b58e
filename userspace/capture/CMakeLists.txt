add_module(module::events module::os PkgConfig::libbpf bpf_programs)
