//! Random kernels, as lists of steps for `script.cl`.

use std::iter;
use std::ops::Range;

use fastrand::Rng;
use spirv::Op;
use ze_spirv::Argument::Pointer;
use ze_spirv::{Checks, Kernel, Launch, Module, Outcome, Program};

use crate::assembler::string;
use crate::device::value;
use crate::shared::Shared;

/// The bytes of global, local and private memory, by the number of their space.
pub(crate) const BYTES: [u32; 3] = [2048, 2048, 32];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Read,
    Write,
    Use,
    Copy,
    AtomicRead,
    AtomicUpdate,
    Acquire,
    Release,
    AcquireRelease,
    Barrier,
    SubGroupBarrier,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub(crate) space: u32,
    pub(crate) first: u32,
    /// Along x, along y and between groups.
    pub(crate) strides: [u32; 3],
    pub(crate) modulus: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub(crate) kind: Kind,
    pub(crate) size: u32,
    /// For a barrier, a bit for each space. For an atomic, whether its scope is the device.
    pub(crate) flags: u32,
    pub(crate) groups: Range<u32>,
    pub(crate) lanes: Range<u32>,
    pub(crate) skip: u32,
    pub(crate) at: Place,
    pub(crate) from: Place,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub(crate) groups: u32,
    pub(crate) extent: [u32; 2],
    pub(crate) sub_group: u32,
}

impl Shape {
    pub(crate) fn random(random: &mut Rng) -> Self {
        let extent = [[16, 1], [23, 1], [4, 4], [6, 3], [1, 9], [3, 1]][random.usize(..6)];
        Self { groups: random.u32(1..5), extent, sub_group: 4 << random.u32(..2) }
    }

    pub(crate) fn lanes(self) -> u32 {
        self.extent[0] * self.extent[1]
    }
}

impl Place {
    /// Mostly one element for each work-item, so that steps often meet and do not always race.
    pub(crate) fn random(random: &mut Rng, space: u32, size: u32, shape: Shape) -> Self {
        let [x, lanes] = [shape.extent[0], shape.lanes()];
        let strides = match random.u8(..10) {
            0 => [0; 3],
            1 => [(); 3].map(|()| random.u32(..5)),
            2 => [2, 2 * x, 2 * lanes],
            3 => [1, 0, lanes],
            _ => [1, x, lanes],
        };
        let elements = BYTES[space as usize] / size;
        let modulus = if random.u8(..5) == 0 { random.u32(1..=elements.min(40)) } else { elements };
        Self { space, first: [0, 0, 0, 1, 4, lanes, 60][random.usize(..7)], strides, modulus }
    }

    pub(crate) fn bytes(&self, size: u32, shape: Shape, group: u32, lane: u32) -> Range<usize> {
        let ids = [lane % shape.extent[0], lane / shape.extent[0], group];
        let index =
            self.first + ids.iter().zip(self.strides).map(|(id, stride)| id * stride).sum::<u32>();
        let start = index % self.modulus * size;
        start as usize..(start + size) as usize
    }

    fn words(&self) -> [u32; 6] {
        let [x, y, group] = self.strides;
        [self.space, self.first, x, y, group, self.modulus]
    }
}

impl Step {
    /// One for every work-item.
    pub(crate) fn new(kind: Kind, size: u32, at: Place) -> Self {
        Self {
            kind,
            size,
            flags: 0,
            groups: 0..u32::MAX,
            lanes: 0..u32::MAX,
            skip: 0,
            at,
            from: at,
        }
    }

    /// Perhaps leaves some work-items out.
    pub(crate) fn guarded(mut self, random: &mut Rng, shape: Shape) -> Self {
        let mut part = |count: u32| {
            let first = random.u32(..count);
            match random.u8(..4) {
                0 => first..first + 1,
                1 => first..random.u32(first + 1..=count),
                _ => 0..count,
            }
        };
        (self.groups, self.lanes) = (part(shape.groups), part(shape.lanes()));
        self.skip = [0, 0, 0, 1, 2][random.usize(..5)];
        self
    }

    pub(crate) fn lanes_in(&self, group: u32, shape: Shape) -> impl Iterator<Item = u32> {
        let takes_part = move |lane: &u32| {
            self.groups.contains(&group) && self.lanes.contains(lane) && lane & self.skip == 0
        };
        (0..shape.lanes()).filter(takes_part)
    }

    fn words(&self) -> impl Iterator<Item = u32> {
        let Self { size, flags, skip, groups, lanes, .. } = self.clone();
        let head =
            [self.kind as u32, size, flags, groups.start, groups.end, lanes.start, lanes.end, skip];
        head.into_iter().chain(self.at.words()).chain(self.from.words())
    }
}

pub(crate) struct Script(pub(crate) Kernel);

impl Script {
    pub(crate) fn new() -> Self {
        Self::named("script")
    }

    /// The name of a kernel tells which language it was written in.
    pub(crate) fn named(name: &str) -> Self {
        let binary = include_bytes!("../kernels/script.spv");
        let mut words =
            Vec::from_iter(binary.as_chunks().0.iter().map(|&it| u32::from_le_bytes(it)));
        let is_entry = |word: &u32| word & 0xffff == Op::EntryPoint as u32;
        let at = words.iter().position(is_entry).unwrap();
        // The name follows the model and the function, and the count of words leads them all.
        let (old, new) = (string("script").len(), string(name));
        words[at] += ((new.len() - old) as u32) << 16;
        words.splice(at + 3..at + 3 + old, new);
        let module = Module::parse(bytemuck::cast_slice(&words)).unwrap();
        Self(Program::link(&[module]).kernel(name).unwrap().clone())
    }

    /// Adds steps that no group takes, up to `count`. Passing them is quick, but in large groups it
    /// counts as enough work for threads.
    pub(crate) fn padded(steps: &[Step], count: usize) -> Vec<Step> {
        let idle = Step { groups: 0..0, ..steps[0].clone() };
        steps.iter().cloned().chain(iter::repeat(idle)).take(count).collect()
    }

    /// `global` is the allocation that the steps use.
    pub(crate) fn launch(steps: &[Step], shape: Shape, memory: &mut Shared, global: u64) -> Launch {
        let words: Vec<u32> = steps.iter().flat_map(Step::words).collect();
        let arguments =
            vec![Pointer(memory.put(&words)), value(steps.len() as u32), Pointer(global)];
        let launch = Launch::new([shape.groups, 1, 1], [shape.extent[0], shape.extent[1], 1]);
        launch.sub_group_size(shape.sub_group).checks(Checks::All).arguments(arguments)
    }

    pub(crate) fn run(
        &self,
        steps: &[Step],
        shape: Shape,
        threads: usize,
        memory: &mut Shared,
        global: u64,
    ) -> Outcome {
        let launch = Self::launch(steps, shape, memory, global);
        self.0.run_shared(&launch.threads(threads), memory)
    }
}
