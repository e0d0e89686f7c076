//! The host's own accesses: the whole text of each finding, and the program's crashes.
//!
//! After a change of words that you mean, run with `UPDATE_EXPECT=1` and read the difference.

use std::path::Path;

use ze_report::{Finding, Frame, Rule};

use crate::harness::check;

const SUBJECT: &str = include_str!("subject/host.rs");

/// The comment on a line of the subject, which outlasts an edit.
fn line_name(frame: &Frame) -> &'static str {
    let line = frame
        .line
        .filter(|_| frame.file.as_ref().is_some_and(|it| it.ends_with("subject/host.rs")));
    let text = line.and_then(|line| SUBJECT.lines().nth(line as usize - 1));
    text.and_then(|text| Some(text.rsplit_once("// ")?.1)).unwrap_or("elsewhere")
}

/// Its text, without what changes from run to run.
fn describe(mut finding: Finding) -> String {
    finding.process = None;
    finding
        .sites
        .iter_mut()
        .for_each(|site| site.frames = vec![Frame::new(line_name(&site.frames[0]))]);
    let is_address = |word: &str| word.starts_with("0x");
    let words = finding.to_string();
    Vec::from_iter(words.split(' ').map(|word| if is_address(word) { "ADDRESS," } else { word }))
        .join(" ")
}

/// Each step has to get one finding, and to run to its end.
fn snapshot(file: &str, options: &str, steps: &[&str]) {
    let words = Vec::from_iter(steps.iter().map(|step| format!("host:{step}")));
    let run = check(&format!("--num-callers=2 {options}")).subject(&words.join(" "));
    let findings = run.report().findings;
    assert_eq!(findings.len(), steps.len(), "{}", run.stderr);
    let texts =
        steps.iter().zip(findings).map(|(step, it)| format!("# {step}\n\n{}", describe(it)));
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/command/wording/{file}.txt"));
    expect_test::expect_file![path].assert_eq(&Vec::from_iter(texts).join("\n"));
}

tests! {
    fn races_name_the_access_the_command_and_the_wait() {
        snapshot("host-race", "", &["read-early", "write-early", "change-early", "free-early"]);
    }

    fn stray_accesses_name_the_allocation() {
        snapshot("host-access", "", &["read-device", "read-freed", "store-past-the-page", "store-past-the-end"]);
    }

    fn an_unflushed_read_names_the_scope() {
        snapshot("missing-scope", "--profile=dg2", &["read-unflushed", "read-queried"]);
    }

    fn an_endless_poll_is_explained_at_the_timeout() {
        snapshot("endless-poll", "--timeout=3", &["poll"]);
    }

    fn a_counter_based_event_flushes_if_it_is_awaited_or_the_gpu_needs_no_flush() {
        check("--profile=dg2").subject("host:read-awaited").exits(0).finds(&[]);
        check("--profile=bmg").subject("host:read-queried").exits(0).finds(&[]);
        check("--profile=bmg").subject("host:read-unflushed").exits(1).says("this GPU tolerates");
    }

    fn the_option_turns_the_checks_off() {
        let steps = "host:read-early host:read-device host:read-freed host:store-past-the-end";
        check("--no-host-checks").subject(steps).exits(0).finds(&[]);
    }

    fn a_repeated_access_is_counted() {
        check("").subject("host:read-device host:read-device").finds(&[(Rule::HostAccess, 2)]);
    }

    fn a_crash_prints_its_backtrace_and_keeps_its_signal() {
        let line = SUBJECT.lines().position(|line| line.ends_with("// load")).unwrap() + 1;
        let run = check("--num-callers=1").subject("host:crash");
        run.exits(128 + libc::SIGSEGV).says(&format!("host.rs:{line})\n  the address is 0x8\n")).finds(&[]);
        check("--num-callers=1").subject("abort").exits(128 + libc::SIGABRT).says("  aborted at  ");
    }

    fn a_call_to_nowhere_is_traced_to_its_caller() {
        let line = SUBJECT.lines().position(|line| line.ends_with("// call")).unwrap() + 1;
        let run = check("--num-callers=1").subject("host:call-to-nowhere");
        run.exits(128 + libc::SIGSEGV).says(&format!("host.rs:{line})\n  the address is 0x8\n"));
    }

    fn a_crash_says_what_its_address_was() {
        let run = check("").subject("host:call-into-memory");
        run.exits(128 + libc::SIGSEGV).says("is at offset 0 of allocation #2, 4 KiB of shared memory");
    }
}
