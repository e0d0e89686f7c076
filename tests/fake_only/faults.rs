//! Every driver call of every scenario fails in turn.

use level_zero_sys::*;
use rstest::rstest;
use ze_runtime::{Backend, Code, Context, Error, ErrorKind, ObjectKind, Result};
use ze_suite::scenarios::{self, Scenario};
use ze_suite::{Setup, for_seeds};
use ze_testing::{Fake, Fault, Rule, Settings};

use crate::{every_setup, setup};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Failure {
    OutOfMemoryOnce,
    /// Every later call fails too, but for destroys and frees.
    OutOfMemoryForGood,
    DeviceLoss,
}

impl Failure {
    fn at(self, call: u64) -> Fault {
        match self {
            Self::OutOfMemoryOnce => Fault::nth_call(call),
            Self::OutOfMemoryForGood => Fault::nth_fallible_call(call).times(u64::MAX),
            Self::DeviceLoss => Fault::nth_call(call).lose_device(),
        }
    }
}

/// Each seed moves each scenario to another setup, and 20 seeds cover them all.
#[rstest]
fn the_runtime_ends_balanced_or_reports_what_it_had_to_leak(
    #[values(Failure::OutOfMemoryOnce, Failure::OutOfMemoryForGood, Failure::DeviceLoss)]
    failure: Failure,
) {
    let setups = every_setup();
    let mut runs = 0;
    for_seeds(1, |seed| {
        for (index, scenario) in scenarios::ALL.iter().enumerate() {
            let setup = &setups[(seed as usize + 7 * index + failure as usize) % setups.len()];
            let hits = (1..).take_while(|&call| survives(scenario, setup, failure, call)).count();
            assert!(hits > 0, "{} made no call", scenario.name);
            runs += hits;
        }
    });
    println!("{failure:?}: {runs} runs");
}

/// Says whether the scenario made that many calls.
fn survives(scenario: &Scenario, setup: &Setup, failure: Failure, call: u64) -> bool {
    let rig = setup.rig();
    rig.fake().inject(failure.at(call));
    let ran = (scenario.run)(&rig);
    let closed = Context::clone(&rig).close();
    let was_hit = rig.fake().injected_faults() > 0;
    let errors = Vec::from_iter([ran, closed].into_iter().filter_map(Result::err));
    let case = format!("{} with {failure:?} at call {call}, {setup:?}: {errors:?}", scenario.name);

    let ledger = rig.ledger().balance();
    for &kind in ObjectKind::ALL {
        assert_eq!(ledger.live(kind), rig.fake().live(kind).cast_signed(), "{kind}s, {case}");
    }
    rig.fake().clear_faults();
    let verdict = rig.verdict();
    assert!(verdict.report.findings.iter().all(|it| it.rule == Rule::Leak), "{case}\n{verdict}");
    assert_eq!(verdict.report.is_clean(), verdict.report.balance.is_balanced(), "{case}");
    assert!(verdict.report.is_clean() || errors.iter().any(excuses_a_leak), "{case}\n{verdict}");
    assert!(was_hit || errors.is_empty(), "{case}");
    was_hit
}

/// Only work of unknown state, or an object that the driver would not take back, may leak.
fn excuses_a_leak(error: &Error) -> bool {
    let call = error.call().map_or("", Function::name);
    error.kind() == ErrorKind::Poisoned || call.contains("Destroy") || call.contains("Free")
}

#[test]
fn a_failure_while_opening_is_returned_or_got_round_and_leaks_nothing() {
    for call in 1.. {
        let fake = Fake::new(Settings::default().sub_devices(2).num_callers(0));
        fake.inject(Fault::nth_fallible_call(call));
        // SAFETY: the fake outlives the backend.
        let backend = fake.enter(|| unsafe { Backend::from_table("fake", Fake::table().clone()) });
        let closed = backend.and_then(|it| Context::new(&it.default_device()?)?.close());
        assert!(fake.finish().findings.is_empty());
        if fake.injected_faults() == 0 {
            return assert!(closed.is_ok() && call > 20);
        }
        assert!(closed.err().is_none_or(|it| it.kind() == ErrorKind::OutOfMemory));
    }
}

