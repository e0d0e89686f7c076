//! JUnit and SARIF. `.ci/steps` also checks both against their schemas.

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::harness::check;

/// The name of each case, followed by the type of its failure.
fn junit_cases(xml: &str) -> Vec<String> {
    let (mut reader, mut words) = (Reader::from_str(xml), Vec::new());
    loop {
        let element = match reader.read_event().unwrap() {
            Event::Start(element) => element,
            Event::Eof => return words,
            _ => continue,
        };
        let key = match element.name().as_ref() {
            b"testcase" => "name",
            b"failure" => "type",
            _ => continue,
        };
        let value = element.try_get_attribute(key).unwrap().unwrap().unescape_value().unwrap();
        words.push(value.rsplit("--subject").next().unwrap().chars().take(12).collect());
    }
}

tests! {
    fn junit_fails_the_right_case_and_keeps_its_name() {
        let run = check("--junit=out").subject("begin:good end begin:<b>&\"\x1b leak end");
        let xml = run.exits(1).file("out");
        assert_eq!(junit_cases(&xml), [" begin:good ", "<b>&\"\u{fffd}", "leak", "good"]);
        assert!(xml.contains(r#"tests="3" failures="1""#), "{xml}");
    }

    fn junit_fails_whenever_the_run_does() {
        for (options, steps, kind) in [
            ("", "abort", "exit"),
            ("", "only zetDebugDetach", "no-init"),
            ("--sweep", "abort-on-failure", "error-path"),
        ] {
            let run = check(&format!("--junit=out {options}")).subject(steps);
            assert_eq!(junit_cases(&run.file("out"))[1..], [kind]);
        }
    }

    fn sarif_points_at_the_line() {
        let run = check("--sarif=out --num-callers=2").subject("begin:{a} destroy-twice end");
        let (result, finding) = (&run.json("out")["runs"][0]["results"][0], &run.report().findings[0]);
        assert_eq!([&result["ruleId"], &result["level"]], ["double-destroy", "error"]);
        let place = &result["locations"][0]["physicalLocation"];
        assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("/subject.rs"));
        assert_eq!(place["region"]["startLine"], finding.sites[0].frames[0].line.unwrap());
        assert_eq!(result["stacks"].as_array().unwrap().len(), finding.sites.len());
        assert!(result["message"]["text"].as_str().unwrap().contains("in test `{{a}}`"));
    }

    fn sarif_has_the_paths_that_crash() {
        let run = check("--sarif=out --sweep").subject("abort-on-failure");
        assert_eq!(run.json("out")["runs"][0]["results"][0]["ruleId"], "error-path");
    }
}
