//! One case, as the comments of its source describe it.
//!
//! | Line | Meaning |
//! |---|---|
//! | `// expect: RULE` | `CASE bug` has that error, and `CASE ok` has none |
//! | `// expect: warning RULE` | `CASE bug` has that warning, and `CASE ok` has neither it nor an error |
//! | `// expect: clean` | There is only `CASE ok` |
//! | `// options: ...`, `// cflags: ...` | For `ze-check`, and for the compiler |
//! | `// not with: --as-driver ...` | The ways of running that the case cannot show its point in |

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use ze_report::{Rule, Severity};

use crate::workspace;
use crate::ze_check::Checked;

pub(super) struct Case {
    source: PathBuf,
    bug: Option<(Severity, Rule)>,
    pub(super) options: Vec<String>,
    cflags: Vec<String>,
    excluded_ways: Vec<String>,
}

pub(super) fn folder() -> PathBuf {
    workspace::root().join("tests/cases")
}

impl Case {
    pub(super) fn read(source: PathBuf) -> Result<Self> {
        let text = fs::read_to_string(&source)?;
        let words = |key: &str| {
            let line = text.lines().find_map(|line| line.strip_prefix(&format!("// {key}: ")));
            Vec::from_iter(line.unwrap_or_default().split_whitespace().map(str::to_owned))
        };
        let bug = match &words("expect")[..] {
            [clean] if clean == "clean" => None,
            [rule] => Some((Severity::Error, rule.parse()?)),
            [severity, rule] => Some((severity.parse()?, rule.parse()?)),
            _ => bail!("it has no line `// expect: RULE`, `warning RULE` or `clean`"),
        };
        let [options, cflags, excluded_ways] = ["options", "cflags", "not with"].map(words);
        Ok(Self { source, bug, options, cflags, excluded_ways })
    }

    pub(super) fn allows(&self, way: &[&str]) -> bool {
        !self.excluded_ways.iter().any(|excluded| way.contains(&excluded.as_str()))
    }

    pub(super) fn compiler(&self, program: &Path) -> Command {
        let mut command = Command::new("cc");
        command.args(["-g", "-Wall", "-Wextra", "-Werror"]).args(&self.cflags);
        command.arg("-I").arg(folder());
        command.arg("-I").arg(workspace::root().join("fake-driver/loader/include"));
        command.arg(&self.source).arg("-o").arg(program).args(["-lze_loader", "-ldl", "-pthread"]);
        command
    }

    /// `NAME.spv` or `NAME.debug.spv`, or else the nearest `kernels.spv`.
    pub(super) fn kernels(&self) -> PathBuf {
        let [optimised, debug] = ["spv", "debug.spv"].map(|it| self.source.with_extension(it));
        let own = [optimised, debug, self.source.with_file_name("kernels.spv")];
        own.into_iter().find(|path| path.exists()).unwrap_or_else(|| folder().join("kernels.spv"))
    }

    /// `run` runs the program under `ze-check`, with the argument `bug` or `ok`.
    pub(super) fn judge(&self, run: impl Fn(&str) -> Result<Checked>) -> Result<()> {
        if let Some((severity, rule)) = self.bug {
            let (bug, wanted) = (run("bug")?, format!("{severity}[{rule}]"));
            let status = match severity {
                Severity::Warning => 0,
                // A program that is killed for its bug, as at `--timeout`, has a status of its own.
                _ => bug.status.filter(|&status| status > 128).unwrap_or(1),
            };
            bug.expect(status, self.shows_bug(&bug), &wanted).context("the bug")?;
        }
        let twin = run("ok")?;
        let is_clean = twin.report.is_clean() && !self.shows_bug(&twin);
        twin.expect(0, is_clean, "no error").context("the correct program")
    }

    fn shows_bug(&self, run: &Checked) -> bool {
        run.report.findings.iter().any(|finding| Some((finding.severity, finding.rule)) == self.bug)
    }
}
