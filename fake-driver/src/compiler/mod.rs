//! Turns OpenCL C into SPIR-V, by running a compiler that the user has installed.

mod flags;
mod toolchain;

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Command;

use toolchain::Toolchain;

use crate::profile::Spec;

pub(crate) const TO_INSTALL: &str = "install clang and llvm-spirv of one version (on Debian 12, \
    `apt install clang-15 llvm-spirv-15`), or Intel's ocloc";

/// What logs and findings call the source.
const SOURCE: &str = "module.cl";

pub(crate) struct Compiled {
    pub spirv: Vec<u8>,
    /// The compiler's warnings.
    pub log: String,
}

pub(crate) enum Failure {
    NoCompiler,
    /// The source or its flags are wrong. This is the build log.
    Source(String),
    /// A tool failed, which says nothing about the source.
    Tool(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Tool(format!("its temporary files cannot be used: {error}"))
    }
}

/// Compiles `source` with the build `flags` of the API, for the device of `spec`.
pub(crate) fn compile(source: &[u8], flags: &str, spec: &Spec) -> Result<Compiled, Failure> {
    let toolchain = Toolchain::find().ok_or(Failure::NoCompiler)?;
    let flags = flags::for_compiler(flags).map_err(Failure::Source)?;
    let folder = tempfile::Builder::new().prefix("ze-fake.").tempdir()?;
    let (folder, mut log) = (folder.path(), String::new());
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    fs::write(
        folder.join(SOURCE),
        [format!("#line 1 \"{SOURCE}\"\n").as_bytes(), source].concat(),
    )?;
    for (index, command) in toolchain.commands(folder, &flags, spec).iter_mut().enumerate() {
        let exit_code = run(command, folder, &mut log)?;
        let program = command.get_program().display();
        match exit_code {
            Some(0) => {}
            // Only the first tool judges the source. What a later one refuses, a driver may take.
            Some(_) if index == 0 && log.contains("error") => return Err(Failure::Source(log)),
            _ => return Err(Failure::Tool(format!("{program} failed\n{log}"))),
        }
    }
    match fs::read(folder.join(toolchain::OUTPUT)) {
        Ok(spirv) => Ok(Compiled { spirv, log }),
        Err(_) => Err(Failure::Source(log)),
    }
}

/// Runs `command`, adds what it prints to `log`, and gives its exit code unless it was killed.
fn run(command: &mut Command, folder: &Path, log: &mut String) -> Result<Option<i32>, Failure> {
    let printed = folder.join("log");
    let file = File::create(&printed)?;
    toolchain::isolated(command).stdout(file.try_clone()?).stderr(file);
    let mut child = command.spawn().map_err(|error| {
        Failure::Tool(format!("{} cannot be run: {error}", command.get_program().display()))
    })?;
    let status = child.wait();
    let text = String::from_utf8_lossy(&fs::read(printed)?).into_owned();
    let is_log = |line: &&str| !toolchain::CHATTER.iter().any(|it| line.starts_with(it));
    log.extend(text.split_inclusive('\n').filter(is_log));
    // A program that ignores `SIGCHLD`, or reaps every child, takes the status away.
    Ok(status.map_or(Some(text.contains("error:").into()), |status| status.code()))
}
