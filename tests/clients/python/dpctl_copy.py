"""Allocates each kind of memory with dpctl and copies through it."""

import dpctl
from dpctl import memory


def main() -> None:
    queue = dpctl.SyclQueue("level_zero:gpu")
    data = bytes(range(256)) * 16
    for kind in (memory.MemoryUSMDevice, memory.MemoryUSMShared, memory.MemoryUSMHost):
        first, second = kind(len(data), queue=queue), kind(len(data), queue=queue)
        first.copy_from_host(data)
        second.copy_from_device(first)
        assert bytes(second.copy_to_host()) == data
        second.memset(7)
        assert bytes(second.copy_to_host()) == b"\7" * len(data)


if __name__ == "__main__":
    main()
