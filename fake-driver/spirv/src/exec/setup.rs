//! Checks a launch against its kernel, and works out what all its groups share.

use spirv::BuiltIn;

use super::backing::little_endian;
use crate::code::{Binding, Code, Object, Preset, Register, Start};
use crate::geometry::{self, Geometry};
use crate::linked::Linked;
use crate::module::EntryPoint;
use crate::{Argument, FaultKind, Launch, Parameter, Space, address, limits, ops};

pub(super) struct Setup<'a> {
    pub(super) linked: &'a Linked,
    pub(super) name: &'a str,
    pub(super) code: &'a Code,
    pub(super) launch: &'a Launch,
    pub(super) geometry: Geometry,
    /// The kernel's, then one for each local argument.
    pub(super) objects: Vec<Object>,
    local_bytes: u64,
    /// Registers that are the same in every lane and group.
    pub(super) uniform: Vec<(Register, u64)>,
    /// Registers that differ between groups, each with its built-in and component.
    pub(super) varying: Vec<(Register, BuiltIn, usize)>,
    /// Registers that are undefined, with their widths.
    pub(super) undefined: Vec<(Register, u8)>,
}

impl<'a> Setup<'a> {
    pub(super) fn new(
        linked: &'a Linked,
        entry: &'a EntryPoint,
        code: &'a Code,
        launch: &'a Launch,
    ) -> Result<Self, FaultKind> {
        let invalid = |reason| FaultKind::InvalidLaunch { reason };
        let mut setup = Self {
            linked,
            name: &entry.name,
            code,
            launch,
            geometry: Geometry::new(entry, code, launch).map_err(invalid)?,
            objects: code.objects.clone(),
            local_bytes: code.local_bytes,
            uniform: Vec::new(),
            varying: Vec::new(),
            undefined: Vec::new(),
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
                        let bits = little_endian(
                            &bytes[leaf.offset as usize..][..leaf.scalar.size().into()],
                        );
                        self.uniform.push((*register, bits & ops::mask(leaf.scalar.bits)));
                    }
                }
                (Binding::Private, Argument::Value(bytes)) if bytes.len() >= parameter.size() => {}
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
                Preset::Undefined(bits) => self.undefined.push((register, bits)),
                Preset::BuiltIn { which, component } if geometry::varies(which) => {
                    self.varying.push((register, which, component.into()));
                }
                Preset::BuiltIn { .. } => {}
            }
        }
        Ok(())
    }

    pub(super) fn group_bytes(&self) -> u64 {
        let per_lane = self.code.private_bytes + 8 * self.code.temporary.len() as u64;
        per_lane.saturating_mul(self.geometry.lanes() as u64).saturating_add(self.local_bytes)
    }

    pub(super) fn is_undefined(&self, register: Register) -> bool {
        self.undefined.iter().any(|&(undefined, _)| undefined == register)
    }

    /// The bytes of an argument that is passed by value.
    #[inline]
    pub(super) fn argument_bytes(&self, position: usize) -> &'a [u8] {
        if let Argument::Value(bytes) = &self.launch.arguments[position] { bytes } else { &[] }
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
