//! Development tasks, run as `cargo xtask TASK`.

mod bench;
mod codegen;
mod hardware;
mod workspace;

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
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Codegen(options) => codegen::run(&options),
        Task::HwTest(options) => hardware::run(&options),
        Task::Bench(options) => bench::run(&options),
    }
}
