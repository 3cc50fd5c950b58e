add_module(module::capture module::resolve)
