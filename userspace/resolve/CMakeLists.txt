add_module(module::analysis module::events module::native module::os module::python)
