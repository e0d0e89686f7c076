//! One `[[suppress]]` table, and which findings it matches.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;
use ze_report::{Finding, Frame, ObjectKind, Rule, Site};

/// How many frames a generated entry names: enough to see past a wrapper or two.
const GENERATED_DEPTH: usize = 4;

/// Matches the findings that meet all of its conditions.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[suppress]] table")]
pub struct Entry {
    /// Why those findings do not count.
    pub reason: Option<String>,
    rule: Option<Rule>,
    kind: Option<ObjectKind>,
    message: Option<String>,
    frame: Option<String>,
    library: Option<String>,
    /// How the first backtrace begins, as it is printed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    stack: Vec<String>,
    /// The library that itself made the call, in every backtrace.
    caller: Option<String>,
    /// A library in a backtrace of any finding of the same process.
    process_library: Option<String>,
    /// A kind of which the same process has leaked nothing.
    unless_leaked: Option<ObjectKind>,
    /// The highest count of one process for one backtrace.
    at_most: Option<u64>,
}

/// What an entry may ask about all findings of a process.
#[derive(Default)]
pub(crate) struct Process<'a> {
    libraries: BTreeSet<&'a str>,
    leaked: BTreeSet<ObjectKind>,
    /// A finding that several tests make is one for each of them. This is their sum.
    counts: HashMap<(Rule, Option<&'a Site>), u64>,
}

impl<'a> Process<'a> {
    pub(crate) fn of(findings: impl Iterator<Item = &'a Finding>) -> Self {
        let mut process = Self::default();
        for finding in findings {
            let frames = finding.sites.iter().flat_map(|site| &site.frames);
            process.libraries.extend(frames.filter_map(|frame| frame.library.as_deref()));
            process.leaked.extend(finding.kind.filter(|_| finding.rule == Rule::Leak));
            let count = process.counts.entry(place(finding)).or_default();
            *count = count.saturating_add(finding.count);
        }
        process
    }
}

fn place(finding: &Finding) -> (Rule, Option<&Site>) {
    (finding.rule, finding.sites.first())
}

impl Entry {
    /// A narrow entry that still matches once lines have moved.
    pub fn for_finding(finding: &Finding) -> Self {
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

    /// What is wrong with it, if anything.
    pub fn flaw(&self) -> Option<&'static str> {
        let libraries = [&self.library, &self.caller, &self.process_library].into_iter().flatten();
        let &Self { at_most, unless_leaked, .. } = self;
        if *self
            == (Self { reason: self.reason.clone(), at_most, unless_leaked, ..Self::default() })
        {
            Some("this entry would hide every finding; give it a rule, kind, frame or library")
        } else if self.frame.iter().chain(libraries).chain(&self.stack).any(String::is_empty) {
            Some("this entry has an empty name")
        } else {
            None
        }
    }

    pub(crate) fn matches(&self, finding: &Finding, process: &Process) -> bool {
        let frames = || finding.sites.iter().flat_map(|site| &site.frames);
        let own_libraries = || frames().filter_map(|frame| frame.library.as_deref());
        let mut stack = first_backtrace(finding);
        let is_next = |pattern: &String| {
            stack.next().is_some_and(|frame| {
                any_matches(pattern, frame_names(frame))
                    || any_library_matches(pattern, frame.library.as_deref())
            })
        };
        let is_caller = |pattern: &String| {
            // A backtrace inside a kernel or a script has no library.
            let callers = finding.sites.iter().filter_map(|it| it.frames.first()?.library.as_ref());
            let mut callers = callers.peekable();
            callers.peek().is_some()
                && callers.all(|it| any_library_matches(pattern, [it.as_str()]))
        };
        // Findings that were lost could be anything, so only an entry that says so excuses that.
        let is_loss = finding.rule == Rule::Incomplete && finding.is_error();
        self.rule.map_or(!is_loss, |rule| rule == finding.rule)
            && self.kind.is_none_or(|kind| Some(kind) == finding.kind)
            && self.at_most.is_none_or(|most| process.counts[&place(finding)] <= most)
            && self.unless_leaked.is_none_or(|kind| !process.leaked.contains(&kind))
            && self.caller.iter().all(is_caller)
            && self.message.iter().all(|it| WildMatch::new(it).matches(&finding.message))
            && self.frame.iter().all(|it| any_matches(it, frames().flat_map(frame_names)))
            && self.library.iter().all(|it| any_library_matches(it, own_libraries()))
            && self
                .process_library
                .iter()
                .all(|it| any_library_matches(it, process.libraries.iter().copied()))
            && self.stack.iter().all(is_next)
    }
}

fn first_backtrace(finding: &Finding) -> impl Iterator<Item = &Frame> {
    finding.sites.first().into_iter().flat_map(Site::program_frames)
}

fn any_matches(pattern: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> bool {
    let pattern = WildMatch::new(pattern);
    names.into_iter().any(|name| pattern.matches(name.as_ref()))
}

/// What `frame` may say: the function, or the end of the file's path, with or without the line.
fn frame_names(frame: &Frame) -> Vec<String> {
    let functions = [frame.function.as_deref(), frame.bare_function()].into_iter().flatten();
    let files = frame.file.iter().flat_map(|file| endings(file));
    let lines = files.clone().filter_map(|file| Some(format!("{file}:{}", frame.line?)));
    functions.chain(files).map(str::to_owned).chain(lines).collect()
}

/// A library goes by its file name, with or without the version.
fn any_library_matches<'a>(pattern: &str, libraries: impl IntoIterator<Item = &'a str>) -> bool {
    let unversioned = |name: &'a str| Some(&name[..name.rfind(".so.")? + ".so".len()]);
    any_matches(pattern, libraries.into_iter().flat_map(|it| [Some(it), unversioned(it)]).flatten())
}

/// `a/b/c`, `b/c` and `c`.
fn endings(path: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1))
}
