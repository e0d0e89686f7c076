//! A whole check: the run, the sweep, and every output.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::cli::Cli;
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
    let report_file = cli.output.report.as_deref().map(OutputFile::open).transpose()?;
    let trace_file = cli.output.trace.as_deref().map(OutputFile::open).transpose()?;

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
    let _ = io::stderr().write_all(Text::new(&verdict, &request, &cli.output).to_string().as_ref());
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

/// A file that is emptied before the run, so that an earlier run's verdict never passes for this.
struct OutputFile<'a> {
    path: &'a Path,
    file: File,
}

impl<'a> OutputFile<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        Ok(Self { path, file: File::create(path).with_context(|| cannot_write(path))? })
    }

    fn write(self, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = BufWriter::new(self.file);
        content(&mut out).and_then(|()| out.flush()).with_context(|| cannot_write(self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
