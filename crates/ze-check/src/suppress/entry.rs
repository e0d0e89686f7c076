//! One `[[suppress]]` table, and which findings it matches.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;
use ze_report::{Finding, Frame, ObjectKind, Rule, Site};

/// How many frames a generated entry names: enough to see past a wrapper or two.
const GENERATED_DEPTH: usize = 4;

/// Matches the findings that meet all of its conditions.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[suppress]] table")]
pub(super) struct Entry {
    reason: Option<String>,
    rule: Option<Rule>,
    kind: Option<ObjectKind>,
    message: Option<String>,
    frame: Option<String>,
    library: Option<String>,
    /// How the first backtrace begins, as it is printed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stack: Vec<String>,
}

impl Entry {
    /// A narrow entry that still matches once lines have moved.
    pub(super) fn for_finding(finding: &Finding) -> Self {
        let names = first_backtrace(finding).map_while(|frame| {
            frame.bare_function().or(frame.file.as_deref()).or(frame.library.as_deref())
        });
        Self {
            reason: Some(finding.message.clone()),
            rule: Some(finding.rule),
            kind: finding.kind,
            stack: names.take(GENERATED_DEPTH).map(str::to_owned).collect(),
            ..Self::default()
        }
    }

    pub(super) fn flaw(&self) -> Option<&'static str> {
        if *self == (Self { reason: self.reason.clone(), ..Self::default() }) {
            Some("this entry would hide every finding; give it a rule, kind, frame or library")
        } else if self.frame.iter().chain(&self.library).chain(&self.stack).any(String::is_empty) {
            Some("this entry has an empty name")
        } else {
            None
        }
    }

    pub(super) fn matches(&self, finding: &Finding) -> bool {
        let frames = || finding.sites.iter().flat_map(|site| &site.frames);
        let mut stack = first_backtrace(finding);
        let is_next = |pattern: &String| {
            let names = stack.next().map(|frame| [frame_names(frame), library_names(frame)]);
            any_matches(pattern, names.into_iter().flatten().flatten())
        };
        self.rule.is_none_or(|rule| rule == finding.rule)
            && self.kind.is_none_or(|kind| Some(kind) == finding.kind)
            && self.message.iter().all(|it| WildMatch::new(it).matches(&finding.message))
            && self.frame.iter().all(|it| any_matches(it, frames().flat_map(frame_names)))
            && self.library.iter().all(|it| any_matches(it, frames().flat_map(library_names)))
            && self.stack.iter().all(is_next)
    }
}

fn first_backtrace(finding: &Finding) -> impl Iterator<Item = &Frame> {
    finding.sites.first().into_iter().flat_map(Site::program_frames)
}

fn any_matches(pattern: &str, mut names: impl Iterator<Item = String>) -> bool {
    let pattern = WildMatch::new(pattern);
    names.any(|name| pattern.matches(&name))
}

/// What `frame` may say: the function, or the end of the file's path, with or without the line.
fn frame_names(frame: &Frame) -> Vec<String> {
    let functions = [frame.function.as_deref(), frame.bare_function()].into_iter().flatten();
    let files = frame.file.iter().flat_map(|file| endings(file));
    let lines = files.clone().filter_map(|file| Some(format!("{file}:{}", frame.line?)));
    functions.chain(files).map(str::to_owned).chain(lines).collect()
}

/// What `library` may say: its file name, with or without the version.
fn library_names(frame: &Frame) -> Vec<String> {
    let name = frame.library.as_deref();
    let unversioned = name.and_then(|name| Some(&name[..name.rfind(".so.")? + ".so".len()]));
    name.into_iter().chain(unversioned).map(str::to_owned).collect()
}

/// `a/b/c`, `b/c` and `c`.
fn endings(path: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1))
}
