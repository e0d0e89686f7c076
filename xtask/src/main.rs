//! Development tasks, run as `cargo xtask TASK`.

mod codegen;
mod workspace;

use clap::Parser;

/// Development tasks of the workspace.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerate the bindings from the Level Zero headers (needs libclang and a C compiler)
    Codegen(codegen::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Codegen(options) => codegen::run(&options),
    }
}
