"""Damages its own interpreter, 3.8 or 3.13, and spins. The arguments are a function's name and the offsets."""

import ctypes
import json
import mmap
import os
import sys

from burn import say

OFFSETS = json.loads(sys.argv[2])


def word(address):
    return ctypes.c_uint64.from_address(address)


def link_to_caller(frame):
    """The frame's address, and the word in it that leads to its caller."""
    if "_PyInterpreterFrame.previous" not in OFFSETS:
        return id(frame), word(id(frame) + OFFSETS["PyFrameObject.f_back"])
    address = word(id(frame) + OFFSETS["PyFrameObject.f_back"] + 8).value  # f_frame
    return address, word(address + OFFSETS["_PyInterpreterFrame.previous"])


def spin_after(damage):
    say("ready")
    damage(sys._getframe())
    while True:
        pass


def cycle(frame):
    address, link = link_to_caller(frame)
    link.value = address


def unmapped_caller(frame):
    link_to_caller(frame)[1].value = 0xDEAD0000


def garbage_caller(frame):
    global garbage
    garbage = ctypes.create_string_buffer(4096)
    (ctypes.c_uint64 * 512).from_buffer(garbage)[:] = [ctypes.addressof(garbage)] * 512
    link_to_caller(frame)[1].value = ctypes.addressof(garbage)


def absurd_lengths(frame):
    code = frame.f_code
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    word(id(table) + OFFSETS["PyVarObject.ob_size"]).value = 1 << 62
    word(id(getattr(code, "co_qualname", code.co_name)) + OFFSETS["PyASCIIObject.length"]).value = (1 << 64) - 1


def vanishing_libraries(_):
    """Maps files that look like libraries, and truncates them or puts a pipe or a link in their place."""
    with open(sys.executable, "rb") as file:
        contents = file.read(1 << 16)
    for number in range(10**9):
        with open("library.so", "w+b", buffering=0) as file:
            file.write(contents)
            with mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC):
                file.truncate(number % 4096)
                os.unlink("library.so")
                os.mkfifo("library.so") if number % 2 else os.symlink("/dev/zero", "library.so")
        os.unlink("library.so")


spin_after(globals()[sys.argv[1]])
