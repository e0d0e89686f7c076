//! What a failing test tells its author.

use std::process::Command;
use std::time::Duration;
use std::{env, mem};

use rstest::{fixture, rstest};
use ze_runtime::{Code, IndirectAccess, Launch, Result};
use ze_suite::native::Native;
use ze_testing::{Gpu, Rule, Settings, Target};

#[fixture]
fn gpu() -> Gpu {
    Gpu::builder().target(Target::Fake).build()
}

#[rstest]
#[should_panic(expected = "error[leak]: a buffer's memory was never freed")]
fn a_leak_fails_the_test(gpu: Gpu) {
    mem::forget(gpu.device_buffer::<u8>(1));
}

#[rstest]
#[should_panic(expected = "its own failure")]
fn a_test_that_fails_by_itself_keeps_its_message(gpu: Gpu) {
    mem::forget(gpu.device_buffer::<u8>(1));
    panic!("its own failure");
}

#[rstest]
fn a_leak_names_the_line_that_last_took_the_object() -> Result<()> {
    let gpu = Gpu::builder().target(Target::Fake).context(|it| it.reuse_memory(true)).build();
    let queue = gpu.queue()?;
    // These fill the caches, so what leaks below was created here.
    queue.fill(&mut gpu.device_buffer::<u8>(8)?, 0)?.wait()?;
    let first = line!() + 1;
    mem::forget(gpu.device_buffer::<u8>(8)?);
    mem::forget(queue.barrier()?);
    mem::forget(gpu.queue()?);
    drop(queue);
    let file = file!();
    assert_eq!(
        gpu.verdict().to_string(),
        format!(
            "error[leak]: a command list was never destroyed\n  created at  {file}:{}\n\n\
             error[leak]: an event was never destroyed\n  created at  {file}:{}\n\n\
             error[leak]: a buffer's memory was never freed\n  created at  {file}:{first}\n\n",
            first + 2,
            first + 1,
        )
    );
    Ok(())
}

#[rstest]
fn a_native_leak_is_reported_with_its_backtrace(gpu: Gpu) {
    let line = line!() + 1;
    Native::of(&gpu).list();
    let verdict = gpu.verdict();
    assert!(
        !verdict.is_clean() && verdict.to_string().contains(&format!("fixture.rs:{line})")),
        "{verdict}"
    );
}

#[rstest]
fn a_kernel_that_passes_its_buffer_by_one_word_is_reported_at_the_launch(gpu: Gpu) -> Result<()> {
    // SAFETY: clang built the code.
    let module = unsafe { gpu.module(Code::spirv(include_bytes!("../kernels/suite.spv"))) }?;
    let (add, mut words) = (module.kernel("add_scalar")?, gpu.queue()?.upload(&[0_u32; 10])?);
    let line = line!() + 2;
    // SAFETY: it is not, but the fake stops the access.
    unsafe { gpu.queue()?.launch(Launch::new(&add, 11).arg(&mut words).arg(1_u32)) }?;
    drop((module, add, words));
    let verdict = gpu.verdict();
    assert!(verdict.report.errors().all(|it| it.rule == Rule::OutOfBounds), "{verdict}");
    assert!(verdict.to_string().contains(&format!("fixture.rs:{line})")), "{verdict}");
    Ok(())
}

#[rstest]
fn a_kernel_that_follows_the_address_of_a_dropped_buffer_is_reported(gpu: Gpu) -> Result<()> {
    // SAFETY: clang built the code.
    let module = unsafe { gpu.module(Code::spirv(include_bytes!("../kernels/suite.spv"))) }?;
    let (follow, stale) =
        (module.indirect_kernel("follow", IndirectAccess::ALL)?, gpu.device_buffer::<u32>(1)?);
    let (mut table, mut out) = (gpu.host_buffer(1)?, gpu.device_buffer::<u32>(1)?);
    table.write()?[0] = stale.address();
    drop(stale);
    // SAFETY: it is not, but the fake stops the access.
    unsafe { gpu.queue()?.launch(Launch::new(&follow, 1).arg(&table).arg(&mut out)) }?;
    drop((module, follow, table, out));
    assert_eq!(
        Vec::from_iter(gpu.verdict().report.errors().map(|it| it.rule)),
        [Rule::UseAfterDestroy]
    );
    Ok(())
}

#[test]
fn a_deadlock_is_a_finding_and_not_a_hang() -> Result<()> {
    let settings = Settings::default().deadlock_grace(Duration::ZERO);
    let gpu = Gpu::builder().target(Target::Fake).settings(settings).build();
    let gate = gpu.user_event()?;
    assert!(gpu.queue()?.wait_for([gate.event()])?.wait().is_err());
    assert_eq!(gpu.verdict().report.findings[0].rule, Rule::Deadlock);
    Ok(())
}

#[rstest]
#[case::dropped("a_native_leak_is_reported_with_its_backtrace", false)]
#[case::leaked("a_leak_fails_the_test", true)]
fn ze_debug_prints_the_table_once(#[case] test: &str, #[case] leaks: bool) {
    let table_with = |value| {
        let mut child = Command::new(env::current_exe().unwrap());
        let output = child
            .args(["--exact", &format!("fixture::{test}")])
            .env("ZE_DEBUG", value)
            .output()
            .unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let table = table_with("4");
    assert_eq!(table.matches("ZE_DEBUG=4: check balance of create/destroy calls\n").count(), 1);
    assert_eq!(table.contains("LEAK"), leaks, "{table}");
    assert_eq!(table_with("1"), "");
}
