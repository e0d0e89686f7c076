"""Computes the same things with dpnp and numpy. The argument names a group of them."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import dpnp
import numpy

# Each group takes dpnp or numpy, and a matrix that belongs to that library.
Group = Callable[[ModuleType, Any], Iterator[Any]]


def elementwise(xp: ModuleType, a: Any) -> Iterator[Any]:
    yield a * 2 + 1
    yield xp.sin(a) + xp.exp(a) * xp.sqrt(xp.abs(a))
    yield xp.log1p(a * a) / xp.maximum(a, 0.5)
    yield (a * 100).astype(xp.int32) % 7


def reductions(xp: ModuleType, a: Any) -> Iterator[Any]:
    yield a.sum()
    yield a.max(axis=0)
    yield a.mean(axis=1)
    yield a.argmin()


def scans(xp: ModuleType, a: Any) -> Iterator[Any]:
    yield xp.cumsum(xp.arange(5000))
    yield xp.cumsum(a, axis=1)


def sort(xp: ModuleType, a: Any) -> Iterator[Any]:
    yield xp.sort(a.ravel())
    yield xp.argsort(a, axis=1)


def masks(xp: ModuleType, a: Any) -> Iterator[Any]:
    yield a[a > 0]
    # With fewer elements than a group has work-items, dpnp reads ahead in local memory.
    yield a[0, :9][a[0, :9] > 0]
    yield xp.where(a > 0, a, -a)
    a[a < 0] = 0
    yield a


def strided(xp: ModuleType, a: Any) -> Iterator[Any]:
    yield a.T.copy()
    yield a[::-2, 1::3].copy()
    yield xp.concatenate([a[:, ::2], a[:, 1::2]])


def matmul(xp: ModuleType, a: Any) -> Iterator[Any]:
    yield a @ a.T
    # At some sizes oneMKL reads past its packed copy of an operand.
    yield xp.tile(a, (2, 2))[:64, :64].copy() @ xp.tile(a, (2, 2))[:64, :64].copy()
    yield a[:33, :20].copy() @ xp.tile(a, 2)[:20, :65].copy()
    whole = (a * 10).astype(xp.int32)
    yield whole @ whole.T
    yield xp.dot(a[0], a[1])


def loop(xp: ModuleType, a: Any) -> Iterator[Any]:
    """Temporaries are freed while later kernels are in flight."""
    for _ in range(50):
        a = (a * 2 + 1) / 2 - a[::2].copy().mean()
    yield a


GROUPS: list[Group] = [
    elementwise,
    reductions,
    scans,
    sort,
    masks,
    strided,
    matmul,
    loop,
]


def main() -> None:
    group = {group.__name__: group for group in GROUPS}[sys.argv[1]]
    matrix = numpy.random.default_rng(1).standard_normal((40, 48), numpy.float32)
    on_device = dpnp.asarray(matrix, device="level_zero:gpu")
    for got, wanted in zip(group(dpnp, on_device), group(numpy, matrix), strict=True):
        numpy.testing.assert_allclose(dpnp.asnumpy(got), wanted, rtol=1e-4, atol=1e-4)


if __name__ == "__main__":
    main()
