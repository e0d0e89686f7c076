//! Modules and launches.

#![allow(missing_docs, reason = "the names say it")]

use ze_runtime::{Code, Launch, Local, Result};

use crate::Rig;

pub fn saxpy_gives_the_right_values(rig: &Rig) -> Result<()> {
    let (queue, saxpy) = (rig.queue()?, rig.module()?.kernel("saxpy")?);
    let numbers = Vec::from_iter((0..300_u16).map(f32::from));
    let (x, mut y) = (queue.upload(&numbers)?, queue.upload(&[0.5_f32; 300])?);
    // 299 has no handy divisor, and 0 is no work at all.
    for (items, a) in [(300, 2.0_f32), (299, 1.0), (0, 100.0)] {
        // SAFETY: the arguments match, and each work-item changes its own element.
        unsafe { queue.launch(Launch::new(&saxpy, items).arg(a).arg(&x).arg(&mut y)) }?;
    }
    let expected = numbers.iter().map(|&x| if x < 299.0 { 3.0 * x + 0.5 } else { 2.0 * x + 0.5 });
    rig.expect(queue.read(&y)?, Vec::from_iter(expected));
    Ok(())
}

pub fn groups_share_local_memory(rig: &Rig) -> Result<()> {
    let (queue, reverse) = (rig.queue()?, rig.module()?.kernel("reverse_groups")?);
    let mut words = queue.upload(&Vec::from_iter(0..128_u32))?;
    let launch =
        Launch::new(&reverse, 128).group_size(64).arg(&mut words).arg(Local::<u32>::new(64));
    // SAFETY: the arguments match, and the scratch has a word for each item of a group.
    unsafe { queue.launch(launch) }?;
    rig.expect(queue.read(&words)?, Vec::from_iter((0..64).rev().chain((64..128).rev())));
    Ok(())
}

pub fn a_declared_indirect_read_is_ordered(rig: &Rig) -> Result<()> {
    let (writer, reader, kernels) = (rig.queue()?, rig.queue()?, rig.kernels()?);
    let (mut source, mut out) = (writer.upload(&[5_u32, 6])?, rig.host_buffer::<u32>(2)?);
    let table = reader.upload(&[source.slice(1..)?.address(), source.address()])?;
    let launch = Launch::new(&kernels.follow, 2).arg(&table).arg(&mut out).reads(&source);
    // SAFETY: the arguments match, and the table points into `source`, which is declared.
    unsafe { reader.launch(launch) }?;
    writer.fill(&mut source, 0)?.wait()?;
    rig.expect(out.read()?, [6, 5]);
    Ok(())
}

pub fn a_native_binary_loads_again(rig: &Rig) -> Result<()> {
    let binary = rig.module()?.native_binary()?;
    // SAFETY: the driver has just made it, for this device.
    let module = unsafe { ze_runtime::Context::module(rig, Code::native(&binary)) }?;
    assert!(module.kernel_names()?.iter().any(|name| name == "add_scalar"));
    let (queue, add) = (rig.queue()?, module.kernel("add_scalar")?);
    assert_eq!(
        (add.name(), add.parameter_count(), add.required_group_size()),
        ("add_scalar", 2, None)
    );
    let mut words = queue.upload(&[1_u32; 4])?;
    // SAFETY: the arguments match, and each work-item changes its own word.
    unsafe { queue.launch(Launch::new(&add, 4).arg(&mut words).value(2_u32)) }?;
    rig.expect(queue.read(&words)?, [3; 4]);
    Ok(())
}

pub fn a_covering_launch_runs_in_place(rig: &Rig) -> Result<()> {
    const COUNT: usize = 263;
    let (queue, add) = (rig.queue()?, rig.module()?.kernel("add")?);
    let (mut x, y) = (queue.upload(&[1_u32; COUNT])?, queue.upload(&[2_u32; COUNT])?);
    for group in [None, Some(64)] {
        let launch = group.into_iter().fold(Launch::covering(&add, COUNT), Launch::group_size);
        // SAFETY: the arguments match, and each work-item within the count changes its own word.
        unsafe { queue.launch(launch.arg(&mut x).arg(&y).repeat_arg(0).arg(COUNT as u32)) }?;
    }
    rig.expect(queue.read(&x)?, [5; COUNT]);
    Ok(())
}

pub fn detached_launches_are_ordered_like_others(rig: &Rig) -> Result<()> {
    let (first, second, kernels) = (rig.queue()?, rig.queue()?, rig.kernels()?);
    let (mut words, mut on_host) = (first.upload(&[0_u32; 4])?, rig.host_buffer::<u32>(4)?);
    for queue in [&first, &first, &first, &second, &second, &first] {
        kernels.add_detached(queue, &mut words, 1)?;
    }
    second.copy(&words, &mut on_host)?;
    kernels.add_detached(&first, &mut on_host, 10)?;
    // This one is left for the end of the context.
    kernels.add_detached(&first, &mut words, 1)?;
    rig.expect(on_host.read()?, [16; 4]);
    Ok(())
}
