add_module(module::analysis module::os ZLIB::ZLIB)
