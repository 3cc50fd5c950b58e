add_module(module::profile)
