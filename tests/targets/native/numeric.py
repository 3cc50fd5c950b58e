"""Real libraries at work, for a third of a second each. Usage: numeric.py FOLDER_OF_KERNELS"""

import sys
import time
import zlib

import numpy as np
import pandas as pd

sys.path.insert(0, sys.argv[1])
import kernels

random = np.random.default_rng(1)
matrix = random.random((500, 500))
table = pd.DataFrame({"key": random.integers(0, 1000, 200_000), "value": random.random(200_000)})
text = table.head(10_000).to_csv().encode()


def product():
    return matrix @ matrix


def group():
    return table.groupby("key")["value"].median()


def compress():
    return zlib.compress(text)


def sum_series(count):
    return kernels.Series().total(count)


def cython():
    kernels.apply_each(sum_series, [100_000] * 10)


for work in (product, group, compress, cython):
    end = time.thread_time() + 0.3
    while time.thread_time() < end:
        work()
