//! Forgetting a value or panicking, with work in flight, may leak and does nothing worse.

use std::any::Any;
use std::mem;
use std::panic::{self, AssertUnwindSafe};

use ze_runtime::{Addressing, Context, Coordinates, Filter, Launch, Result};
use ze_suite::{Rig, scenarios};
use ze_testing::Rule;

use crate::every_setup;

/// One of each public value that owns something, all in use by commands behind a gate.
fn values_in_flight(rig: &Rig) -> Result<Vec<(&'static str, Box<dyn Any>)>> {
    let (queue, module, kernels, gate) =
        (rig.queue()?, rig.module()?, rig.kernels()?, rig.user_event()?);
    queue.wait_for([gate.event()])?;
    let (mut device, mut host, mut shared) =
        (queue.upload(&[1_u32; 4])?, rig.host_buffer(4)?, rig.shared_buffer(4)?);
    let mut image = rig.image::<u32>([2, 2])?;
    kernels.add(&queue, &mut device, 1)?;
    queue.copy_to_image(&device, &mut image)?;
    queue.copy_from_image(&image, &mut host)?;
    let event = queue.copy(&host, &mut shared)?;
    // SAFETY: the buffer is alive, and only an earlier command of this queue writes it.
    unsafe { kernels.follow(&queue, &[device.address()]) }?;
    let sampler = rig.sampler(Addressing::None, Filter::Nearest, Coordinates::Pixels)?;
    macro_rules! named {
        ($($value:expr),*) => { vec![$((stringify!($value), Box::new($value) as Box<dyn Any>)),*] };
    }
    Ok(named![
        Context::clone(rig),
        rig.backend().clone(),
        rig.ledger(),
        queue,
        module,
        kernels.add_scalar,
        kernels.follow,
        device,
        host,
        shared,
        image,
        sampler,
        event,
        gate
    ])
}

#[test]
fn forgetting_any_value_only_leaks() -> Result<()> {
    for setup in every_setup().iter().step_by(3) {
        for index in 0.. {
            let rig = setup.rig();
            let mut values = values_in_flight(&rig)?;
            if index == values.len() {
                break;
            }
            let (name, value) = values.remove(index);
            mem::forget(value);
            drop(values);
            let verdict = rig.verdict();
            let case = format!("{name}, {setup:?}\n{verdict}");
            assert!(verdict.report.findings.iter().all(|it| it.rule == Rule::Leak), "{case}");
            assert_eq!(
                verdict.is_clean(),
                name.contains("backend") || name.contains("ledger"),
                "{case}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_forgotten_launch_holds_nothing_and_leaves_its_arguments_usable() -> Result<()> {
    let rig = every_setup()[0].rig();
    let (queue, kernels, mut words) = (rig.queue()?, rig.kernels()?, rig.host_buffer::<u32>(4)?);
    queue.fill(&mut words, 1)?;
    mem::forget(Launch::new(&kernels.add_scalar, 4).arg(&mut words));
    assert_eq!(words.read()?, [1; 4]);
    Ok(())
}

#[test]
fn a_panic_with_work_in_flight_leaks_nothing() {
    for setup in every_setup() {
        for is_reversed in [false, true] {
            let rig = setup.rig();
            let unwound = panic::catch_unwind(AssertUnwindSafe(|| {
                let mut values = values_in_flight(&rig).unwrap();
                if is_reversed {
                    values.reverse();
                }
                panic::resume_unwind(Box::new("on purpose"));
            }));
            assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&"on purpose"));
            scenarios::transfers::two_queues_take_turns_on_one_buffer(&rig).unwrap();
        }
    }
}
