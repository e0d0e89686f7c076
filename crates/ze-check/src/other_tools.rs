//! Keeps ThreadSanitizer and Valgrind from reporting the library, when the program runs under one.
//!
//! Neither can see Rust's locks, and Valgrind takes the library's tables, which live until the end,
//! for leaks.

use std::ffi::OsString;
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::scratch::Scratch;

/// A kind of Valgrind's errors, and the lines that come before the library's frame.
const VALGRIND: [(&str, &[&str]); 8] = [
    // The library asks the kernel whether a page is mapped, and Valgrind takes that for a read.
    ("Memcheck:Param", &["msync(start)", "fun:*"]),
    ("Memcheck:Leak", &["fun:*"]),
    ("Memcheck:Leak", &["...", "fun:pthread_create*"]),
    ("Memcheck:Leak", &["...", "fun:__cxa_thread_atexit_impl"]),
    ("Helgrind:Race", &[]),
    ("Helgrind:Race", &["fun:*"]),
    ("drd:ConflictingAccess", &[]),
    ("drd:ConflictingAccess", &["fun:*"]),
];

/// The variables to set, with the user's own values in them.
pub(crate) struct OtherTools(Vec<(&'static str, OsString)>);

impl OtherTools {
    pub(crate) fn prepare(scratch: &Scratch) -> Result<Self> {
        let library = scratch.library().display().to_string();
        let entries = VALGRIND.map(|(kind, frames)| {
            let lines = [&["{", "ze-check", kind], frames, &[&format!("obj:{library}"), "}\n"]];
            lines.concat().join("\n")
        });
        let file = scratch.add("valgrind.supp", entries.concat())?;
        let mut variables =
            vec![extended("VALGRIND_OPTS", &format!("--suppressions={}", file.display()))];

        // It reads only one file. If the user's is not to be found from here, that one wins.
        if let Some(own) =
            users_thread_sanitizer_file().map_or(Some(Vec::new()), |it| fs::read(it).ok())
        {
            // A fault's handler makes a finding, and asks for the thread's stack. Both allocate.
            let ours =
                format!("called_from_lib:{library}\nsignal:{library}\nsignal:pthread_*attr_\n");
            let file = scratch.add("tsan.supp", [ours.as_bytes(), &own].concat())?;
            variables.push(extended("TSAN_OPTIONS", &format!("suppressions={}", file.display())));
        }
        Ok(Self(variables))
    }

    pub(crate) fn quieten(&self, command: &mut Command) {
        command.envs(self.0.iter().cloned());
    }
}

fn extended(variable: &'static str, option: &str) -> (&'static str, OsString) {
    let mut value = env::var_os(variable).unwrap_or_default();
    value.push(if value.is_empty() { "" } else { " " });
    value.push(option);
    (variable, value)
}

fn users_thread_sanitizer_file() -> Option<String> {
    let options = env::var("TSAN_OPTIONS").ok()?;
    let is_separator = |it: char| it.is_whitespace() || ":,".contains(it);
    let starts_option = |at: usize| options[..at].chars().next_back().is_none_or(is_separator);
    let (at, key) = options.rmatch_indices("suppressions=").find(|&(at, _)| starts_option(at))?;
    let value = &options[at + key.len()..];
    let path = match value.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(&value[..1]).next(),
        None => value.split(is_separator).next(),
    };
    path.filter(|path| !path.is_empty()).map(str::to_owned)
}
