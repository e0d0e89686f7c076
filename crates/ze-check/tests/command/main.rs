//! Runs the real command, and through it the real library, on the programs of [`subject`].

/// Lists the tests of a module as its `TESTS`.
macro_rules! tests {
    ($(fn $name:ident() $body:block)*) => {
        $(fn $name() $body)*
        pub(crate) const TESTS: &[(&str, fn())] =
            &[$((concat!(module_path!(), "::", stringify!($name)), $name),)*];
    };
}

mod contract;
mod device;
mod formats;
mod harness;
mod host;
mod library;
mod options;
mod origins;
mod outputs;
mod processes;
mod released;
mod subject;
mod sweep;

use std::env;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let Some((first, steps)) = arguments.split_first()
        && first == subject::FLAG
    {
        subject::run(steps);
        return ExitCode::SUCCESS;
    }
    let tests = [
        contract::TESTS,
        device::TESTS,
        host::TESTS,
        library::TESTS,
        options::TESTS,
        outputs::TESTS,
        processes::TESTS,
        released::TESTS,
        formats::TESTS,
        origins::TESTS,
        sweep::TESTS,
    ]
    .concat();
    let trials = tests.into_iter().map(|(name, test)| {
        Trial::test(name.trim_start_matches("command::"), move || {
            test();
            Ok(())
        })
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
