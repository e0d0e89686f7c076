"""Modules that come as OpenCL C source, through each compiler and through none."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pytest
from conftest import Run

Build = Callable[..., str]

LLVM = ["clang-15", "llvm-spirv-15"]
COMPILERS = pytest.mark.parametrize("tools", [LLVM, ["ocloc"]])

CORRECT = """\
#include "factor.h"
inline uint scaled(uint x) { return FACTOR * x; }
kernel void k(global uint *out) {
  uint id = get_global_id(0);
  out[id] = scaled(intel_sub_group_shuffle_xor(id, 1)) + OFFSET;
}
"""


@pytest.fixture
def build(run: Run, compile_c: Callable[..., object], tmp_path: Path) -> Build:
    """Checks a program that builds and runs a source, with just `tools` on its path."""
    compile_c("from_source.c")

    def build(
        tools: list[str],
        source: str,
        *options: str,
        flags: str = "",
        mode: str = "ok",
        status: int = 0,
    ) -> str:
        folder = tmp_path / "bin"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for tool in tools:
            installed = shutil.which(tool)
            assert installed, f"{tool} is not installed"
            (folder / tool).symlink_to(installed)
        variables = [f"PATH={folder}", f"SOURCE={source}", f"FLAGS={flags}"]
        command = ["env", *variables, "./program", mode]
        return run("ze-check", *options, "--", *command, status=status).stdout

    return build


@COMPILERS
@pytest.mark.parametrize(("start", "mode"), [("", "ok"), ("\ufeff", "bug")])
def test_a_source_runs(
    build: Build, tmp_path: Path, tools: list[str], start: str, mode: str
) -> None:
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/factor.h").write_text("#define FACTOR 2\n")
    flags = '-ze-opt-level=2 -D OFFSET=5 -I "my headers"'
    printed = build(tools, start + CORRECT, flags=flags, mode=mode)
    assert "result 0\nlast 513\n" in printed


@COMPILERS
@pytest.mark.parametrize("mode", ["ok", "bug"])
def test_a_mistake_is_in_the_build_log(
    build: Build, tools: list[str], mode: str
) -> None:
    printed = build(tools, "\nkernel void k() { oops; }", mode=mode)
    assert "result 0x70000004" in printed
    assert "module.cl:2:19: error: use of undeclared identifier 'oops'" in printed
    assert "[unsupported]" not in printed


@COMPILERS
def test_a_finding_names_the_line(build: Build, tools: list[str]) -> None:
    source = "kernel void k(global uint *out) {\n  out[get_global_id(0) + 1] = 1;\n}"
    printed = build(tools, source, status=1)
    assert "error[out-of-bounds]" in printed
    assert "module.cl:2" in printed


@COMPILERS
@pytest.mark.parametrize("flags", ["", "-cl-std=CL3.0"])
def test_double_is_there_if_the_device_has_it(
    build: Build, tools: list[str], flags: str
) -> None:
    source = """kernel void k(global uint *out) {
    #ifdef cl_khr_fp64
      out[get_global_id(0)] = 8 * sizeof(sqrt(2.0));
    #else
      out[get_global_id(0)] = 32;
    #endif
    }"""
    assert "last 64" in build(tools, source, flags=flags)
    assert "last 32" in build(tools, source, "--profile=dg2", flags=flags)


@pytest.mark.parametrize("tools", [[], ["clang-15"]])
def test_without_a_compiler_the_finding_says_what_to_install(
    build: Build, tools: list[str]
) -> None:
    printed = build(tools, CORRECT)
    assert (
        "warning[unsupported]: zeModuleCreate: the module is OpenCL C source" in printed
    )
    assert "help: install clang and llvm-spirv" in printed
