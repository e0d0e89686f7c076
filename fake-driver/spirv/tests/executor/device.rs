//! The least that can run a kernel: a program and some memory.

use bytemuck::Pod;
use ze_spirv::{Allocation, Argument, FaultKind, Launch, Memory, Module, Outcome, Program};

/// The distance between two allocations.
pub(crate) const SPACING: u64 = 1 << 32;

/// The optimised build of a source in `tests/kernels`, and the one with `-O0 -g`.
macro_rules! builds {
    ($name:literal) => {
        [
            include_bytes!(concat!("../kernels/", $name, ".spv")),
            include_bytes!(concat!("../kernels/", $name, ".debug.spv")),
        ]
    };
}

pub(crate) const ALGEBRA: [&[u8]; 2] = builds!("algebra");
pub(crate) const CHECKS: [&[u8]; 2] = builds!("checks");
pub(crate) const FAULTS: [&[u8]; 2] = builds!("faults");
pub(crate) const GROUPS: [&[u8]; 2] = builds!("groups");
pub(crate) const HABITS: [&[u8]; 2] = builds!("habits");
pub(crate) const IMAGES: [&[u8]; 2] = builds!("images");
pub(crate) const LANGUAGE: [&[u8]; 2] = builds!("language");
pub(crate) const LIBRARY: [&[u8]; 2] = builds!("library");

pub(crate) struct Block {
    pub(crate) bytes: Vec<u8>,
    pub(crate) live: bool,
    pub(crate) resident: bool,
}

pub(crate) struct Device {
    pub(crate) program: Program,
    /// The address of each module's data block.
    pub(crate) data: Vec<u64>,
    blocks: Vec<Block>,
}

impl Device {
    pub(crate) fn new(binary: &[u8]) -> Self {
        Self::linking(&[Module::parse(binary).unwrap()])
    }

    pub(crate) fn linking(modules: &[Module]) -> Self {
        let mut device =
            Self { program: Program::link(modules), data: Vec::new(), blocks: Vec::new() };
        device.data = modules
            .iter()
            .map(|module| device.put(&vec![0xee_u8; module.data_size() as usize]))
            .collect();
        for (index, block) in device.blocks.iter_mut().enumerate() {
            device.program.initialize(index, &device.data, &mut block.bytes);
        }
        device
    }

    pub(crate) fn put<T: Pod>(&mut self, values: &[T]) -> u64 {
        self.blocks.push(Block {
            bytes: bytemuck::cast_slice(values).to_vec(),
            live: true,
            resident: true,
        });
        self.blocks.len() as u64 * SPACING
    }

    pub(crate) fn zeros<T: Pod>(&mut self, count: usize) -> u64 {
        self.put(&vec![T::zeroed(); count])
    }

    pub(crate) fn block(&mut self, address: u64) -> &mut Block {
        &mut self.blocks[(address / SPACING) as usize - 1]
    }

    /// From `address` to the end of its allocation.
    pub(crate) fn get<T: Pod>(&mut self, address: u64) -> Vec<T> {
        let bytes = &self.block(address).bytes[(address % SPACING) as usize..];
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    pub(crate) fn launch(
        &mut self,
        kernel: &str,
        launch: Launch,
        arguments: &[Argument],
    ) -> Outcome {
        let kernel = self.program.kernel(kernel).unwrap().clone();
        kernel.run(&launch.arguments(arguments.to_vec()).data(self.data.clone()), self)
    }

    /// Launches a kernel that must not fault.
    #[track_caller]
    pub(crate) fn run(&mut self, kernel: &str, launch: Launch, arguments: &[Argument]) -> Outcome {
        let outcome = self.launch(kernel, launch, arguments);
        assert_eq!(outcome.faults, []);
        assert!(outcome.completed);
        outcome
    }
}

impl Memory for Device {
    fn resolve(&mut self, address: u64) -> Option<Allocation> {
        let key = ((address / SPACING) as usize).checked_sub(1)?;
        let block = self
            .blocks
            .get(key)
            .filter(|block| block.live && address % SPACING < block.bytes.len() as u64)?;
        Some(
            Allocation::new(key, address - address % SPACING, block.bytes.len() as u64)
                .resident(block.resident),
        )
    }

    fn bytes(&mut self, key: usize) -> &mut [u8] {
        &mut self.blocks[key].bytes
    }
}

/// A device for each build of a source.
pub(crate) fn devices(builds: [&[u8]; 2]) -> [Device; 2] {
    builds.map(Device::new)
}

/// A launch in one dimension, which soon fails if it does not end.
pub(crate) fn line(groups: u32, size: u32) -> Launch {
    Launch::new([groups, 1, 1], [size, 1, 1]).step_limit(10_000_000)
}

pub(crate) fn value<T: Pod>(value: T) -> Argument {
    Argument::Value(bytemuck::bytes_of(&value).to_vec())
}

#[track_caller]
pub(crate) fn only_fault(outcome: &Outcome) -> &FaultKind {
    assert_eq!(outcome.faults.len(), 1, "{:#?}", outcome.faults);
    &outcome.faults[0].kind
}
