//! The verdict as SARIF 2.1.0, which code scanning services and editors show beside the source.

use std::collections::BTreeSet;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use ze_report::{Finding, Frame, Site};

use crate::sweep::Outcome;
use crate::verdict::{NOTHING_CHECKED, Verdict};

/// The rule of an error path that crashes or hangs, which is no finding.
const ERROR_PATH: &str = "error-path";

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

pub(crate) fn write(out: &mut dyn Write, verdict: &Verdict) -> io::Result<()> {
    let program = verdict.command.first().map_or("", String::as_str);
    let mut results =
        Vec::from_iter(verdict.whole_report().findings.iter().map(|it| finding(it, program)));
    if let Some(sweep) = &verdict.sweep {
        results.extend(sweep.paths.iter().filter(|it| it.outcome != Outcome::Findings).map(
            |path| {
                let sites = std::slice::from_ref(&path.injection.site);
                result(ERROR_PATH, "error", &path.message(sweep.fault), sites, program)
            },
        ));
    }
    let rules = BTreeSet::from_iter(results.iter().filter_map(|result| result["ruleId"].as_str()));
    let notifications = verdict
        .checked_nothing
        .then(|| json!({"level": "error", "message": text(NOTHING_CHECKED)}));
    let log = json!({
        "version": "2.1.0",
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "runs": [{
            "tool": {"driver": {
                "name": "ze-check",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.iter().map(|id| json!({"id": id}))),
            }},
            "invocations": [{
                "arguments": verdict.command,
                "exitCode": verdict.status(),
                "executionSuccessful": !verdict.checked_nothing,
                "toolExecutionNotifications": Vec::from_iter(notifications),
            }],
            "results": results,
        }],
    });
    writeln!(out, "{log:#}")
}

fn finding(finding: &Finding, program: &str) -> Value {
    let test = finding.test.iter().map(|test| format!("in test `{test}`"));
    let help = finding.help.iter().map(|help| format!("help: {help}"));
    let lines =
        [finding.message.clone()].into_iter().chain(finding.notes.clone()).chain(test).chain(help);
    let message = Vec::from_iter(lines).join("\n");
    let mut result =
        result(finding.rule.name(), finding.severity.name(), &message, &finding.sites, program);
    result["occurrenceCount"] = finding.count.into();
    result["properties"] = json!({"process": finding.process, "test": finding.test});
    result
}

fn result(rule: &str, level: &str, message: &str, sites: &[Site], program: &str) -> Value {
    // A path from the working folder is most likely one of the project's own files.
    let sources = sites.iter().flat_map(Site::program_frames).filter(|frame| frame.file.is_some());
    let main =
        sources.min_by_key(|frame| frame.file.as_ref().is_some_and(|it| it.starts_with('/')));
    // GitHub refuses a result that has no file.
    let main = main.map_or_else(|| json!({"physicalLocation": place(program, None)}), location);
    let mut stacks = Vec::from_iter(sites.iter().map(stack));
    stacks.dedup();
    json!({"ruleId": rule, "level": level, "message": text(message), "locations": [main], "stacks": stacks})
}

fn stack(site: &Site) -> Value {
    let frames = site.program_frames().map(|frame| {
        let mut entry = json!({"location": location(frame)});
        frame.library.iter().for_each(|library| entry["module"] = library.as_str().into());
        entry
    });
    json!({"message": text(&site.label), "frames": Vec::from_iter(frames)})
}

fn location(frame: &Frame) -> Value {
    let mut location = json!({});
    if let Some(file) = &frame.file {
        location["physicalLocation"] = place(file, frame.line);
    }
    if let Some(function) = &frame.function {
        location["logicalLocations"] =
            json!([{"fullyQualifiedName": function, "kind": "function"}]);
    }
    location
}

fn place(file: &str, line: Option<u32>) -> Value {
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let path = utf8_percent_encode(file.trim_start_matches("./"), ESCAPED_IN_PATHS);
    let mut place = json!({"artifactLocation": {"uri": format!("{scheme}{path}")}});
    if let Some(line @ 1..) = line {
        place["region"] = json!({"startLine": line});
    }
    place
}

/// A single brace would begin a placeholder.
fn text(message: &str) -> Value {
    json!({"text": message.replace('{', "{{").replace('}', "}}")})
}
