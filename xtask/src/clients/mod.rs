//! `cargo xtask clients`: unmodified SYCL, OpenMP, dpctl and dpnp programs under `ze-check`.

mod checks;
pub(crate) mod install;

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::checks::{Check, Program, sources};
use crate::workspace;
use crate::ze_check::{self, Tally};

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Run only the checks whose names contain this, such as "dpnp" or "on v2"
    filter: Option<String>,

    /// Where to install the clients (about 6 GB) and build the programs
    #[arg(long, value_name = "DIR", default_value = "target/clients")]
    cache: PathBuf,

    /// Use this prefix, which has icpx and OpenMP offload, instead of installing one
    #[arg(long, value_name = "DIR")]
    compiler: Option<PathBuf>,

    /// Use this virtual environment, which has dpctl and dpnp, instead of installing one
    #[arg(long, value_name = "DIR")]
    python: Option<PathBuf>,

    #[command(flatten)]
    ze_check: ze_check::Choice,

    /// Further options for ze-check, such as --schedule=eager
    #[arg(last = true, value_name = "OPTIONS")]
    ze_check_options: Vec<String>,
}

/// Everything that the checks run with.
struct Clients<'a> {
    options: &'a Options,
    ze_check: PathBuf,
    compiler: PathBuf,
    python: PathBuf,
    programs: PathBuf,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut checks = checks::all();
    let filter = options.filter.as_deref().unwrap_or_default();
    checks.retain(|check| check.name.contains(filter));
    ensure!(!checks.is_empty(), "no check's name contains `{filter}`");
    let clients = Clients::prepare(options, &checks)?;
    let mut tally = Tally::default();
    checks.iter().for_each(|check| tally.record(&check.name, clients.run(check)));
    tally.finish()
}

impl<'a> Clients<'a> {
    /// Installs only what `checks` need.
    fn prepare(options: &'a Options, checks: &[Check]) -> Result<Self> {
        let cache = path::absolute(&options.cache)?;
        let given = |path: &Option<PathBuf>| path.as_deref().map(path::absolute).transpose();
        let [compiler, python] = install::prefixes(&cache);
        let clients = Self {
            options,
            ze_check: options.ze_check.program("release")?,
            compiler: given(&options.compiler)?.unwrap_or(compiler),
            python: given(&options.python)?.unwrap_or(python),
            programs: cache.join("ze-programs"),
        };
        fs::create_dir_all(&clients.programs)?;
        let is_python = |check: &Check| matches!(check.program, Program::Python(_));
        if options.compiler.is_none() && !checks.iter().all(is_python) {
            install::compiler(&clients.compiler)?;
        }
        if options.python.is_none() && checks.iter().any(is_python) {
            install::python(&clients.python)?;
        }
        Ok(clients)
    }

    fn run(&self, check: &Check) -> Result<()> {
        let mut command = Command::new(&self.ze_check);
        command.current_dir(sources()).envs(check.environment.iter().copied());
        command.arg("--timeout=300").args(&self.options.ze_check_options);
        let (prefix, mut program) = match check.program {
            Program::SyclLs => (&self.compiler, vec![self.compiler.join("bin/sycl-ls")]),
            Program::Sycl(source) => (&self.compiler, vec![self.compile_sycl(source)?]),
            Program::OpenMp(source) => {
                let flags = ["-O2", "-fiopenmp", "-fopenmp-targets=spir64", "-lm"];
                (&self.compiler, vec![self.compile("icx", source, &flags)?])
            }
            Program::Python(script) => {
                (&self.python, vec![self.python.join("bin/python"), script.into()])
            }
        };
        program.extend(check.argument.map(PathBuf::from));
        command.env("LD_LIBRARY_PATH", prefix.join("lib"));
        check.judge(&ze_check::run(&mut command, &program)?)
    }

    fn compile_sycl(&self, source: &str) -> Result<PathBuf> {
        match source {
            "sycl/planted.cpp" => self.compile("icpx", source, &["-fsycl", "-O0", "-g"]),
            "sycl/kernels.cpp" => {
                self.compile("icpx", source, &["-fsycl", "-O2", "-fp-model=precise"])
            }
            // The compiler's own system root lacks Level Zero, so this takes Debian's libze-dev.
            "sycl/interop.cpp" => {
                let loader =
                    workspace::read(Command::new("cc").arg("-print-file-name=libze_loader.so"))?;
                let flags = ["-fsycl", "-O2", "-g", "-idirafter/usr/include", loader.trim()];
                self.compile("icpx", source, &flags)
            }
            _ => self.compile("icpx", source, &["-fsycl", "-O2"]),
        }
    }

    /// Builds `source`, unless the program is newer than it and than the header that they share.
    fn compile(&self, compiler: &str, source: &str, flags: &[&str]) -> Result<PathBuf> {
        let source = sources().join(source);
        let program = self.programs.join(source.file_stem().context("a source has a name")?);
        let changed = |path: &Path| path.metadata().and_then(|it| it.modified()).ok();
        if changed(&program) < changed(&source).max(changed(&sources().join("sycl/expect.hpp"))) {
            let mut command = Command::new(self.compiler.join("bin").join(compiler));
            command.env("LD_LIBRARY_PATH", self.compiler.join("lib"));
            command.args(["-Wall", "-Wextra", "-Werror"]).arg(&source).args(flags);
            workspace::run(command.arg("-o").arg(&program))?;
        }
        Ok(program)
    }
}
