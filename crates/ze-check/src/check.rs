//! A whole check: the run, the sweep, and every output.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::{self, Cli};
use crate::destination::Destination;
use crate::print::Text;
use crate::runner::Runner;
use crate::suppress::{Generator, Suppressions};
use crate::sweep::Sweeper;
use crate::trace;
use crate::tree::Ending;
use crate::verdict::Verdict;

/// Returns the exit status.
pub(crate) fn run(cli: &Cli) -> Result<u8> {
    // Every file is opened first, so that a wrong path does not cost a long run.
    let request = cli.request()?;
    let suppressions = Suppressions::read(&cli.output.suppressions)?;
    let generator = cli.output.gen_suppressions.as_deref().map(Generator::open).transpose()?;
    let (report_file, trace_file) = open_destinations(&cli.output)?;

    let runner = Runner::new(&cli.command, &cli.process)?;
    let run = runner.run(&request)?;
    // The error paths of a program that fails anyway would say nothing.
    let went_well = run.ended.ending == Ending::Exited(0) && run.ended.interrupted.is_none();
    let sweeper =
        Sweeper { runner: &runner, request: &request, suppressions: &suppressions, baseline: &run };
    let sweep = cli.faults.sweep.filter(|_| went_well && run.initialized());
    let sweep = sweep.map(|fault| sweeper.sweep(fault, cli.output.quiet)).transpose()?;
    drop(runner);

    let verdict = Verdict::new(run, sweep, &request, &suppressions, cli.process.allow_no_init);
    // A closed standard error changes neither the files nor the status.
    let _ = io::stderr().write_all(Text::new(&verdict, &request, cli).to_string().as_ref());
    if let Some(file) = report_file {
        file.write(|out| writeln!(out, "{}", verdict.to_json()))?;
    }
    if let Some(file) = trace_file {
        file.write(|out| trace::write(out, &verdict.run.processes, &suppressions))?;
    }
    if let Some(generator) = generator {
        generator.add(verdict.whole_report().findings.iter())?;
    }
    Ok(verdict.status())
}

/// The files of the report and of the trace.
fn open_destinations(
    options: &cli::Output,
) -> Result<(Option<Destination<'_>>, Option<Destination<'_>>)> {
    let cli::Output { report, trace, suppressions, gen_suppressions, .. } = options;
    let mut taken =
        Vec::from_iter(suppressions.iter().chain(gen_suppressions).map(PathBuf::as_path));
    let report_file = report.as_deref().map(|path| Destination::open(path, &taken)).transpose()?;
    taken.extend(report.as_deref());
    let trace_file = trace.as_deref().map(|path| Destination::open(path, &taken)).transpose()?;
    // The call is sound. From here on, an earlier run's verdict must not pass for this one's.
    report_file.iter().chain(&trace_file).try_for_each(Destination::clear)?;
    Ok((report_file, trace_file))
}
