"""Times `x * x + x` in dpnp, and its plain loops from the library that the argument names.

Prints `dpnp-polynomial PLAIN_SECONDS KERNEL_SECONDS`.
"""

import ctypes
import sys
import timeit

import dpnp
import numpy

FLOATS = 1 << 22
ROUNDS = 5


def main() -> None:
    library = ctypes.CDLL(sys.argv[1])
    host = (numpy.arange(FLOATS) % 13).astype(numpy.float32)
    expected = numpy.empty_like(host)
    x = dpnp.asarray(host)
    out = dpnp.empty_like(x)

    def plain() -> None:
        library.polynomial(host.ctypes, expected.ctypes, FLOATS)

    def kernels() -> None:
        dpnp.multiply(x, x, out=out)
        dpnp.add(out, x, out=out)
        out.sycl_queue.wait()

    times = [
        min(timeit.repeat(run, number=1, repeat=ROUNDS)) for run in (plain, kernels)
    ]
    numpy.testing.assert_array_equal(dpnp.asnumpy(out), expected)
    print("dpnp-polynomial", *times)


main()
