add_module(module::analysis module::events module::os module::python)
