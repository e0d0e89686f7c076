"""Intel's pyzes, unmodified, under ze-check."""

import json
import sys
from pathlib import Path

import pytest
from conftest import Run

MONITOR: list[str | Path] = [sys.executable, Path(__file__).with_name("monitor.py")]

SCRIPT = """
memory.free = [4096, 1024]
power.card.watts = [100, 250]
power.package.present = false
frequency.gpu.actual = { from = 300, step = 50 }
temperature.celsius = [70, 95.5]
engine = { present = false, all = { present = true, percent = 50 } }
pci.received-bytes = [1, 2]
process.77.memory = 512
"""


@pytest.mark.parametrize("program", ["pyzes_example", "pyzes_black_box_test --all"])
@pytest.mark.parametrize("options", [[], ["--devices=2", "--sub-devices=2"]])
def test_its_own_programs_read_everything(
    run: Run, program: str, options: list[str]
) -> None:
    command = [sys.executable, "-m", *f"pyzes.examples.{program}".split()]
    printed = run("ze-check", *options, "--", *command).stdout
    assert "45.0" in printed
    assert "failed" not in printed.lower()
    assert "[unsupported]" not in printed


def test_a_script_sets_every_reading(run: Run, tmp_path: Path) -> None:
    (tmp_path / "sensors.toml").write_text(SCRIPT)
    done = run("ze-check", "-q", "--sensors=sensors.toml", "--", *MONITOR)
    first, second = json.loads(done.stdout)
    assert {name: (first[name], second[name]) for name in first} == {
        "free": ([4096], [1024]),
        "energy": ([100_000_000], [350_000_000]),
        "mhz": ([300, 1000, 1000], [350, 1000, 1000]),
        "celsius": ([70] * 3, [95.5] * 3),
        "active": ([500_000], [1_000_000]),
        "received": ([1], [2]),
        "allocated": ([0, 512], [0, 512]),
    }


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("[fan]\nrmp = 1", "sensors.toml:2: `rmp` is unknown here"),
        ("\n\n[device.1.fan]", "sensors.toml:3: there is no device 1"),
    ],
)
def test_a_mistake_stops_the_run(
    run: Run, tmp_path: Path, script: str, message: str
) -> None:
    (tmp_path / "sensors.toml").write_text(script)
    done = run("ze-check", "--sensors=sensors.toml", "--", *MONITOR, status=125)
    assert message in done.stdout


def test_a_named_call_fails(run: Run) -> None:
    fail = "--fail=zesPowerGetEnergyCounter:3=insufficient-permissions"
    assert (
        "failed with 0x70010000"
        in run("ze-check", fail, "--", *MONITOR, status=3).stdout
    )


def test_a_sweep_finds_a_wrong_error_path(run: Run) -> None:
    sweep = ["ze-check", "--sweep", "--each-site-once", "--"]
    run(*sweep, *MONITOR)
    assert (
        "zesTemperatureGetState" in run(*sweep, *MONITOR, "careless", status=1).stdout
    )


def test_a_lost_device_has_no_readings(run: Run) -> None:
    lose = "--lose-device=zesEngineGetActivity:2"
    assert (
        "failed with 0x70000001"
        in run("ze-check", lose, "--", *MONITOR, status=3).stdout
    )
