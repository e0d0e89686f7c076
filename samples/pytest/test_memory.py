"""Plain Level Zero through ctypes. Tests of dpctl or dpnp code work in the same way."""

from collections.abc import Iterator
from ctypes import CDLL, byref, c_size_t, c_uint32, c_uint64, c_void_p

import pytest

ze = CDLL("libze_loader.so.1")

# A descriptor is its type, a null pNext and no flags.
CONTEXT_DESC = (c_uint64 * 3)(0xD)
HOST_MEM_ALLOC_DESC = (c_uint64 * 3)(0x16)


@pytest.fixture(scope="session")
def context() -> Iterator[c_void_p]:
    driver, made = c_void_p(), c_void_p()
    assert ze.zeInit(0) == 0
    assert ze.zeDriverGet(byref(c_uint32(1)), byref(driver)) == 0
    assert ze.zeContextCreate(driver, CONTEXT_DESC, byref(made)) == 0
    yield made
    ze.zeContextDestroy(made)


def allocate(context: c_void_p) -> c_void_p:
    memory, size = c_void_p(), c_size_t(64)
    assert (
        ze.zeMemAllocHost(context, HOST_MEM_ALLOC_DESC, size, size, byref(memory)) == 0
    )
    return memory


def test_frees_twice(context: c_void_p) -> None:
    memory = allocate(context)
    ze.zeMemFree(context, memory)
    ze.zeMemFree(context, memory)


def test_frees_once(context: c_void_p) -> None:
    ze.zeMemFree(context, allocate(context))
