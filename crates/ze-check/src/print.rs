//! The verdict as text.

use std::fmt::{self, Display};
use std::{io, slice};

use anstream::AutoStream;
use clap::ColorChoice;
use ze_report::protocol::{Refusal, Request};
use ze_report::{Severity, Style};

use crate::cli::{Cli, SweepFault};
use crate::journal::Excused;
use crate::sweep::BadPath;
use crate::tree::Ending;
use crate::verdict::{NOTHING_CHECKED, Verdict};
use crate::wording::plural;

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
        let option = match fault {
            SweepFault::OutOfMemory => "--fail",
            SweepFault::DeviceLoss => "--lose-device",
        };
        writeln!(
            f,
            "{}",
            self.style.headline(Severity::Error, "error path", &path.message(fault))
        )?;
        write!(f, "{}", self.style.sites(slice::from_ref(&path.injection.site)))?;
        if path.calls.len() > 1 {
            writeln!(f, "  so do {} from there", plural(path.calls.len() - 1, "later call"))?;
        }
        writeln!(f, "  repeat it with `{option} {}`\n", path.calls[0])?;
        path.findings.iter().try_for_each(|finding| writeln!(f, "{}", self.style.finding(finding)))
    }

    /// What makes the verdict partial, and is no limit of ours.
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
        if !self.request.faults.is_empty() && run.injection().is_none() {
            caveats.push("no call matched --fail or --lose-device".to_owned());
        }
        if sweep.is_none() && self.cli.faults.sweep.is_some() {
            caveats.push(
                "there was no sweep: the first run must use Level Zero and exit with 0".to_owned(),
            );
        }
        caveats
    }

    /// A program often fails over a call that is no mistake, and says little of it.
    fn refusals(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST: usize = 10;
        let refusals = self.verdict.refusals();
        if refusals.is_empty() || self.verdict.run.ended.ending == Ending::Exited(0) {
            return Ok(());
        }
        writeln!(f, "note: the program failed, and these calls had returned an error")?;
        let is_like = |one: &&Refusal, other: &&Refusal| {
            (&one.function, &one.result, one.line())
                == (&other.function, &other.result, other.line())
        };
        let groups = Vec::from_iter(refusals.chunk_by(is_like));
        let (earlier, last) = groups.split_at(groups.len().saturating_sub(MOST));
        if !earlier.is_empty() {
            writeln!(f, "  ({} more before these are in the JSON report)", earlier.concat().len())?;
        }
        for group in last {
            writeln!(f, "  {}: {}", group[0].function, group[0].result)?;
            group[0].line().iter().try_for_each(|frame| writeln!(f, "    at {frame}"))?;
            // A build log has many lines.
            let causes = group.iter().flat_map(|it| &it.cause).flat_map(|it| it.lines());
            causes.take(MOST).try_for_each(|cause| writeln!(f, "    {cause}"))?;
        }
        writeln!(f)
    }

    fn summary(&self) -> String {
        let Verdict { run, sweep, report, suppressed, seed, .. } = self.verdict;
        let mut parts = vec![plural(self.verdict.errors(), "error")];
        let warnings = report.findings.len() - report.errors().count();
        if warnings > 0 {
            parts.push(plural(warnings, "warning"));
        }
        let count = |excused| suppressed.iter().filter(|(it, _)| *it == excused).count();
        let [own, kept, default] = [Excused::Entry, Excused::Kept, Excused::Default].map(count);
        parts.extend((own > 0).then(|| format!("{own} suppressed")));
        parts.extend((kept > 0).then(|| format!("{kept} kept until exit")));
        let hint = if self.cli.known.show_suppressed { "" } else { " (--show-suppressed)" };
        parts.extend((default > 0).then(|| format!("{default} suppressed by default{hint}")));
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
        for (_, finding) in
            self.verdict.suppressed.iter().filter(|_| self.cli.known.show_suppressed)
        {
            writeln!(f, "suppressed {}", self.style.finding(finding))?;
        }
        for finding in &self.verdict.report.findings {
            writeln!(f, "{}", self.style.finding(finding))?;
        }
        if let Some(sweep) = &self.verdict.sweep {
            sweep.paths.iter().try_for_each(|path| self.bad_path(f, path, sweep.fault))?;
        }
        self.refusals(f)?;
        for caveat in self.caveats() {
            writeln!(f, "{}", self.style.headline(Severity::Warning, "warning", &caveat))?;
        }
        if self.verdict.checked_nothing {
            writeln!(f, "{}", self.style.headline(Severity::Error, "error", NOTHING_CHECKED))?;
            writeln!(f, "  help: if the program need not use a GPU, pass --allow-no-init")?;
        }
        // The seed is the only way to repeat a failure.
        if !self.cli.output.quiet || (self.verdict.seed.is_some() && self.verdict.status() != 0) {
            writeln!(f, "ze-check: {}", self.summary())?;
        }
        Ok(())
    }
}
