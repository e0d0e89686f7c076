//! Copies and fills.

#![allow(missing_docs, reason = "the names say it")]

use ze_runtime::Result;

use crate::Rig;

pub fn bytes_pass_through_every_kind_of_buffer(rig: &Rig) -> Result<()> {
    let (queue, words) = (rig.queue()?, Vec::from_iter(0..1000_u32));
    let mut host = rig.host_buffer(words.len())?;
    let mut shared = rig.shared_buffer(words.len())?;
    let mut device = rig.device_buffer(words.len())?;
    host.write()?.copy_from_slice(&words);
    queue.copy(&host, &mut device)?;
    queue.copy(&device, &mut shared)?;
    rig.expect(shared.read()?, &words[..]);
    rig.expect(queue.read(&device)?, words);
    Ok(())
}

pub fn parts_of_buffers_are_copied_and_filled(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let source = queue.upload(&[10_u16, 11, 12, 13])?;
    let mut target = queue.upload(&[0_u16; 10])?;
    queue.copy(source.slice(1..)?.slice(..=1)?, target.slice_mut(..2)?)?;
    queue.fill(target.slice_mut(2..)?.slice_mut(1..3)?, 0x0102)?;
    queue.write(&[7], target.slice_mut(5..6)?)?;
    queue.copy_within(&mut target, 0..2, 8)?;
    rig.expect(queue.read(&target)?, [11, 12, 0, 0x0102, 0x0102, 7, 0, 0, 11, 12]);
    queue.fill(target.slice_mut(5..6)?.cast::<u8>()?.slice_mut(1..)?, 9)?;
    let mut bytes = [0_u8; 4];
    queue.read_into(target.slice(4..6)?.cast()?, &mut bytes)?;
    rig.expect(bytes, [2, 1, 7, 9]);
    Ok(())
}

pub fn fills_take_values_of_any_size(rig: &Rig) -> Result<()> {
    fn fill<const N: usize>(rig: &Rig, len: usize) -> Result<()> {
        let (queue, value) = (rig.queue()?, std::array::from_fn::<u8, N, _>(|index| index as u8));
        let mut buffer = rig.device_buffer(len)?;
        queue.fill(&mut buffer, value)?;
        rig.expect(queue.read(&buffer)? == vec![value; len], true);
        Ok(())
    }
    fill::<16>(rig, 5)?;
    fill::<3>(rig, 5)?;
    // More than one staged piece.
    fill::<4096>(rig, 300)
}

pub fn empty_buffers_and_commands_are_fine(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let (source, mut target) = (queue.upload::<f32>(&[])?, rig.host_buffer(0)?);
    queue.copy(&source, &mut target)?;
    queue.fill(&mut target, 1.0)?.wait()?;
    assert!(target.is_empty() && target.read()?.is_empty() && queue.read(&source)?.is_empty());
    Ok(())
}

/// Read after write, write after read and write after write, with no event in sight.
pub fn two_queues_take_turns_on_one_buffer(rig: &Rig) -> Result<()> {
    let (first, second) = (rig.queue()?, rig.queue()?);
    let mut buffer = rig.device_buffer::<u32>(64)?;
    let mut copies = [rig.host_buffer(64)?, rig.host_buffer(64)?, rig.host_buffer(64)?];
    first.fill(&mut buffer, 1)?;
    second.copy(&buffer, &mut copies[0])?;
    first.copy(&buffer, &mut copies[1])?;
    first.fill(&mut buffer, 2)?;
    second.fill(&mut buffer, 3)?;
    first.copy(&buffer, &mut copies[2])?;
    for (copy, value) in copies.iter().zip([1, 1, 3]).rev() {
        rig.expect(copy.read()?, [value; 64]);
    }
    Ok(())
}

pub fn the_host_waits_for_conflicting_commands(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let (mut source, mut target) = (rig.host_buffer::<u8>(32)?, rig.shared_buffer(32)?);
    source.write()?.fill(1);
    queue.copy(&source, &mut target)?;
    source.write()?.fill(2);
    rig.expect(target.read()?, [1; 32]);
    queue.copy(&source, &mut target)?;
    target.write()?[0] = 3;
    rig.expect(&target.read()?[..2], [3, 2]);
    Ok(())
}

pub fn disjoint_parts_do_not_wait_for_each_other(rig: &Rig) -> Result<()> {
    let (gated, free, gate) = (rig.queue()?, rig.queue()?, rig.user_event()?);
    let mut buffer = rig.host_buffer::<u32>(5)?;
    let (mut left, mut right) = buffer.split_at_mut(2)?;
    gated.wait_for([gate.event()])?;
    gated.fill(&mut left, 1)?;
    for (value, chunk) in (3..).zip(right.chunks_mut(2)?) {
        free.fill(chunk, value)?;
    }
    // With the halves ordered, this would be a deadlock. Queues may share one engine, though.
    if rig.target() == ze_testing::Target::Fake {
        free.finish()?;
    }
    // This one has an element of each half.
    free.fill(buffer.slice_mut(1..3)?, 9)?;
    gate.signal()?;
    rig.expect(buffer.read()?, [1, 9, 9, 3, 4]);
    Ok(())
}

pub fn rows_and_strides_are_copied(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    let (source, mut target) = (queue.upload(&Vec::from_iter(1..=12_u16))?, queue.zeros(8)?);
    queue.copy_2d(source.slice(5..)?, 4, &mut target, 3, [2, 2])?;
    queue.copy_2d(&source, 5, target.slice_mut(5..)?, 1, [1, 3])?;
    queue.copy_2d(&source, 0, &mut target, 0, [0, 9])?;
    rig.expect(queue.read(&target)?, [6, 7, 0, 10, 11, 1, 6, 11]);
    Ok(())
}

pub fn zeroes_replace_what_a_block_held(rig: &Rig) -> Result<()> {
    let queue = rig.queue()?;
    drop(queue.upload(&[[7_u8; 3]; 5])?);
    rig.expect(queue.read(&queue.zeros::<[u8; 3]>(5)?)?, [[0; 3]; 5]);
    Ok(())
}
