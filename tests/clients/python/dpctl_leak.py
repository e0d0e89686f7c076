"""Tells dpctl's leak of modules and kernels from its caches, with checkpoints.

The argument is a SPIR-V file with a kernel named `idle`.
"""

import ctypes
import sys
from pathlib import Path

import dpctl
from dpctl import memory, program

ROUNDS = 50

fake = ctypes.CDLL("libze_loader.so.1")
fake.zeCheckCheckpoint.restype = ctypes.c_uint64
fake.zeCheckCountAlive.restype = ctypes.c_int64
fake.zeCheckCountAlive.argtypes = [ctypes.c_uint64, ctypes.c_char_p]


def copy(queue: dpctl.SyclQueue) -> None:
    memory.MemoryUSMDevice(64, queue=queue).copy_from_host(bytes(64))


def build(queue: dpctl.SyclQueue, spirv: bytes) -> None:
    program.create_program_from_spirv(queue, spirv).get_sycl_kernel("idle")


def main() -> None:
    queue = dpctl.SyclQueue("level_zero:gpu")
    spirv = Path(sys.argv[1]).read_bytes()
    for _ in range(ROUNDS):
        copy(queue)

    caches_are_warm = fake.zeCheckCheckpoint()
    for _ in range(ROUNDS):
        copy(queue)
    assert fake.zeCheckCountAlive(caches_are_warm, None) == 0

    for _ in range(ROUNDS):
        build(queue, spirv)
    assert fake.zeCheckCountAlive(caches_are_warm, b"module") == ROUNDS
    assert fake.zeCheckCountAlive(caches_are_warm, b"kernel") == ROUNDS


if __name__ == "__main__":
    main()
