add_module(module::base)
