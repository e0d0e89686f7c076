//! A whole check: the run, the sweep, and every output.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;

use crate::cli::Cli;
use crate::destination::Destination;
use crate::print::Text;
use crate::runner::Runner;
use crate::suppress::{self, Generator};
use crate::sweep::Sweeper;
use crate::tree::Ending;
use crate::verdict::Verdict;
use crate::{junit, request, sarif, sensors, trace};

/// Writes a verdict in one format.
type Format = fn(&mut dyn Write, &Verdict) -> io::Result<()>;

/// Returns the exit status.
pub(crate) fn run(cli: &Cli) -> Result<u8> {
    // Every file is opened first, so that a wrong path does not cost a long run.
    let mut request = request::of(cli)?;
    let script = cli.device.sensors.as_deref().map(|it| sensors::read(it, &request)).transpose()?;
    let suppressions = suppress::read(&cli.known)?;
    let generator = cli.known.gen_suppressions.as_deref().map(Generator::open).transpose()?;
    let destinations = open_destinations(cli)?;

    let runner = Runner::new(&cli.command, &cli.process, &suppressions)?;
    request.sensors = script.map(|script| runner.share("sensors.toml", &script)).transpose()?;
    let run = runner.run(&request)?;
    // The error paths of a program that fails anyway would say nothing.
    let went_well = run.ended.ending == Ending::Exited(0) && run.ended.interrupted.is_none();
    let sweeper = Sweeper { runner: &runner, request: &request, cli, baseline: &run };
    let sweep = cli.faults.sweep.filter(|_| went_well && run.initialized());
    let sweep = sweep.map(|fault| sweeper.sweep(fault)).transpose()?;
    drop(runner);

    let verdict = Verdict::new(run, sweep, &request, cli);
    // A closed standard error changes neither the files nor the status.
    let _ = io::stderr().write_all(Text::new(&verdict, &request, cli).to_string().as_ref());
    // One file that cannot be written must not cost the others.
    let mut results = Vec::from_iter(
        destinations.into_iter().map(|(file, format)| file.write(|out| format(out, &verdict))),
    );
    results.extend(generator.map(|it| it.add(verdict.whole_report().findings.iter())));
    results.into_iter().collect::<Result<()>>()?;
    Ok(verdict.status())
}

fn open_destinations(cli: &Cli) -> Result<Vec<(Destination<'_>, Format)>> {
    let Cli { output, known, device, .. } = cli;
    let formats: [(_, Format); 4] = [
        (&output.report, |out, verdict| writeln!(out, "{}", verdict.to_json())),
        (&output.junit, junit::write),
        (&output.sarif, sarif::write),
        (&output.trace, |out, verdict| trace::write(out, &verdict.run.processes)),
    ];
    let inputs = known.suppressions.iter().chain(&known.gen_suppressions).chain(&device.sensors);
    let (mut taken, mut opened) = (Vec::from_iter(inputs.map(PathBuf::as_path)), Vec::new());
    for (path, format) in formats {
        if let Some(path) = path {
            opened.push((Destination::open(path, &taken)?, format));
            taken.push(path);
        }
    }
    // The call is sound. From here on, an earlier run's verdict must not pass for this one's.
    opened.iter().try_for_each(|(file, _)| file.clear())?;
    Ok(opened)
}
