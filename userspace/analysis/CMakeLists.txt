add_module(module::profile Boost::headers)
