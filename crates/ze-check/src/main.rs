//! Checks an unmodified Level Zero program for leaks and lifetime bugs, with no GPU.
//!
//! The command unpacks the fake driver that is embedded in it, runs the program on it, and merges the
//! journals that the program's processes leave. `docs/ze-check.md` is the manual.

mod attach;
mod check;
mod cli;
mod destination;
mod embedded;
mod journal;
mod junit;
mod merge;
mod other_tools;
mod print;
mod real_loader;
mod request;
mod runner;
mod rust_test;
mod sarif;
mod scratch;
mod sensors;
mod signals;
mod suppress;
mod sweep;
mod trace;
mod tree;
mod values;
mod verdict;
mod wording;
mod workers;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};

use crate::cli::Cli;
use crate::runner::CannotStart;

/// The status for a mistake of the caller or a failure of `ze-check` itself, as `env` has it.
const WRONG_CALL: u8 = 125;

fn main() -> ExitCode {
    let status = match Cli::try_parse() {
        Ok(cli) => act(&cli).unwrap_or_else(|error| {
            let _ = writeln!(io::stderr(), "ze-check: {error:#}");
            error.downcast_ref().map_or(WRONG_CALL, CannotStart::status)
        }),
        Err(help_or_mistake) => {
            let _ = help_or_mistake.print();
            if help_or_mistake.use_stderr() { WRONG_CALL } else { 0 }
        }
    };
    status.into()
}

fn act(cli: &Cli) -> Result<u8> {
    if let Some(shell) = cli.completions {
        // The generator panics on a closed pipe, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "ze-check", &mut script);
        io::stdout().write_all(&script).context("cannot print the completions")?;
    } else if let Some(prefix) = &cli.unpack {
        embedded::unpack(prefix)
            .with_context(|| format!("cannot unpack into {}", prefix.display()))?;
    } else {
        return check::run(cli);
    }
    Ok(0)
}
