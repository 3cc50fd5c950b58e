add_module(module::formats module::os absl::strings PkgConfig::libevent PkgConfig::openssl)
target_compile_definitions(push_module PRIVATE PYBPFPROF_VERSION="${PROJECT_VERSION}")
