//! Development tasks, run as `cargo xtask TASK`.

mod workspace;

use clap::Parser;

/// Development tasks of the workspace.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {}

fn main() -> anyhow::Result<()> {
    match Task::parse() {}
}
