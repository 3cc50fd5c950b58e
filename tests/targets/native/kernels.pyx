# cython: language_level=3


cdef class Series:
    cpdef double total(self, long count):
        return harmonic(count)


cdef extern from *:
    """
    static volatile double harmonic_sink;
    """
    double harmonic_sink


cdef double harmonic(long count) noexcept:
    global harmonic_sink
    cdef long i
    for i in range(1, count):
        harmonic_sink += 1.0 / i
    return harmonic_sink


def apply_each(function, items):
    for item in items:
        function(item)
