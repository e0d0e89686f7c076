//! Lists the kernels in SPIR-V files, and anything in them that cannot be run.
//!
//! `cargo run -p ze-spirv --example inspect -- FILE...`

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use ze_spirv::{Module, Program};

fn main() -> ExitCode {
    if std::env::args_os().len() < 2 {
        eprintln!("usage: inspect FILE.spv...");
        return ExitCode::FAILURE;
    }
    let mut status = ExitCode::SUCCESS;
    for file in std::env::args_os().skip(1) {
        if let Err(error) = inspect(file.as_ref()) {
            eprintln!("{}: {error}", file.display());
            status = ExitCode::FAILURE;
        }
    }
    status
}

fn inspect(file: &Path) -> Result<(), Box<dyn Error>> {
    let program = Program::link(&[Module::parse(&std::fs::read(file)?)?]);
    for kernel in program.kernels() {
        println!("{}: {} {:?}", file.display(), kernel.name(), kernel.parameters());
        for what in kernel.unsupported() {
            println!("  cannot run {what}");
        }
    }
    Ok(())
}
