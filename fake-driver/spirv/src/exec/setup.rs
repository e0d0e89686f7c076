//! Checks a launch against its kernel, and gives each group its starting state.

use super::doubts::Doubts;
use super::geometry::{self, Geometry};
use super::group::Group;
use super::registers::Registers;
use super::strands::Strands;
use super::window;
use crate::code::{Binding, Code, Object, Preset, Register, Start};
use crate::module::EntryPoint;
use crate::{Argument, FaultKind, Launch, Parameter, Space, address, limits, ops};

/// Local memory starts as this, so that a kernel that counts on zeros gives wrong values.
const POISON: u8 = 0xcd;

pub(super) struct Setup<'a> {
    pub(super) code: &'a Code,
    pub(super) launch: &'a Launch,
    pub(super) geometry: Geometry,
    /// The kernel's, then one for each local argument.
    pub(super) objects: Vec<Object>,
    local_bytes: u64,
    /// Registers that are the same in every lane and group.
    uniform: Vec<(Register, u64)>,
    /// The structs passed by value, each with the object that holds its copies.
    structs: Vec<(usize, &'a [u8])>,
}

impl<'a> Setup<'a> {
    pub(super) fn new(
        entry: &EntryPoint,
        code: &'a Code,
        launch: &'a Launch,
    ) -> Result<Self, FaultKind> {
        let invalid = |reason| FaultKind::InvalidLaunch { reason };
        let mut setup = Self {
            code,
            launch,
            geometry: Geometry::new(entry, launch).map_err(invalid)?,
            objects: code.objects.clone(),
            local_bytes: code.local_bytes,
            uniform: Vec::new(),
            structs: Vec::new(),
        };
        setup.bind_arguments(entry).and_then(|()| setup.bind_presets()).map_err(invalid)?;
        if setup.group_bytes() > limits::GROUP_BYTES {
            let what = format!(
                "a group that needs more than {} bytes of local and private memory",
                limits::GROUP_BYTES
            );
            return Err(FaultKind::Unsupported { what });
        }
        Ok(setup)
    }

    fn bind_arguments(&mut self, entry: &EntryPoint) -> Result<(), String> {
        let (arguments, parameters) = (&self.launch.arguments, &entry.parameters);
        if arguments.len() != parameters.len() {
            return Err(format!(
                "it takes {} arguments and was given {}",
                parameters.len(),
                arguments.len()
            ));
        }
        for (index, ((argument, parameter), binding)) in
            arguments.iter().zip(parameters.iter()).zip(&self.code.bindings).enumerate()
        {
            match (binding, argument) {
                (&Binding::Local(register), &Argument::Local(size)) => {
                    self.uniform
                        .push((register, address::of_object(Space::Local, self.objects.len())));
                    self.objects.push(Object {
                        space: Space::Local,
                        offset: self.local_bytes,
                        size,
                        start: Start::Undefined,
                    });
                    self.local_bytes = self.local_bytes.saturating_add(size);
                }
                (Binding::Registers(registers), _)
                    if let Some(bits) = handle(index, *parameter, argument) =>
                {
                    self.uniform.extend(registers.iter().map(|&(register, _)| (register, bits)));
                }
                (Binding::Registers(registers), Argument::Value(bytes))
                    if bytes.len() >= parameter.size() =>
                {
                    for (register, leaf) in registers {
                        let bits = window::little_endian(
                            &bytes[leaf.offset as usize..][..leaf.scalar.size().into()],
                        );
                        self.uniform.push((*register, bits & ops::mask(leaf.scalar.bits)));
                    }
                }
                (&Binding::Private(object), Argument::Value(bytes))
                    if bytes.len() >= parameter.size() =>
                {
                    self.structs.push((object, &bytes[..parameter.size()]));
                }
                _ => {
                    return Err(format!(
                        "argument {index} does not fit its parameter, {parameter:?}"
                    ));
                }
            }
        }
        Ok(())
    }

