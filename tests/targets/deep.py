"""Burns CPU at the given depth of Python frames: by plain calls, or by calls through C as in PyTorch's modules."""

import sys
import threading

from burn import burn


def plain(levels):
    return plain(levels - 1) if levels > 1 else burn(0.15)


class Layer(object):
    def __call__(self, levels):
        return self(levels - 1) if levels > 1 else burn(0.15)


sys.setrecursionlimit(100000)
threading.stack_size(256 << 20)
thread = threading.Thread(target=plain if sys.argv[1] == "plain" else Layer(), args=(int(sys.argv[2]),))
thread.start()
thread.join()
