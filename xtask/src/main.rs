//! Development tasks, run as `cargo xtask TASK`.

mod bench;
mod cases;
mod clients;
mod codegen;
mod dist;
mod hardware;
mod kernel_speed;
mod kernels;
mod soak;
mod workspace;
mod ze_check;

use clap::Parser;

/// Development tasks of the workspace.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerate the bindings from the Level Zero headers (needs libclang and a C compiler)
    Codegen(codegen::Options),
    /// Run the shared test suite on a GPU or on Intel's driver
    HwTest(hardware::Options),
    /// Run the benchmarks, print their ratios and compare them with a baseline
    Bench(bench::Options),
    /// Rebuild the committed kernels from their sources (needs clang-15 and llvm-spirv-15)
    Kernels(kernels::Options),
    /// Time a mix of kernels under ze-check, against plain C and Oclgrind
    KernelSpeed(kernel_speed::Options),
    /// Run the C programs of tests/cases under ze-check (needs Debian's libze-dev)
    Cases(cases::Options),
    /// Install SYCL, OpenMP, dpctl and dpnp, and run programs of theirs under ze-check
    Clients(clients::Options),
    /// Run the checks that take too long for CI
    Soak(soak::Options),
    /// Make the release archive and the wheel of ze-check
    Dist(dist::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Codegen(options) => codegen::run(&options),
        Task::HwTest(options) => hardware::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Kernels(options) => kernels::run(&options),
        Task::KernelSpeed(options) => kernel_speed::run(&options),
        Task::Cases(options) => cases::run(&options),
        Task::Clients(options) => clients::run(&options),
        Task::Soak(options) => soak::run(&options),
        Task::Dist(options) => dist::run(&options),
    }
}
