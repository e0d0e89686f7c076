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
    let copy = root().join("target/soak/upstream");
    copy_checkout(&copy)?;
    let (passed, failed) = run_suite(&copy)?;
    ensure!(passed > 0 && failed == 0, "the suite does not pass without a bug");
    for bug in &BUGS {
        let path = bug.path(&copy);
        let text = fs::read_to_string(&path)?;
        fs::write(&path, bug.planted_in(&text)?)?;
        let (_, failed) = run_suite(&copy)?;
        fs::write(&path, text)?;
        ensure!(failed > 0, "no test noticed {}", bug.name);
        println!("{failed:3} tests fail with {}", bug.name);
    }
    Ok(())
}

fn copy_checkout(copy: &Path) -> Result<()> {
    let mut list = Command::new("git");
    list.args(["ls-files", "--cached", "--others", "--exclude-standard"]).current_dir(root());
    for file in workspace::read(&mut list)?.lines().filter(|file| root().join(file).exists()) {
        let target = copy.join(file);
        fs::create_dir_all(target.parent().context("a file has a folder")?)?;
        fs::copy(root().join(file), target).with_context(|| format!("cannot copy {file}"))?;
    }
    Ok(())
}

/// How many tests pass and how many fail. An edit that does not compile is an error.
fn run_suite(checkout: &Path) -> Result<(usize, usize)> {
    let suite = || {
        let mut command = cargo();
        command.current_dir(checkout).env("CARGO_TARGET_DIR", checkout.join("target"));
        command.args(["test", "-pze-suite", "--test", "suite", "--test", "fake_only"]);
        command
    };
    workspace::run(suite().args(["--no-run", "--quiet"]))?;
    let output = String::from_utf8(suite().arg("--no-fail-fast").output()?.stdout)?;
    Ok((output.matches(" ... ok\n").count(), output.matches(" ... FAILED\n").count()))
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
