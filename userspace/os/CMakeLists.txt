add_module(module::base absl::strings)
