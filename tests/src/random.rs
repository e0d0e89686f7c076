//! Random programs through the safe API, checked against plain vectors.

use std::ops::Range;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::thread;

use fastrand::Rng;
use ze_runtime::{
    DeviceBuffer, Event, HostBuffer, Queue, Replay, Result, SharedBuffer, Slice, SliceMut,
};

use crate::{Kernels, Rig};

const MOST_ARRAYS: usize = 8;
const CONSTANT: [u32; 64] = [0xc0de; 64];

/// Runs one random program of `steps` steps on each of `threads` threads. They share the context,
/// three queues, the kernels and a constant buffer.
pub fn run(rig: &Rig, seed: u64, threads: u64, steps: usize) -> Result<()> {
    let queues = [rig.queue()?, rig.queue()?, rig.queue_builder().build()?];
    let common =
        Common { rig, kernels: rig.kernels()?, constant: queues[0].upload(&CONSTANT)?, queues };
    thread::scope(|scope| {
        let programs = Vec::from_iter((0..threads).map(|index| {
            let (rng, common) = (Rng::with_seed(seed << 8 | index), &common);
            scope.spawn(move || Program { common, rng, arrays: vec![], events: vec![] }.run(steps))
        }));
        programs.into_iter().try_for_each(|program| {
            program.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

struct Common<'a> {
    rig: &'a Rig,
    queues: [Queue; 3],
    kernels: Kernels,
    constant: DeviceBuffer<u32>,
}

struct Program<'a> {
    common: &'a Common<'a>,
    rng: Rng,
    arrays: Vec<Array>,
    events: Vec<Event>,
}

/// A buffer, and what it must hold.
struct Array {
    buffer: AnyBuffer,
    model: Vec<u32>,
}

enum AnyBuffer {
    Device(DeviceBuffer<u32>),
    Host(HostBuffer<u32>),
    Shared(SharedBuffer<u32>),
}

impl AnyBuffer {
    fn slice(&self, range: Range<usize>) -> Result<Slice<'_, u32>> {
        match self {
            Self::Device(buffer) => buffer.slice(range),
            Self::Host(buffer) => buffer.slice(range),
            Self::Shared(buffer) => buffer.slice(range),
        }
    }

    fn slice_mut(&mut self, range: Range<usize>) -> Result<SliceMut<'_, u32>> {
        match self {
            Self::Device(buffer) => buffer.slice_mut(range),
            Self::Host(buffer) => buffer.slice_mut(range),
            Self::Shared(buffer) => buffer.slice_mut(range),
        }
    }

    fn on_host(&mut self) -> Option<Result<&mut [u32]>> {
        match self {
            Self::Device(_) => None,
            Self::Host(buffer) => Some(buffer.write()),
            Self::Shared(buffer) => Some(buffer.write()),
        }
    }
}

impl<'a> Program<'a> {
    fn run(mut self, steps: usize) -> Result<()> {
        for _ in 0..steps {
            self.step()?;
        }
        while let Some(array) = self.arrays.pop() {
            self.check(&array)?;
        }
        Ok(())
    }

    fn step(&mut self) -> Result<()> {
        let mut array = self.take_array()?;
        match self.rng.u8(..25) {
            0..8 => self.command(&mut array)?,
            8 => self.behind_a_gate(&mut array)?,
            9..11 => array = self.gather_and_drop(array)?,
            11 => self.change_on_host(&mut array)?,
            12 => self.check(&array)?,
            13 => self.on_a_passing_queue(&mut array)?,
            14..17 => self.use_an_event()?,
            17 => self.housekeeping()?,
            18 => self.replay(&mut array)?,
            19 => self.split_among_threads(&mut array)?,
            20 => self.read_later(&mut array)?,
            21 => array = self.move_to_a_new_buffer(array)?,
            _ => return Ok(()),
        }
        self.arrays.push(array);
        Ok(())
    }

    fn queue(&mut self) -> &'a Queue {
        &self.common.queues[self.rng.usize(..self.common.queues.len())]
    }

    fn range(&mut self, within: usize) -> Range<usize> {
        let start = self.rng.usize(..=within);
        start..self.rng.usize(start..=within)
    }

    fn take_array(&mut self) -> Result<Array> {
        let index = self.rng.usize(..MOST_ARRAYS);
        if index < self.arrays.len() {
            return Ok(self.arrays.swap_remove(index));
        }
        // Few lengths, so that blocks are reused.
        let (rig, len) = (self.common.rig, [1, 7, 64][self.rng.usize(..3)]);
        let model = Vec::from_iter((0..len).map(|_| self.rng.u32(..)));
        let mut buffer = match self.rng.u8(..3) {
            0 => AnyBuffer::Device(rig.device_buffer(len)?),
            1 => AnyBuffer::Host(rig.host_buffer(len)?),
            _ => AnyBuffer::Shared(rig.shared_buffer(len)?),
        };
        self.queue().write(&model, buffer.slice_mut(0..len)?)?;
        Ok(Array { buffer, model })
    }

    /// One that never blocks the host.
    fn command(&mut self, Array { buffer, model }: &mut Array) -> Result<()> {
        let (queue, range, value) = (self.queue(), self.range(model.len()), self.rng.u32(..));
        let (target, model) = (buffer.slice_mut(range.clone())?, &mut model[range]);
        let (choice, len) = (self.rng.usize(..2 + MOST_ARRAYS / 2), model.len());
        let event = match (choice, self.arrays.get(choice).filter(|it| it.model.len() >= len)) {
            (0, _) => {
                model.fill(value);
                queue.fill(target, value)?
            }
            (1 | 2, _) => {
                model.iter_mut().for_each(|word| *word = word.wrapping_add(value));
                if self.rng.bool() {
                    return self.common.kernels.add_detached(queue, target, value);
                }
                self.common.kernels.add(queue, target, value)?
            }
            (_, Some(source)) => {
                model.copy_from_slice(&source.model[..len]);
                queue.copy(source.buffer.slice(0..len)?, target)?
            }
            (_, None) => {
                model.copy_from_slice(&CONSTANT[..len]);
                queue.copy(self.common.constant.slice(..len)?, target)?
            }
        };
        self.events.push(event);
        Ok(())
    }

    /// Records two commands, and replays them on any queues, between others.
    fn replay(&mut self, array: &mut Array) -> Result<()> {
        let (len, value) = (array.model.len(), self.rng.u32(..));
        let (added, filled) = (self.range(len), self.range(len));
        let graph = self.queue().record(|queue| {
            self.common.kernels.add(queue, array.buffer.slice_mut(added.clone())?, value)?;
            queue
                .copy(
                    &queue.upload(&CONSTANT[..filled.len()])?,
                    array.buffer.slice_mut(filled.clone())?,
                )
                .map(drop)
        })?;
        for _ in 0..self.rng.u8(..3) {
            let (queue, replay) = (self.queue(), Replay::new(&graph));
            self.events.push(match &mut array.buffer {
                AnyBuffer::Device(_) => queue.replay(replay),
                buffer => queue.replay(replay.writes(buffer.slice_mut(0..len)?)),
            }?);
            array.model[added.clone()].iter_mut().for_each(|word| *word = word.wrapping_add(value));
            array.model[filled.clone()].fill(CONSTANT[0]);
            self.command(array)?;
        }
        Ok(())
    }

    fn split_among_threads(&mut self, Array { buffer, model }: &mut Array) -> Result<()> {
        let (mid, queues) = (self.rng.usize(..=model.len()), [self.queue(), self.queue()]);
        let (mut whole, kernels) = (buffer.slice_mut(0..model.len())?, &self.common.kernels);
        let (left, right) = whole.split_at_mut(mid)?;
        for (index, word) in model.iter_mut().enumerate() {
            *word = word.wrapping_add(if index < mid { 1 } else { 2 });
        }
        thread::scope(|scope| {
            let other = scope.spawn(|| kernels.add(queues[0], left, 1));
            kernels
                .add(queues[1], right, 2)
                .and(other.join().expect("a launch does not panic"))
                .map(drop)
        })
    }

    /// The future is awaited, or dropped while it waits. Either way a later command must not show.
    fn read_later(&mut self, array: &mut Array) -> Result<()> {
        let expected = array.model.clone();
        let mut read = self.queue().read_async(array.buffer.slice(0..expected.len())?);
        self.command(array)?;
        if self.rng.bool() {
            self.common.rig.expect(self.common.rig.resolve(read)?, expected);
            return Ok(());
        }
        let _ = Pin::new(&mut read).poll(&mut Context::from_waker(Waker::noop()))?;
        Ok(())
    }

    /// The old block is dropped in flight, for the next buffer to reuse.
    fn move_to_a_new_buffer(&mut self, Array { buffer, model }: Array) -> Result<Array> {
        let mut new = self.common.rig.device_buffer(model.len())?;
        self.queue().copy(buffer.slice(0..model.len())?, &mut new)?;
        Ok(Array { buffer: AnyBuffer::Device(new), model })
    }

    fn behind_a_gate(&mut self, array: &mut Array) -> Result<()> {
        let gate = self.common.rig.user_event()?;
        self.queue().wait_for([gate.event()])?;
        (0..3).try_for_each(|_| self.command(array))?;
        if self.rng.bool() { gate.signal() } else { Ok(()) }
    }

    /// Only the epochs keep the source alive for the kernel.
    fn gather_and_drop(&mut self, mut source: Array) -> Result<Array> {
        let (queue, len) = (self.queue(), source.model.len());
        let start = source.buffer.slice(0..len)?.address();
        let addresses = Vec::from_iter((0..len as u64).rev().map(|index| start + 4 * index));
        // This puts the queue after the source's other uses.
        self.common.kernels.add(queue, source.buffer.slice_mut(0..len)?, 0)?.wait()?;
        // SAFETY: the source is alive, and is never used again.
        let gathered = unsafe { self.common.kernels.follow(queue, &addresses) }?;
        source.model.reverse();
        Ok(Array { buffer: AnyBuffer::Device(gathered), model: source.model })
    }

    fn change_on_host(&mut self, Array { buffer, model }: &mut Array) -> Result<()> {
        if let Some(words) = buffer.on_host().transpose()? {
            self.common.rig.expect(&*words, &model[..]);
            words.reverse();
            model.reverse();
        }
        Ok(())
    }

    fn on_a_passing_queue(&mut self, Array { buffer, model }: &mut Array) -> Result<()> {
        model.rotate_left(1);
        let written = self.common.rig.queue()?.write(model, buffer.slice_mut(0..model.len())?)?;
        self.events.push(written);
        Ok(())
    }

    fn use_an_event(&mut self) -> Result<()> {
        let index = self.rng.usize(..=self.events.len());
        let Some(event) = self.events.split_off(index).into_iter().next() else { return Ok(()) };
        match self.rng.u8(..4) {
            0 => event.wait(),
            3 => self.common.rig.resolve(event),
            1 => event.is_complete().map(drop),
            _ => self.queue().wait_for([&event]).map(drop),
        }
    }

    fn housekeeping(&mut self) -> Result<()> {
        match self.rng.u8(..4) {
            0 => self.queue().flush(),
            1 => self.queue().finish(),
            2 => self.common.rig.finish(),
            _ => self.common.rig.trim(),
        }
    }

    fn check(&mut self, Array { buffer, model }: &Array) -> Result<()> {
        let words = self.queue().read(buffer.slice(0..model.len())?)?;
        self.common.rig.expect(&words, model);
        Ok(())
    }
}
