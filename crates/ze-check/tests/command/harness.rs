//! Starts `ze-check` in a folder of its own, and reads what it leaves.

use std::os::unix::process::CommandExt;
use std::process::{Command, Output};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use ze_report::{Report, Rule};

use crate::subject;

pub(crate) struct Check {
    pub(crate) command: Command,
    pub(crate) folder: TempDir,
}

pub(crate) struct Outcome {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    folder: TempDir,
}

/// `options` are separated by spaces. Backtraces are off unless they say otherwise.
pub(crate) fn check(options: &str) -> Check {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("tmp")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_ze-check"));
    command.current_dir(&folder).env_clear().env("PATH", "/usr/bin:/bin");
    command.env("TMPDIR", folder.path().join("tmp")).env("SUBJECT", env::current_exe().unwrap());
    command.args(["--report=report.json", "--timeout=30", "--num-callers=0"]);
    command.args(options.split_whitespace());
    // A shell's background job ignores SIGINT, and ze-check would rightly pass that on.
    let heed_signals = || {
        for signal in 1..=libc::SIGRTMAX() {
            // SAFETY: it only sets the default action, and fails for a signal that has no other.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe { command.pre_exec(heed_signals) };
    Check { command, folder }
}

impl Check {
    pub(crate) fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn file(self, name: &str, text: &str) -> Self {
        fs::write(self.folder.path().join(name), text).unwrap();
        self
    }

    /// Names the subject as the program. Its `steps` are separated by spaces.
    pub(crate) fn of(mut self, steps: &str) -> Self {
        self.command.arg("--").arg(env::current_exe().unwrap()).arg(subject::FLAG);
        self.command.args(steps.split_whitespace());
        self
    }

    pub(crate) fn subject(self, steps: &str) -> Outcome {
        self.of(steps).run()
    }

    /// In `script`, `subject STEP...` runs the subject.
    pub(crate) fn shell(mut self, script: &str) -> Outcome {
        let script = format!(r#"subject() {{ "$SUBJECT" {} "$@"; }}; {script}"#, subject::FLAG);
        self.command.args(["--", "sh", "-c", &script]);
        self.run()
    }

    pub(crate) fn run(mut self) -> Outcome {
        let output = self.command.output().unwrap();
        self.outcome(output)
    }

    pub(crate) fn outcome(self, output: Output) -> Outcome {
        let left: Vec<_> = fs::read_dir(self.folder.path().join("tmp")).unwrap().collect();
        assert!(left.is_empty(), "left behind: {left:?}");
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        Outcome { status: output.status.code(), stdout, stderr, folder: self.folder }
    }
}

impl Outcome {
    pub(crate) fn file(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    pub(crate) fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.file(name)).unwrap()
    }

    pub(crate) fn report(&self) -> Report {
        Report::from_json(&self.file("report.json")).unwrap()
    }

    #[track_caller]
    pub(crate) fn exits(&self, status: i32) -> &Self {
        assert_eq!(self.status, Some(status), "{}", self.stderr);
        self
    }

    /// The rule and the count of every finding.
    #[track_caller]
    pub(crate) fn finds(&self, wanted: &[(Rule, u64)]) -> &Self {
        let found: Vec<_> = self.report().findings.iter().map(|it| (it.rule, it.count)).collect();
        assert_eq!(found, wanted, "{}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn prints(&self, text: &str) -> &Self {
        assert_eq!(self.stdout, text, "{}", self.stderr);
        self
    }
}
