//! The verdict as JUnit XML, in the form of Jenkins' `junit-10.xsd`.
//!
//! Each test is a case, and so is each command, for what it does outside any test.

use std::collections::BTreeMap;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};
use ze_report::Style;

use crate::tree::Ending;
use crate::verdict::{NOTHING_CHECKED, Verdict};
use crate::wording::program_name;

#[derive(Default)]
struct Case {
    /// The type, the message and the whole text of each.
    failures: Vec<(&'static str, String, String)>,
    warnings: Vec<String>,
}

/// By command and test.
type Cases<'a> = BTreeMap<(&'a [String], Option<&'a str>), Case>;

pub(crate) fn write(out: &mut dyn Write, verdict: &Verdict) -> io::Result<()> {
    let cases = cases(verdict);
    let failed = cases.values().filter(|case| !case.failures.is_empty()).count();
    let (tests, failed) = (cases.len().to_string(), failed.to_string());
    let time = format!("{:.3}", verdict.run.took.as_secs_f64());
    let totals = [
        ("name", "ze-check"),
        ("tests", &tests),
        ("failures", &failed),
        ("errors", "0"),
        ("time", &time),
    ];

    let mut xml = Writer::new_with_indent(&mut *out, b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite.write_inner_content(|xml| {
            cases.iter().try_for_each(|(&(command, test), case)| case.write(xml, command, test))
        })?;
        Ok(())
    })?;
    writeln!(out)
}

fn cases(verdict: &Verdict) -> Cases<'_> {
    let mut cases = Cases::new();
    for process in &verdict.run.processes {
        let tests = process.tests.iter().map(|test| Some(test.as_str())).chain([None]);
        cases.extend(tests.map(|test| ((&process.identity.command[..], test), Case::default())));
    }
    for finding in &verdict.report.findings {
        let command = finding.process.as_ref().map_or(&verdict.command, |it| &it.command);
        let case = cases.entry((command, finding.test.as_deref())).or_default();
        match finding.is_error() {
            true => case.failures.push((
                finding.rule.name(),
                finding.message.clone(),
                finding.to_string(),
            )),
            false => case.warnings.push(finding.to_string()),
        }
    }
    let whole = &mut cases.entry((&verdict.command, None)).or_default().failures;
    if let Some(sweep) = &verdict.sweep {
        whole.extend(sweep.paths.iter().map(|path| {
            let site =
                Style::default().sites(std::slice::from_ref(&path.injection.site)).to_string();
            let text = path.findings.iter().fold(site, |text, it| format!("{text}\n{it}"));
            ("error-path", path.message(sweep.fault), text)
        }));
    }
    whole.extend(
        verdict.checked_nothing.then(|| ("no-init", NOTHING_CHECKED.into(), String::new())),
    );
    let ending = verdict.run.ended.ending;
    whole.extend(
        (ending != Ending::Exited(0))
            .then(|| ("exit", format!("the program {ending}"), String::new())),
    );
    cases
}

impl Case {
    fn write(
        &self,
        xml: &mut Writer<impl Write>,
        command: &[String],
        test: Option<&str>,
    ) -> io::Result<()> {
        let program = program_name(command);
        let name = test.map_or_else(|| command.join(" "), str::to_owned);
        let names = [("classname", &*legal(program)), ("name", &*legal(&name))];
        xml.create_element("testcase").with_attributes(names).write_inner_content(|xml| {
            // Many readers show only the first failure of a case.
            if let Some((kind, message, _)) = self.failures.first() {
                let texts =
                    self.failures.iter().map(|(_, message, text)| match text.contains(message) {
                        true => text.clone(),
                        false => format!("{message}\n{text}"),
                    });
                xml.create_element("failure")
                    .with_attributes([("type", *kind), ("message", &legal(message))])
                    .write_text_content(BytesText::new(&legal(
                        &Vec::from_iter(texts).join("\n"),
                    )))?;
            }
            if !self.warnings.is_empty() {
                let text = legal(&self.warnings.join("\n"));
                xml.create_element("system-err").write_text_content(BytesText::new(&text))?;
            }
            Ok(())
        })?;
        Ok(())
    }
}

/// XML has no way to write most control characters.
fn legal(text: &str) -> String {
    let is_illegal = |it| matches!(it, '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    text.replace(is_illegal, "\u{fffd}")
}
