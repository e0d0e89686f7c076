//! Shows that the suite can fail, by putting five bugs of Intel's SYCL runtime into ours.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace::{self, cargo, root};

/// One bug, as an edit of a file under `crates/ze-runtime/src`.
struct Bug {
    name: &'static str,
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
}

const BUGS: [Bug; 5] = [
    Bug {
        name: "intel/llvm#2838, a partly used pool is never destroyed",
        file: "raw/event.rs",
        right: "if self.object.destroy() {",
        wrong: "if self.index == 0 && !vacant.is_empty() { std::mem::forget(Arc::clone(&pool)); }
                if self.object.destroy() {",
    },
    Bug {
        name: "intel/llvm#6073, only a wait cleans up after a command",
        file: "queue/submit.rs",
        right: "if self.state.make_room(",
        wrong: "if false && self.state.make_room(",
    },
    Bug {
        name: "intel/llvm#8792, borrowed memory keeps its context",
        file: "memory/supplier.rs",
        right: "Memory::Whole(_) => None,",
        wrong: "borrowed @ Memory::Whole(_) => { std::mem::forget(borrowed); None }",
    },
    Bug {
        name: "intel/llvm#3334, a list that was waited for is never released",
        file: "progress/submitter.rs",
        right: "self.spare.push(",
        wrong: "std::mem::forget(",
    },
    Bug {
        name: "intel/llvm#17375, memory is freed under a later indirect kernel",
        file: "memory/reclaimer.rs",
        right: "return Some(block);",
        wrong: "return unsafe { block.free(FreeCall::Plain) };",
    },
];

impl Bug {
    /// The file's text with the bug in it.
    fn planted_in(&self, text: &str) -> Result<String> {
        let (Self { file, right, .. }, places) = (self, text.matches(self.right).count());
        ensure!(places == 1, "`{right}` is in {file} {places} times; mend this bug's edit");
        Ok(text.replace(right, self.wrong))
    }

    fn path(&self, checkout: &Path) -> PathBuf {
        checkout.join("crates/ze-runtime/src").join(self.file)
    }
}

pub(super) fn run() -> Result<()> {
    let copy = root().join("target/soak/upstream/checkout");
    copy_checkout(&copy)?;
    let Outcome { passed, is_green, .. } = run_suite(&copy)?;
    ensure!(passed > 0 && is_green, "the suite does not pass without a bug");
    for bug in &BUGS {
        let path = bug.path(&copy);
        let text = fs::read_to_string(&path)?;
        fs::write(&path, bug.planted_in(&text)?)?;
        let Outcome { failed, is_green, .. } = run_suite(&copy)?;
        fs::write(&path, text)?;
        ensure!(!is_green, "no test noticed {}", bug.name);
        match failed {
            0 => println!("the suite crashes or hangs with {}", bug.name),
            _ => println!("{failed:3} tests fail with {}", bug.name),
        }
    }
    Ok(())
}

fn copy_checkout(copy: &Path) -> Result<()> {
    if copy.exists() {
        fs::remove_dir_all(copy)?;
    }
    let mut list = Command::new("git");
    list.args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).current_dir(root());
    let files = workspace::read(&mut list)?;
    for file in files.split_terminator('\0').filter(|file| root().join(file).is_file()) {
        let target = copy.join(file);
        fs::create_dir_all(target.parent().context("a file has a folder")?)?;
        fs::copy(root().join(file), target).with_context(|| format!("cannot copy {file}"))?;
    }
    Ok(())
}

struct Outcome {
    passed: usize,
    failed: usize,
    /// False after a crash or a hang too, which counts as no test's failure.
    is_green: bool,
}

/// An edit that does not compile is an error.
fn run_suite(checkout: &Path) -> Result<Outcome> {
    let suite = || {
        let mut command = cargo();
        command.current_dir(checkout).env("CARGO_TARGET_DIR", checkout.with_file_name("target"));
        command.args(["--config", "target.'cfg(all())'.runner = 'timeout 600'"]);
        command.args(["test", "-pze-suite", "--test", "suite", "--test", "fake_only"]);
        command
    };
    workspace::run(suite().args(["--no-run", "--quiet"]))?;
    let output = suite().arg("--no-fail-fast").output()?;
    let text = String::from_utf8(output.stdout)?;
    let [passed, failed] = [" ... ok\n", " ... FAILED\n"].map(|it| text.matches(it).count());
    Ok(Outcome { passed, failed, is_green: output.status.success() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bug_still_has_its_place_in_the_runtime() {
        for bug in &BUGS {
            let text = fs::read_to_string(bug.path(root())).unwrap();
            assert_ne!(bug.planted_in(&text).unwrap(), text);
        }
    }
}
