//! `xtask bench` from its options to its files, on a bundle whose programs are scripts.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    /// It has the bundle, and a `baseline.json` in which the runtime took 100 ns.
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/measure.sh");
        for name in ["probe", "backends"] {
            symlink(&script, folder.0.path().join(name)).unwrap();
        }
        folder.bench(100, "--out=baseline.json").unwrap();
        folder
    }

    /// A run in which the runtime takes so long. An error is what it printed.
    fn bench(&self, nanoseconds: u32, options: &str) -> Result<(), String> {
        let mut xtask = Command::new(env!("CARGO_BIN_EXE_xtask"));
        xtask.current_dir(&self.0).env("RUNTIME_NANOSECONDS", nanoseconds.to_string());
        xtask.args(["bench", "--prebuilt=.", "--backend=fake"]).args(options.split(' '));
        let output = xtask.output().unwrap();
        output.status.success().then_some(()).ok_or(String::from_utf8(output.stderr).unwrap())
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

/// The workflow uploads these files after a failure too.
#[test]
fn a_regression_fails_the_run_and_its_results_are_written() {
    let folder = Folder::new();
    let options = "--out=bench.json --plot=bench.svg --baseline=baseline.json";
    let error = folder.bench(200, options).unwrap_err();
    assert!(error.contains("launch/runtime over launch/driver is 100% worse"), "{error}");
    assert!(folder.read("bench.json").contains(r#""value": 200.0"#));
    assert!(folder.read("bench.svg").contains(">launch<"));
}

#[test]
fn only_results_that_pass_replace_the_baseline() {
    let folder = Folder::new();
    let before = folder.read("baseline.json");
    folder.bench(200, "--out=baseline.json --baseline=./baseline.json").unwrap_err();
    for options in ["--baseline=./baseline.json --plot=baseline.json", "--out=new --plot=./new"] {
        let error = folder.bench(100, options).unwrap_err();
        assert!(error.contains("another option names that file"), "{error}");
    }
    assert_eq!(folder.read("baseline.json"), before);

    folder.bench(90, "--out=baseline.json --baseline=./baseline.json").unwrap();
    assert!(folder.read("baseline.json").contains(r#""value": 90.0"#));
}
