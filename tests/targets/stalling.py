"""Has a page or a library that never arrives, and leads the profiler to it. For 3.11, in a mount namespace of its own.

The argument is a function's name. The current folder becomes a FUSE mount.
"""

import ctypes
import fcntl
import mmap
import os
import struct
import sys
import threading
import time

from burn import say

PAGE = mmap.PAGESIZE
MAP_FIXED = 0x10
USERFAULTFD, ENDLESS_LOOP = {"x86_64": (323, b"\xeb\xfe"), "aarch64": (282, b"\0\0\0\x14")}[os.uname().machine]
UFFDIO_API, UFFDIO_REGISTER = 0xC018AA3F, 0xC020AA00
LOOKUP, GETATTR, OPEN, READ, INIT = 1, 3, 14, 15, 26

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p


def serve(device):
    """Every name is a file of two pages. A read of the first gets no answer."""
    attributes = struct.pack("<6Q10I", 2, 2 * PAGE, *[0] * 7, 0o100755, 1, *[0] * 5)
    answers = {
        INIT: struct.pack("<4I2HI", 7, 22, PAGE, 1, 64, 64, PAGE),  # FUSE_ASYNC_READ, as libfuse has it.
        LOOKUP: struct.pack("<4Q2I", 2, 0, 600, 600, 0, 0) + attributes,
        GETATTR: struct.pack("<Q2I", 600, 0, 0) + attributes,
        OPEN: struct.pack("<Q2I", 0, 2, 0),  # FOPEN_KEEP_CACHE
        READ: ENDLESS_LOOP.ljust(PAGE, b"\0"),
    }
    while True:
        request = os.read(device, 1 << 17)
        _, operation, number = struct.unpack_from("<2IQ", request)
        if operation != READ or struct.unpack_from("<Q", request, 48)[0] > 0:
            body = answers.get(operation, b"")
            os.write(device, struct.pack("<IiQ", 16 + len(body), 0 if body else -38, number) + body)


def map_silent_file(address, pages, access=mmap.PROT_READ | mmap.PROT_EXEC):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0".encode()
    assert libc.mount(b"silent", os.getcwdb(), b"fuse", 0, options) == 0
    threading.Thread(target=serve, args=[device], daemon=True).start()
    file = os.open(f"{os.getcwd()}/silent.so", os.O_RDONLY)
    flags = mmap.MAP_PRIVATE | (MAP_FIXED if address else 0)
    address = libc.mmap(ctypes.c_void_p(address), pages * PAGE, access, flags, file, 0)
    os.close(file)
    return address


def wait(started):
    started.set()
    time.sleep(600)


def lead_to_page(take_away):
    """Gives a sleeping thread, and the file of its function, a name whose page is then taken away."""
    global name
    name = "x" * (1 << 20)
    wait.__code__ = wait.__code__.replace(co_filename=name)
    started = threading.Event()
    threading.Thread(target=wait, args=[started], name=name).start()
    started.wait()
    threading.current_thread().name = name
    take_away(id(name) - id(name) % PAGE)
    say("ready")
    while True:
        pass


def userfaultfd_page():
    def take_away(page):
        faults = libc.syscall(USERFAULTFD, 0)
        fcntl.ioctl(faults, UFFDIO_API, struct.pack("<3Q", 0xAA, 0, 0))
        fcntl.ioctl(faults, UFFDIO_REGISTER, struct.pack("<4Q", page, PAGE, 1, 0))
        assert libc.madvise(ctypes.c_void_p(page), PAGE, mmap.MADV_DONTNEED) == 0

    lead_to_page(take_away)


def fuse_page():
    lead_to_page(lambda page: map_silent_file(page, 1, mmap.PROT_READ))


def library_before_python():
    map_silent_file(1 << 20, 2)
    say("ready")
    while True:
        pass


def running_library():
    say("ready")
    input()
    ctypes.CFUNCTYPE(None)(map_silent_file(0, 2) + PAGE)()


globals()[sys.argv[1]]()
