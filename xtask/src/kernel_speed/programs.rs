//! Builds the programs of `fake-driver/benches/kernels`, and reads what they print.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Result};

use crate::clients::install;
use crate::{workspace, ze_check};

/// What `--kernel-checks` and `taskset` are given.
#[derive(Clone, Copy)]
pub(super) struct Setting {
    pub(super) checks: &'static str,
    pub(super) cores: &'static str,
}

pub(super) struct Programs {
    ze_check: PathBuf,
    built: PathBuf,
    /// The prefixes of the SYCL compiler and of dpnp.
    clients: Option<[PathBuf; 2]>,
}

pub(super) fn source(name: &str) -> PathBuf {
    workspace::root().join("fake-driver/benches/kernels").join(name)
}

/// Reads lines of a name and `N` numbers.
pub(super) fn rows<T: FromStr, const N: usize>(text: &str) -> Result<Vec<(String, [T; N])>> {
    let row = |line: &str| {
        let (name, numbers) = line.split_once(' ')?;
        let numbers: Option<Vec<T>> = numbers.split(' ').map(|it| it.parse().ok()).collect();
        Some((name.to_owned(), numbers?.try_into().ok()?))
    };
    text.lines().map(|line| row(line).with_context(|| format!("cannot read `{line}`"))).collect()
}

impl Programs {
    pub(super) fn build(ze_check: PathBuf, cache: &Path, with_clients: bool) -> Result<Self> {
        let built = cache.join("ze-kernel-speed");
        fs::create_dir_all(&built)?;
        let plain = built.join("libplain.so");
        let compile = |compiler: &mut Command, name: &str, output: &Path, flags: &[&OsStr]| {
            compiler.args(["-O2", "-Wall", "-Wextra", "-Werror"]).arg(source(name)).args(flags);
            workspace::run(compiler.arg("-o").arg(output))
        };
        let scalar = ["-fno-tree-vectorize", "-shared", "-fPIC"].map(OsStr::new);
        compile(&mut Command::new("cc"), "plain.c", &plain, &scalar)?;
        let libraries = [plain.as_ref(), "-lze_loader".as_ref()];
        compile(&mut Command::new("cc"), "mix.c", &built.join("mix"), &libraries)
            .context("the benchmark needs Debian's libze-dev")?;

        let clients = with_clients.then(|| install::prefixes(cache));
        if let Some([compiler, python]) = &clients {
            install::compiler(compiler)?;
            install::python(python)?;
            let mut icpx = Command::new(compiler.join("bin/icpx"));
            icpx.env("LD_LIBRARY_PATH", compiler.join("lib")).arg("-fsycl");
            compile(&mut icpx, "dot.cpp", &built.join("dot"), &[plain.as_ref()])?;
        }
        Ok(Self { ze_check, built, clients })
    }

    /// For each kernel, the seconds of its plain loop and its own.
    pub(super) fn time(&self, setting: Setting) -> Result<Vec<(String, [f64; 2])>> {
        let command = |prefix: Option<&Path>| {
            let mut command = Command::new("taskset");
            command.args(["--cpu-list", setting.cores]).arg(&self.ze_check);
            command.args(["--kernel-checks", setting.checks]);
            command.envs(prefix.map(|prefix| ("LD_LIBRARY_PATH", prefix.join("lib"))));
            command
        };
        let mut text = output(command(None), &self.mix_with("time"))?;
        if let Some([compiler, python]) = &self.clients {
            text += &output(command(Some(compiler)), &[self.built.join("dot")])?;
            let script = [
                python.join("bin/python"),
                source("polynomial.py"),
                self.built.join("libplain.so"),
            ];
            text += &output(command(Some(python)), &script)?;
        }
        rows(&text)
    }

    /// What the process grows by beyond its buffers, as a share of them.
    pub(super) fn extra_memory(&self) -> Result<f64> {
        let (_, [data, growth]) = rows::<f64, 2>(&self.mix("memory")?)?.pop().context("no row")?;
        Ok(growth / data - 1.0)
    }

    /// What `mix` prints in this mode, with every check and core.
    pub(super) fn mix(&self, mode: &str) -> Result<String> {
        output(Command::new(&self.ze_check), &self.mix_with(mode))
    }

    fn mix_with(&self, mode: &str) -> [PathBuf; 3] {
        [self.built.join("mix"), source("mix.spv"), mode.into()]
    }
}

/// A time counts only if the values were right and nothing was found.
fn output(mut ze_check: Command, program: &[PathBuf]) -> Result<String> {
    let run = ze_check::run(&mut ze_check, program)?;
    run.expect_clean()?;
    Ok(run.stdout)
}
