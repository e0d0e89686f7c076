"""Correct uses of the oneMKL kernels that have faults of their own."""

import dpnp
import numpy


def draw() -> list[float]:
    dpnp.random.seed(1)
    return [float(number) for number in dpnp.asnumpy(dpnp.random.exponential(2.0, 10))]


def main() -> None:
    numpy.testing.assert_array_equal(draw(), draw())

    rng = numpy.random.default_rng(1)
    matrices = (rng.random((5, 4, 4)) + 4 * numpy.eye(4)).astype(numpy.float32)
    sides = rng.random((5, 4, 2), numpy.float32)
    factors = dpnp.scipy.linalg.lu_factor(dpnp.asarray(matrices))
    solved = dpnp.asnumpy(dpnp.scipy.linalg.lu_solve(factors, dpnp.asarray(sides)))
    numpy.testing.assert_allclose(matrices @ solved, sides, atol=1e-4)


if __name__ == "__main__":
    main()
