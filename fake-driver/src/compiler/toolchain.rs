//! Finding a compiler, and the commands that each takes.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, io};

use super::SOURCE;
use crate::profile::Spec;

pub(super) const OUTPUT: &str = "module.spv";

/// LLVM's own passes are left out, since they can make instructions that the translator refuses. So
/// is the short table of built-in functions, which lacks Intel's. Without GNU's meaning of `inline`,
/// such a function would have no definition.
const CLANG: &str = "-c -target spir64 -emit-llvm -O2 -Xclang -disable-llvm-passes -gline-tables-only \
    -cl-no-stdinc -Xclang -finclude-default-header -fgnu89-inline -fno-color-diagnostics -I.";
const TRANSLATOR: &str = "--spirv-max-version=1.4 --spirv-ext=+SPV_INTEL_subgroups";
/// With no device, or one without images, version 22.43 cannot compile OpenCL C 3.0.
const OCLOC: &str = "compile -device tgllp -spv_only -output module -output_no_suffix";
/// How the lines start that ocloc prints besides the log. Its `-q` would hide the log too.
pub(super) const CHATTER: [&str; 3] = ["Build succeeded", "Build failed with", "Command was:"];

#[derive(Debug)]
pub(super) enum Toolchain {
    Llvm {
        clang: PathBuf,
        translator: PathBuf,
    },
    /// Intel's offline compiler.
    Ocloc(PathBuf),
}

impl Toolchain {
    /// The newest pair of LLVM's tools with a version in their names, or else the one without.
    pub(super) fn find() -> Option<Self> {
        let path = env::var_os("PATH")?;
        let find =
            |name: &str| env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file());
        let suffixes = (14..=30).rev().map(|version| format!("-{version}"));
        let llvm = suffixes.chain([String::new()]).find_map(|suffix| {
            let translator = find(&format!("llvm-spirv{suffix}"))?;
            Some(Self::Llvm { clang: find(&format!("clang{suffix}"))?, translator })
        });
        llvm.or_else(|| find("ocloc").map(Self::Ocloc))
    }

    /// The commands that make [`OUTPUT`] from [`SOURCE`], both in `folder`.
    pub(super) fn commands(&self, folder: &Path, flags: &[String], spec: &Spec) -> Vec<Command> {
        let command = |program: &Path, words: &str| {
            let mut command = Command::new(program);
            command.args(words.split_whitespace());
            command
        };
        let (source, bitcode) = (folder.join(SOURCE), folder.join("module.bc"));
        let sign = if spec.has_fp64 { '+' } else { '-' };
        let doubles = format!("-cl-ext={sign}cl_khr_fp64,{sign}__opencl_c_fp64");
        match self {
            Self::Llvm { clang, translator } => {
                let (mut front, mut back) =
                    (command(clang, CLANG), command(translator, TRANSLATOR));
                if needs_typed_pointers(clang) {
                    front.args(["-Xclang", "-no-opaque-pointers"]);
                }
                front.args(["-Xclang", &doubles]).args(flags).arg(source).arg("-o").arg(&bitcode);
                back.arg(bitcode).arg("-o").arg(folder.join(OUTPUT));
                vec![front, back]
            }
            Self::Ocloc(ocloc) => {
                let quoted = |it: &String| {
                    if it.contains(' ') {
                        format!("{} \"{}\"", &it[..2], &it[2..])
                    } else {
                        it.clone()
                    }
                };
                let options =
                    format!("-g -I. {}", Vec::from_iter(flags.iter().map(quoted)).join(" "));
                let mut only = command(ocloc, OCLOC);
                only.arg("-file").arg(source).arg("-out_dir").arg(folder).args([
                    "-options",
                    &options,
                    "-internal_options",
                    &doubles,
                ]);
                vec![only]
            }
        }
    }
}

/// Versions 15 and 16 make opaque pointers by default, which their translators cannot read yet.
fn needs_typed_pointers(clang: &Path) -> bool {
    let mut command = Command::new(clang);
    let child = isolated(&mut command).arg("-dumpversion").stdout(Stdio::piped()).spawn();
    child.is_ok_and(|mut child| {
        let version = child.stdout.take().and_then(|out| io::read_to_string(out).ok());
        // The program may have reaped it.
        let _ = child.wait();
        version.is_some_and(|it| it.starts_with("15.") || it.starts_with("16."))
    })
}

/// What the program has preloaded, a sanitizer or this very library, is not for the compiler.
pub(super) fn isolated(command: &mut Command) -> &mut Command {
    command.env_remove("LD_PRELOAD").stdin(Stdio::null())
}
