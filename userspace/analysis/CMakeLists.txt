add_module(module::profile Boost::headers PkgConfig::re2)
