add_module(module::formats PkgConfig::ncursesw)
