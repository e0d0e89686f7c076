//! What the first release promised. These lists may grow, and nothing may leave them.
//!
//! `contract` pins the exit statuses, and `options` and `library` what each setting does.

use serde_json::Value;
use ze_report::Rule::{DoubleDestroy, InvalidArgument, Leak};
use ze_report::{ObjectKind, Report, Rule, Severity};

use crate::harness::check;

const ERRORS: &str = "leak double-destroy use-after-destroy destroy-in-flight free-in-flight
    reset-in-flight parent-before-child invalid-free invalid-argument list-state event-slot-in-use
    wrong-context out-of-bounds data-race deadlock concurrent-use used-after-fork not-resident
    barrier-divergence endless-kernel";
const WARNINGS: &str = "context-before-child signal-without-reset wrong-stype unsupported";
const KINDS: &str = "context queue module kernel event-pool command-list event fence image sampler
    memory build-log virtual-memory physical-memory ipc-memory";

/// Each option with each form of its value. Those of one line go together.
const OPTIONS: &str =
    "--report r --trace t --trace-limit 9 --suppressions /dev/null --gen-suppressions g
    --num-callers 1 --all-frames --color always --color never --color auto --quiet
    -q --allow-no-init --as-driver --timeout 20 --timeout 1m --linger 0.5s --linger 10ms
    --profile dg2 --profile pvc --profile bmg --profile lnl --profile tgllp-22.43
    --devices 64 --sub-devices 8 --reuse-addresses --grace-period 1.5 --kernel-steps 1
    --schedule lazy --schedule eager --schedule random --seed 18446744073709551615
    --indirect-access declared --indirect-access touched
    --fail 12 --fail zeInit --fail zeEventCreate:3 --fail zeInit=uninitialized
    --fail 1=ZE_RESULT_ERROR_DEVICE_LOST --lose-device 12 --lose-device zeMemAllocDevice:2
    --memory-budget 4096 --memory-budget 512M --memory-budget 1.5GiB --max-live event-pool=8
    --sweep
    --sweep=out-of-memory --sweep=device-loss";

const REPORT: &str = include_str!("../samples/report-v1.json");

/// Every key of `old` is in `new`, with a value of the same type.
#[track_caller]
fn assert_has_shape(new: &Value, old: &Value, path: &str) {
    assert_eq!(std::mem::discriminant(new), std::mem::discriminant(old), "{path}");
    match old {
        Value::Object(fields) if path != ".balance" => fields
            .iter()
            .for_each(|(key, old)| assert_has_shape(&new[key], old, &format!("{path}.{key}"))),
        Value::Array(items) if !items.is_empty() => assert_has_shape(&new[0], &items[0], path),
        _ => {}
    }
}

tests! {
    fn rules_and_kinds_keep_their_names() {
        for (names, severity) in [(ERRORS, Severity::Error), (WARNINGS, Severity::Warning)] {
            for name in names.split_whitespace() {
                assert_eq!(name.parse().map(Rule::severity), Ok(severity), "{name}");
            }
        }
        for name in KINDS.split_whitespace() {
            assert_eq!(name.parse().map(ObjectKind::name), Ok(name));
        }
    }

    fn every_option_is_still_taken() {
        for options in OPTIONS.lines() {
            check(options).shell("exit 7").exits(7);
        }
        for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
            check(&format!("--completions {shell}")).run().exits(0);
        }
        for options in ["--help", "-h", "--version", "-V", "--unpack here", "--allow-no-init true"] {
            check(options).run().exits(0);
        }
    }

    fn the_program_still_gets_its_variables() {
        let names = "LD_PRELOAD LD_LIBRARY_PATH ZEL_LIBRARY_PATH ZE_ENABLE_ALT_DRIVERS ASAN_OPTIONS";
        check("--allow-no-init").shell(&format!("printenv {names}")).exits(0);
    }

    fn intels_validation_variables_still_refuse() {
        let misuse = |name| check("").env(name, "1").subject("misalign");
        misuse("UNRELATED").finds(&[(InvalidArgument, 1)]).prints("ZE_RESULT_SUCCESS\n");
        misuse("ZE_ENABLE_PARAMETER_VALIDATION").prints("ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT\n");
        let misuse = |name| check("").env(name, "1").subject("destroy-parent");
        misuse("UNRELATED").prints("ZE_RESULT_SUCCESS\n");
        misuse("ZE_ENABLE_HANDLE_LIFETIME").prints("ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE\n");
    }

    fn a_version_1_report_opens_whole() {
        let report = Report::from_json(REPORT).unwrap();
        assert_eq!(Vec::from_iter(report.errors().map(|it| it.rule)), [DoubleDestroy, Leak]);
        let [stored, written] = [REPORT, &report.to_json()].map(|it| it.parse::<Value>().unwrap());
        for field in ["version", "findings", "balance"] {
            assert_eq!(written[field], stored[field]);
        }
    }

    fn a_new_report_has_every_field_of_version_1() {
        let run = check("--num-callers=2").subject("destroy-twice leak");
        assert_has_shape(&run.json("report.json"), &REPORT.parse().unwrap(), "");
        assert_eq!(run.json("report.json")["version"], 1);
    }

    fn version_1_suppressions_open_and_take_more() {
        let sample = include_str!("../samples/suppressions-v1.toml");
        let generate = check("--suppressions=known --gen-suppressions=known").file("known", sample);
        let known = generate.subject("destroy-twice").exits(1).file("known");
        assert!(known.starts_with(sample), "{known}");
        check("--suppressions=known").file("known", &known).subject("destroy-twice").exits(0);
    }
}
