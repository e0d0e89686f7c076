//! The verdict as text.

use std::fmt::{self, Display};
use std::{io, slice};

use anstream::AutoStream;
use clap::ColorChoice;
use ze_report::protocol::Request;
use ze_report::{Severity, Style};

use crate::cli::{Cli, SweepFault};
use crate::sweep::{BadPath, Outcome};
use crate::tree::Ending;
use crate::verdict::Verdict;

/// Displays what goes to standard error at the end.
pub(crate) struct Text<'a> {
    verdict: &'a Verdict,
    request: &'a Request,
    cli: &'a Cli,
    style: Style,
}

impl<'a> Text<'a> {
    pub(crate) fn new(verdict: &'a Verdict, request: &'a Request, cli: &'a Cli) -> Self {
        let color = match cli.output.color {
            ColorChoice::Auto => AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never,
            choice => choice == ColorChoice::Always,
        };
        let style = Style::default().color(color).all_frames(cli.output.all_frames);
        Self { verdict, request, cli, style }
    }

    fn bad_path(&self, f: &mut fmt::Formatter, path: &BadPath, fault: SweepFault) -> fmt::Result {
        let (cause, option) = match fault {
            SweepFault::OutOfMemory => ("fails", "--fail"),
            SweepFault::DeviceLoss => ("loses the device", "--lose-device"),
        };
        let effect = match path.outcome {
            Outcome::Findings => format!("makes {}", plural(path.findings.len(), "more error")),
            Outcome::Crash => format!("crashes: it {}", path.ending),
            Outcome::Hang => format!("hangs: it {}", path.ending),
        };
        let message = format!("when {} {cause}, the program {effect}", path.injection.function);
        writeln!(f, "{}", self.style.headline(Severity::Error, "error path", &message))?;
        write!(f, "{}", self.style.sites(slice::from_ref(&path.injection.site)))?;
        if path.calls.len() > 1 {
            writeln!(f, "  so do {} from there", plural(path.calls.len() - 1, "later call"))?;
        }
        writeln!(f, "  repeat it with `{option} {}`\n", path.calls[0])?;
        path.findings.iter().try_for_each(|finding| writeln!(f, "{}", self.style.finding(finding)))
    }

    /// Whatever makes the verdict partial.
    fn caveats(&self) -> Vec<String> {
        let Verdict { run, sweep, .. } = self.verdict;
        let mut caveats = Vec::new();
        let unchecked: Vec<_> =
            run.processes.iter().filter(|process| !process.identity.leaks_checked).collect();
        if let [first, others @ ..] = &unchecked[..] {
            let name = first.identity.command.first().map_or("", String::as_str);
            let others = (!others.is_empty()).then(|| format!(" and {} more", others.len()));
            caveats.push(format!(
                "process {} (`{name}`){} did not exit normally, so leaks there are unknown",
                first.identity.pid,
                others.unwrap_or_default(),
            ));
        }
        if run.ended.stragglers > 0 {
            caveats.push(format!(
                "the program left processes running ({}); --linger waits longer for them",
                run.ended.stragglers
            ));
        }
        if !self.request.faults.is_empty() && run.injection().is_none() {
            caveats.push("no call matched --fail or --lose-device".to_owned());
        }
        if run.processes.iter().any(|process| process.spans_cut) {
            caveats.push("the trace stops early; --trace-limit keeps more".to_owned());
        }
        match sweep {
            Some(sweep) if sweep.interrupted.is_some() => {
                caveats.push(format!("the sweep was interrupted after call {}", sweep.calls));
            }
            Some(sweep) if sweep.calls < sweep.expected_calls => caveats.push(format!(
                "the sweep reached {} of the first run's {} calls; repeated runs have no input",
                sweep.calls, sweep.expected_calls
            )),
            None if self.cli.faults.sweep.is_some() => caveats.push(
                "there was no sweep: the first run must use Level Zero and exit with 0".to_owned(),
            ),
            _ => {}
        }
        caveats
    }

    fn summary(&self) -> String {
        let Verdict { run, sweep, report, suppressed, seed, .. } = self.verdict;
        let mut parts = vec![plural(self.verdict.errors(), "error")];
        let warnings = report.findings.len() - report.errors().count();
        if warnings > 0 {
            parts.push(plural(warnings, "warning"));
        }
        if !suppressed.is_empty() {
            parts.push(format!("{} suppressed", suppressed.len()));
        }
        let mut summary = parts.join(", ");
        if let Some(sweep) = sweep {
            let paths = plural(sweep.paths.len(), "bad error path");
            summary += &format!("; {paths} from {}", plural(sweep.calls as usize, "failed call"));
        }
        if run.ended.ending != Ending::Exited(0) {
            summary += &format!("; the program {}", run.ended.ending);
        }
        if let Some(seed) = seed {
            summary += &format!("; repeat this schedule with `--seed {seed}`");
        }
        summary
    }
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for finding in &self.verdict.report.findings {
            writeln!(f, "{}", self.style.finding(finding))?;
        }
        if let Some(sweep) = &self.verdict.sweep {
            sweep.paths.iter().try_for_each(|path| self.bad_path(f, path, sweep.fault))?;
        }
        for caveat in self.caveats() {
            writeln!(f, "{}", self.style.headline(Severity::Warning, "warning", &caveat))?;
        }
        if self.verdict.run.has_unwritten_errors {
            let message = "a process could only print its errors, so the report lacks them";
            writeln!(f, "{}", self.style.headline(Severity::Error, "error", message))?;
            writeln!(f, "  help: see whether it ran out of file descriptors, or TMPDIR of space")?;
        }
        if self.verdict.checked_nothing {
            let message = "nothing initialised Level Zero, so nothing was checked";
            writeln!(f, "{}", self.style.headline(Severity::Error, "error", message))?;
            writeln!(f, "  help: if the program need not use a GPU, pass --allow-no-init")?;
        }
        // The seed is the only way to repeat a failure.
        if !self.cli.output.quiet || (self.verdict.seed.is_some() && self.verdict.status() != 0) {
            writeln!(f, "ze-check: {}", self.summary())?;
        }
        Ok(())
    }
}

fn plural(count: usize, noun: &str) -> String {
    match count {
        0 => format!("no {noun}s"),
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}s"),
    }
}
