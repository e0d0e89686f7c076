"""Prints two rounds of readings of the first device as JSON, through pyzes.

With the argument `careless` it answers a failed reading of a temperature with a wrong call.
"""

import json
import sys
from collections.abc import Callable
from ctypes import byref, c_double, c_uint32
from typing import Any

import pyzes as zes

Function = Callable[..., int]


def check(result: int) -> None:
    if result != zes.ZE_RESULT_SUCCESS:
        print(f"failed with {result:#x}")
        sys.exit(3)


def listed(function: Function, kind: Any, *parents: Any) -> list[Any]:
    count = c_uint32(0)
    check(function(*parents, byref(count), None))
    items = (kind * count.value)()
    if count.value > 0:
        check(function(*parents, byref(count), items))
    return list(items)[: count.value]


def read(function: Function, handle: Any, out: Any) -> Any:
    check(function(handle, byref(out)))
    return out


def celsius(sensor: Any) -> float:
    out = c_double()
    result = zes.zesTemperatureGetState(sensor, byref(out))
    if result != zes.ZE_RESULT_SUCCESS and "careless" in sys.argv:
        zes.zesTemperatureGetState(zes.zes_temp_handle_t(), byref(out))
    check(result)
    return out.value


def sample(device: Any) -> dict[str, list[float]]:
    memory = zes.zes_mem_state_t(zes.ZES_STRUCTURE_TYPE_MEM_STATE)
    energy = zes.zes_power_energy_counter_t()
    clock = zes.zes_freq_state_t(zes.ZES_STRUCTURE_TYPE_FREQ_STATE)
    stats = zes.zes_engine_stats_t()
    modules = listed(zes.zesDeviceEnumMemoryModules, zes.zes_mem_handle_t, device)
    power = listed(zes.zesDeviceEnumPowerDomains, zes.zes_pwr_handle_t, device)
    clocks = listed(zes.zesDeviceEnumFrequencyDomains, zes.zes_freq_handle_t, device)
    sensors = listed(zes.zesDeviceEnumTemperatureSensors, zes.zes_temp_handle_t, device)
    engines = listed(zes.zesDeviceEnumEngineGroups, zes.zes_engine_handle_t, device)
    processes = listed(zes.zesDeviceProcessesGetState, zes.zes_process_state_t, device)
    return {
        "free": [read(zes.zesMemoryGetState, it, memory).free for it in modules],
        "energy": [
            read(zes.zesPowerGetEnergyCounter, it, energy).energy for it in power
        ],
        "mhz": [read(zes.zesFrequencyGetState, it, clock).actual for it in clocks],
        "celsius": [celsius(it) for it in sensors],
        "active": [
            read(zes.zesEngineGetActivity, it, stats).activeTime for it in engines
        ],
        "received": [
            read(zes.zesDevicePciGetStats, device, zes.zes_pci_stats_t()).rxCounter
        ],
        "allocated": [it.memSize for it in processes],
    }


check(zes.zesInit(0))
driver = listed(zes.zesDriverGet, zes.zes_driver_handle_t)[0]
first = listed(zes.zesDeviceGet, zes.zes_device_handle_t, driver)[0]
print(json.dumps([sample(first), sample(first)]))