#[test]
fn a_failed_wait_poisons_the_context_and_leaks_what_may_be_in_use() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let (queue, mut busy, idle) =
        (rig.queue()?, rig.host_buffer::<u8>(8)?, rig.host_buffer::<u8>(8)?);
    let filled = queue.fill(&mut busy, 1)?;
    rig.fake().inject(Fault::on(Function::zeEventHostSynchronize).result(ZE_RESULT_ERROR_UNKNOWN));
    assert_eq!(filled.wait().unwrap_err().code(), Some(ZE_RESULT_ERROR_UNKNOWN));

    let refusals = [filled.wait(), busy.read().map(drop), queue.barrier().map(drop), rig.finish()];
    for refusal in refusals.map(Result::unwrap_err) {
        assert_eq!(
            (refusal.kind(), refusal.call()),
            (ErrorKind::Poisoned, Some(Function::zeEventHostSynchronize))
        );
    }
    drop((queue, busy, idle));
    let verdict = rig.verdict();
    assert_eq!(filled.wait().unwrap_err().kind(), ErrorKind::Poisoned);
    assert_eq!(verdict.failure.map(|it| it.kind()), Some(ErrorKind::Poisoned));
    let leaked =
        [ObjectKind::Memory, ObjectKind::Event, ObjectKind::CommandList, ObjectKind::Context];
    assert_eq!(leaked.map(|kind| verdict.report.balance.live(kind)), [1; 4]);
    Ok(())
}

#[test]
fn a_poisoned_context_keeps_the_module_whose_variable_may_be_in_use() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    // SAFETY: clang built the code.
    let module =
        unsafe { Context::module(&rig, Code::spirv(include_bytes!("../kernels/extras.spv"))) }?;
    let filled = rig.queue()?.fill(&mut module.global::<u32>("tally")?, 1)?;
    rig.fake().inject(Fault::on(Function::zeEventHostSynchronize).result(ZE_RESULT_ERROR_UNKNOWN));
    assert!(filled.wait().is_err());
    drop(module);
    let ledger = rig.ledger();
    assert!(rig.verdict().report.findings.iter().all(|it| it.rule == Rule::Leak));
    assert_eq!(ledger.balance().live(ObjectKind::Module), 1);
    Ok(())
}

#[test]
fn a_device_that_is_lost_between_slices_ends_the_wait() -> Result<()> {
    let rig = setup(Settings::default()).rig_with(|it| it.wait_slice(std::time::Duration::ZERO));
    let gate = rig.user_event()?;
    let lost = Fault::on(Function::zeContextGetStatus).nth(3).result(ZE_RESULT_ERROR_DEVICE_LOST);
    rig.fake().inject(lost);
    assert_eq!(gate.event().wait().unwrap_err().kind(), ErrorKind::DeviceLost);
    assert_eq!(rig.fake().calls(Function::zeEventHostSynchronize), 3);
    drop(gate);
    assert!(rig.verdict().report.is_clean());
    Ok(())
}

#[rstest]
fn a_batch_that_could_not_be_sent_is_sent_later(
    #[values(Function::zeCommandListClose, Function::zeCommandQueueExecuteCommandLists)]
    call: Function,
) -> Result<()> {
    let rig = setup(Settings::default()).rig();
    let queue = rig.queue_builder().mode(ze_runtime::QueueMode::Batched).build()?;
    let mut buffer = rig.host_buffer::<u8>(2)?;
    queue.fill(buffer.slice_mut(..1)?, 1)?;
    rig.fake().inject(Fault::on(call));
    assert_eq!(queue.flush().unwrap_err().call(), Some(call));
    queue.fill(buffer.slice_mut(1..)?, 2)?;
    assert_eq!(buffer.read()?, [1, 2]);
    Ok(())
}

#[test]
fn close_reports_a_destroy_that_failed_in_an_earlier_drop() -> Result<()> {
    let rig = setup(Settings::default()).rig();
    rig.fake().inject(Fault::on(Function::zeKernelDestroy));
    drop(rig.module()?.kernel("empty")?);
    let verdict = rig.verdict();
    assert_eq!(verdict.failure.and_then(|it| it.call()), Some(Function::zeKernelDestroy));
    // The module stays for the kernel's sake.
    assert_eq!(verdict.report.balance.live(ObjectKind::Module), 1);
    Ok(())
}

/// Only a lack of memory is sure to have stopped a batch before its first command.
#[test]
fn a_batch_that_may_have_begun_is_never_sent_again() -> Result<()> {
    const EXECUTE: Function = Function::zeCommandQueueExecuteCommandLists;
    let rig = setup(Settings::default()).rig();
    let queue = rig.queue_builder().mode(ze_runtime::QueueMode::Batched).build()?;
    queue.barrier()?;
    rig.fake().inject(Fault::on(EXECUTE).result(ZE_RESULT_ERROR_UNKNOWN));
    assert_eq!(queue.flush().unwrap_err().call(), Some(EXECUTE));
    let again = queue.finish();
    assert_eq!(rig.fake().calls(EXECUTE), 1);
    assert_eq!(again.unwrap_err().kind(), ErrorKind::Poisoned);
    drop(queue);
    assert!(rig.verdict().report.errors().all(|it| it.rule == Rule::Leak));
    Ok(())
}