    fn bind_presets(&mut self) -> Result<(), String> {
        for &(register, preset) in &self.code.presets {
            match preset {
                Preset::Constant(bits) => self.uniform.push((register, bits)),
                Preset::Data { module, offset } => {
                    let base = self
                        .launch
                        .data
                        .get(module)
                        .ok_or_else(|| format!("module {module} has no data block"))?;
                    self.uniform.push((register, base.wrapping_add(offset)));
                }
                Preset::BuiltIn { .. } => {}
            }
        }
        Ok(())
    }

    pub(super) fn group_bytes(&self) -> u64 {
        let per_lane = self.code.private_bytes + 8 * self.code.registers as u64;
        per_lane.saturating_mul(self.geometry.lanes() as u64).saturating_add(self.local_bytes)
    }

    /// A group with all that stays the same from one group to the next.
    pub(super) fn allocate(&self) -> Group {
        let lanes = self.geometry.lanes();
        let mut registers = Registers::new(self.code.registers, lanes);
        self.uniform.iter().for_each(|&(register, bits)| registers.column_mut(register).fill(bits));
        self.fill_built_ins(&mut registers, [0; 3], false);
        Group {
            id: [0; 3],
            registers,
            private: vec![0; self.code.private_bytes as usize * lanes],
            local: vec![0; self.local_bytes as usize],
            strands: Strands::new(lanes, self.geometry.sub_group_size),
            doubts: Doubts::default(),
            steps: 0,
            idle_polls: 0,
        }
    }

    pub(super) fn start(&self, group: &mut Group, id: [u64; 3]) {
        (group.id, group.steps, group.idle_polls) = (id, 0, 0);
        group.strands.start();
        group.doubts = Doubts::default();
        group.local.fill(POISON);
        self.fill_built_ins(&mut group.registers, id, true);
        for &(object, bytes) in
            self.structs.iter().filter(|&&(object, _)| self.objects[object].size != 0)
        {
            let copies = self.bytes_of(group, &self.objects[object]);
            copies.chunks_exact_mut(bytes.len()).for_each(|copy| copy.copy_from_slice(bytes));
        }
        for object in &self.objects {
            match object.start {
                Start::Undefined => {}
                Start::Zero => self.bytes_of(group, object).fill(0),
                Start::BuiltIn { which, component_size } => {
                    let (size, bytes) = (usize::from(component_size), self.bytes_of(group, object));
                    let mut column = vec![0; self.geometry.lanes()];
                    for component in 0..(object.size as usize / size).min(4) {
                        self.geometry.fill(&mut column, which, component, id);
                        for (copy, value) in
                            bytes.chunks_exact_mut(object.size as usize).zip(&column)
                        {
                            copy[component * size..][..size]
                                .copy_from_slice(&value.to_le_bytes()[..size]);
                        }
                    }
                }
            }
        }
    }

    fn fill_built_ins(&self, registers: &mut Registers, id: [u64; 3], varying: bool) {
        for &(register, preset) in &self.code.presets {
            if let Preset::BuiltIn { which, component } = preset
                && geometry::varies(which) == varying
            {
                self.geometry.fill(registers.column_mut(register), which, component.into(), id);
            }
        }
    }

    /// A local object, or every lane's copy of a private one.
    fn bytes_of<'g>(&self, group: &'g mut Group, object: &Object) -> &'g mut [u8] {
        let (bytes, copies) = if object.space == Space::Local {
            (&mut group.local, 1)
        } else {
            (&mut group.private, self.geometry.lanes())
        };
        &mut bytes[object.offset as usize * copies..][..object.size as usize * copies]
    }
}

/// The value in a register of an argument that names something else.
fn handle(index: usize, parameter: Parameter, argument: &Argument) -> Option<u64> {
    match (parameter, argument) {
        (Parameter::Pointer, &Argument::Pointer(pointer)) => Some(pointer),
        (Parameter::Image, Argument::Image(image)) if image.is_valid() => Some(index as u64 + 1),
        (Parameter::Sampler, Argument::Sampler(sampler)) => Some(sampler.to_bits()),
        _ => None,
    }
}
