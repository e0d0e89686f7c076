//! Suppression files: findings that are known, and are not to fail a run.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use toml::Spanned;
use ze_report::{Finding, Rule};
use ze_suppress::{Entry, Kept, Suppressions};

use crate::cli;

const VERSION: u32 = 1;

const DEFAULTS: &str = include_str!("../default-suppressions.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Option<Spanned<u32>>,
    #[serde(default)]
    suppress: Vec<Spanned<Entry>>,
}

/// Everything that the options excuse.
pub(crate) fn read(options: &cli::Known) -> Result<Suppressions> {
    let mut suppressions = Suppressions::default();
    for path in &options.suppressions {
        suppressions.entries.extend(parse(path, &read_bytes(path)?)?);
    }
    if !options.no_default_suppressions {
        suppressions.defaults = parse(Path::new("the defaults"), DEFAULTS.as_bytes())?;
    }
    let Kept { most, by_kind } = &mut suppressions.kept;
    for &(kind, count) in &options.allow_kept {
        *kind.map_or(&mut *most, |kind| by_kind.entry(kind).or_default()) = count;
    }
    Ok(suppressions)
}

fn only(entries: Vec<Entry>) -> Suppressions {
    Suppressions { entries, ..Suppressions::default() }
}

/// A suppression file to add to. What it holds already stays as it is.
pub(crate) struct Generator {
    path: PathBuf,
    file: fs::File,
    known: Suppressions,
}

impl Generator {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // It can also be new, or a stream such as /dev/stdout.
        let bytes = if path.is_file() { read_bytes(path)? } else { Vec::new() };
        let known = only(parse(path, &bytes)?);
        ensure!(
            parse(path, &[&bytes[..], b"\n[[suppress]]\nrule = 'leak'"].concat()).is_ok(),
            "{}: TOML cannot add to `suppress = [...]`; write its entries as [[suppress]] tables",
            cannot("write", path)
        );
        let file = OpenOptions::new().append(true).create(true).open(path);
        let file = file.with_context(|| cannot("write", path))?;
        Ok(Self { path: path.to_owned(), file, known })
    }

    pub(crate) fn add<'a>(mut self, findings: impl Iterator<Item = &'a Finding>) -> Result<()> {
        let mut text = match self.file.metadata()?.len() {
            0 => format!("version = {VERSION}\n"),
            _ => String::new(),
        };
        // An entry for a limit would hide whatever that limit hides in later runs.
        for finding in findings.filter(|finding| finding.rule != Rule::Incomplete) {
            if !self.known.cover(finding) {
                let entry = Entry::for_finding(finding);
                text += &format!("\n[[suppress]]\n{}", toml::to_string(&entry)?);
                self.known.entries.push(entry);
            }
        }
        self.file.write_all(text.as_bytes()).with_context(|| cannot("write", &self.path))
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| cannot("read", path))
}

fn cannot(verb: &str, path: &Path) -> String {
    format!("cannot {verb} the suppressions in {}", path.display())
}

fn parse(path: &Path, bytes: &[u8]) -> Result<Vec<Entry>> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mistake = |offset: usize, message: &str| {
        let line = bytes[..offset].split(|&byte| byte == b'\n').count();
        anyhow!("{}:{line}: {message}\n  on line {line}: {}", path.display(), quote(bytes, line))
    };
    let text = str::from_utf8(bytes).map_err(|error| {
        mistake(error.valid_up_to(), "this is not UTF-8; save the file as that")
    })?;
    let file: File = toml::from_str(text)
        .map_err(|error| mistake(error.span().map_or(0, |span| span.start), error.message()))?;
    if let Some(version) = file.version.filter(|version| *version.get_ref() != VERSION) {
        bail!(mistake(version.span().start, &format!("this release reads version {VERSION}")));
    }
    let checked = file.suppress.into_iter().map(|entry| match entry.get_ref().flaw() {
        Some(flaw) => Err(mistake(entry.span().start, flaw)),
        None => Ok(entry.into_inner()),
    });
    checked.collect()
}

