//! The whole text of each rule's findings, compared with `wording/RULE.txt`.
//!
//! After a change of words that you mean, run with `UPDATE_EXPECT=1` and read the difference.

use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use ze_fake::Settings;
use ze_report::{Finding, Frame, Rule};

use crate::gpu::*;

mod annotated;
mod calls;
mod inside;
mod work;

/// What a program does wrong, in words and as code.
type Shape<'a> = (&'a str, &'a dyn Fn(&Gpu));

#[track_caller]
fn snapshot(rule: Rule, shapes: &[Shape]) {
    snapshot_with(rule, rule.name(), Settings::default(), shapes);
}

/// Each shape has to break `rule`. The other rules that it breaks are shown too, but for `leak`.
#[track_caller]
fn snapshot_with(rule: Rule, file: &str, settings: Settings, shapes: &[Shape]) {
    let settings = settings.num_callers(1).deadlock_grace(Duration::from_millis(20));
    let mut text = String::new();
    for (title, program) in shapes {
        let gpu = Gpu::new(settings.clone());
        program(&gpu);
        let mut findings = gpu.fake.finish().findings;
        findings.retain(|finding| finding.rule != Rule::Leak || rule == Rule::Leak);
        assert!(findings.iter().any(|it| it.rule == rule), "`{title}` broke no `{rule}`");
        writeln!(text, "# {title}\n\n{}", describe(findings)).unwrap();
    }
    expect(file, &text);
}

#[track_caller]
fn expect(file: &str, text: &str) {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/driver/wording/{file}.txt"));
    expect_test::expect_file![path].assert_eq(&format!("{}\n", text.trim_end()));
}

/// The text of findings, with their kinds and objects, and without what changes from run to run.
fn describe(findings: Vec<Finding>) -> String {
    let texts = findings.into_iter().map(|mut finding| {
        finding.sites.iter_mut().flat_map(|site| &mut site.frames).for_each(name_by_call);
        let kind = finding.kind.map_or("none", |kind| kind.name());
        let text = hide_addresses(&finding.to_string());
        format!("{text}  (kind: {kind}; objects: [{}])\n", finding.objects.join(", "))
    });
    Vec::from_iter(texts).join("\n")
}

/// Replaces a frame of these tests with the call that its line makes, which outlasts an edit.
fn name_by_call(frame: &mut Frame) {
    let (Some(file), Some(line)) = (&frame.file, frame.line) else { return };
    if file.ends_with(".rs") {
        let source = std::fs::read_to_string(file).unwrap();
        let lines = source.lines().skip(line as usize - 1);
        let mut words = lines.flat_map(|line| line.split(|it: char| !it.is_alphanumeric()));
        let is_call = |word: &&str| word.starts_with("ze") && word.contains(char::is_uppercase);
        *frame = Frame::new(words.find(is_call).expect("the frame is at a call"));
    }
}

/// Flags and other short numbers stay.
fn hide_addresses(text: &str) -> String {
    const SHORTEST_ADDRESS: usize = 9;
    let mut parts = text.split("0x");
    let mut hidden = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|it: char| it.is_ascii_hexdigit());
        match part.len() - rest.len() >= SHORTEST_ADDRESS {
            true => write!(hidden, "ADDRESS{rest}").unwrap(),
            false => write!(hidden, "0x{part}").unwrap(),
        }
    }
    hidden
}
