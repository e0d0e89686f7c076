//! Rebuilds the committed kernel binaries from their sources.
//!
//! Beside `NAME.cl`, each of `NAME.spv` (optimised), `NAME.debug.spv` (`-O0 -g`) and `NAME.ptx` is
//! rebuilt if it exists, as is `NAME.ptx` beside `NAME.cu`. To add one, create it empty.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace;

const OPENCL: &str = "-c -cl-std=CL2.0 -target spir64 -emit-llvm -Xclang -no-opaque-pointers";
const CUDA: &str = "-S -O2 -x cuda --cuda-device-only --cuda-gpu-arch=sm_70 -nocudainc -nocudalib";
const WARNINGS: &str = "-Wall -Wextra -Werror";
/// A source asks for more of `llvm-spirv` with a line that starts like this.
const DIRECTIVE: &str = "// llvm-spirv: ";

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Write nothing, and fail if a binary is not what its source gives
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let built = scratch.path().join("built");
    let mut stale = Vec::new();
    for source in sources()? {
        for extension in ["spv", "debug.spv", "ptx"] {
            let binary = source.with_extension(extension);
            let Ok(old) = fs::read(workspace::root().join(&binary)) else { continue };
            build(&workspace::root().join(&source), extension, &built).with_context(|| {
                format!(
                    "cannot build {} (it needs Debian's clang-15 and llvm-spirv-15)",
                    binary.display()
                )
            })?;
            if fs::read(&built)? == old {
                continue;
            }
            if options.check {
                stale.push(binary);
            } else {
                fs::copy(&built, workspace::root().join(&binary))?;
                println!("rebuilt {}", binary.display());
            }
        }
    }
    ensure!(stale.is_empty(), "out of date, run `cargo xtask kernels`: {stale:?}");
    Ok(())
}

fn sources() -> Result<Vec<PathBuf>> {
    let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.cl", "*.cu"];
    let names = workspace::read(Command::new("git").current_dir(workspace::root()).args(list))?;
    Ok(names.split_terminator('\0').map(PathBuf::from).collect())
}

fn build(source: &Path, extension: &str, output: &Path) -> Result<()> {
    // In the source's folder and by its bare name, so that no path ends up in the binary.
    let mut clang = Command::new("clang-15");
    clang.current_dir(source.parent().context("a source has a folder")?);
    let name = source.file_name().context("a source has a name")?;
    clang.args(WARNINGS.split(' '));
    if extension == "ptx" {
        if source.extension().is_some_and(|it| it == "cl") {
            clang.arg("-include").arg(workspace::root().join("tests/kernels/nvptx.h"));
        }
        return workspace::run(clang.args(CUDA.split(' ')).arg(name).arg("-o").arg(output));
    }
    let level = if extension == "spv" { "-O2" } else { "-O0 -g -fdebug-compilation-dir=." };
    let bitcode = output.with_extension("bc");
    workspace::run(
        clang.args(OPENCL.split(' ')).args(level.split(' ')).arg(name).arg("-o").arg(&bitcode),
    )?;

    let text = fs::read_to_string(source)?;
    let flags = text
        .lines()
        .find_map(|line| line.strip_prefix(DIRECTIVE))
        .unwrap_or("--spirv-max-version=1.1");
    workspace::run(
        Command::new("llvm-spirv-15")
            .args(flags.split_whitespace())
            .arg(bitcode)
            .arg("-o")
            .arg(output),
    )
}