/// The start of a line, made safe to print.
fn quote(bytes: &[u8], line: usize) -> String {
    let line = bytes.split(|&byte| byte == b'\n').nth(line - 1).unwrap_or_default();
    String::from_utf8_lossy(line).chars().filter(|it| !it.is_control()).take(100).collect()
}

#[cfg(test)]
mod tests {
    use ze_report::{Frame, ObjectKind};

    use super::*;

    fn read(bytes: &[u8]) -> Result<Suppressions> {
        parse(Path::new("known.toml"), bytes).map(only)
    }

    fn leak() -> Finding {
        let cache = Frame::new("cache::grow(int)").with_library("libcache.so.2");
        let main = Frame::new("main").with_source("/home/me/src/app.c", 22).with_library("app");
        Finding::new(Rule::Leak, "an event leaked")
            .with_kind(ObjectKind::Event)
            .with_site("created at", [cache, main])
    }

    #[test]
    fn an_entry_matches_when_all_its_conditions_do() {
        for (conditions, covered) in [
            ("rule = 'leak'\nkind = 'event'", true),
            ("rule = 'leak'\nkind = 'fence'", false),
            ("rule = 'deadlock'\nframe = 'main'", false),
            ("message = 'an event *'", true),
            ("message = 'an event'", false),
            ("frame = 'cache::grow'", true),
            ("frame = 'cache::*'", true),
            ("frame = 'grow'", false),
            ("frame = 'src/app.c'", true),
            ("frame = 'app.c:22'", true),
            ("frame = 'app.c:2'", false),
            ("library = 'libcache.so'\nframe = 'main'", true),
            ("library = 'libother*'", false),
            ("stack = ['cache::grow', 'app.c:22']", true),
            ("stack = ['libcache.so']", true),
            ("caller = 'libcache.so'", true),
            ("caller = 'app'", false),
            ("process_library = 'libcache.*'", true),
            ("process_library = 'libother.so'", false),
            ("rule = 'leak'\nat_most = 1", true),
            ("rule = 'leak'\nat_most = 0", false),
            ("rule = 'leak'\nunless_leaked = 'context'", true),
            ("rule = 'leak'\nunless_leaked = 'event'", false),
            ("stack = ['main']", false),
            ("stack = ['cache::grow', 'main', '*']", false),
        ] {
            let file = read(format!("[[suppress]]\n{conditions}").as_bytes()).unwrap();
            assert_eq!(file.cover(&leak()), covered, "{conditions}");
        }
    }

    #[test]
    fn each_default_has_a_reason_and_needs_a_runtimes_frame() {
        let defaults = read(DEFAULTS.as_bytes()).unwrap();
        assert!(defaults.entries.iter().all(|entry| entry.reason.is_some()));
        for entry in DEFAULTS.split("[[suppress]]").skip(1) {
            let has = |key| entry.contains(&format!("\n{key} = "));
            assert!(has("rule") && (has("caller") || has("frame")), "{entry}");
        }
    }

    #[test]
    fn version_1_reads_with_a_byte_order_mark_and_crlf() {
        let sample = include_str!("../tests/samples/suppressions-v1.toml");
        for text in [sample.to_owned(), format!("\u{feff}{}", sample.replace('\n', "\r\n"))] {
            let file = read(text.as_bytes()).unwrap();
            assert_eq!(file.entries.len(), 2);
            assert!(file.cover(&leak()));
        }
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for (bytes, start) in [
            (&b"[[suppress]]\r\nrule = 'laek'"[..], "known.toml:2: unknown variant `laek`"),
            (b"[[suppress]]\n\nfile = 'app.c'", "known.toml:3: unknown field `file`"),
            (b"[[suppress]]\nframe = 'main", "known.toml:2: "),
            (b"\n[[suppress]]\nreason = 'all'", "known.toml:2: this entry would hide every"),
            (b"[[suppress]]\nframe = ''", "known.toml:1: this entry has an empty"),
            (b"# new\nversion = 2", "known.toml:2: this release reads version 1"),
            (b"\n\n# caf\xe9", "known.toml:3: this is not UTF-8"),
        ] {
            let error = read(bytes).unwrap_err().to_string();
            assert!(error.starts_with(start), "{error}");
        }
    }
}
