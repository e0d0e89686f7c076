//! Functions that modules import and expect the driver to define.

use spirv::{BuiltIn, Op, OpenclStd100Op as Cl, Scope};

use super::intel::Builtin;
use super::{Lowered, Translator};
use crate::code::{Format, Inst};
use crate::error::{Result, malformed, unsupported};
use crate::module::Id;
use crate::ops::Shape;

/// A module's own definition of this only sets a flag that nothing reads, so ours replaces it.
pub(super) const ASSERTION_FAILED: &str = "__devicelib_assert_fail";

#[derive(Clone, Copy)]
enum Provided {
    /// A work-item function. Those that take a dimension give `beyond` past the third.
    Query {
        which: BuiltIn,
        beyond: u64,
    },
    OpenCl(Cl),
    /// A barrier for this scope, or for `Invocation` a fence alone.
    Barrier(Scope),
    AssertionFailed,
    Intel(Builtin),
}

/// Whether the executor defines the function called `name`.
pub(crate) fn provides(name: &str) -> bool {
    provided(name).is_some()
}

fn provided(name: &str) -> Option<Provided> {
    if let Some(builtin) = Builtin::named(unmangled(name)) {
        return Some(Provided::Intel(builtin));
    }
    if let Some(intrinsic) = name.strip_prefix("llvm.") {
        return Some(Provided::OpenCl(match intrinsic.rsplit_once('.')?.0 {
            "uadd.sat" => Cl::u_add_sat,
            "sadd.sat" => Cl::s_add_sat,
            "usub.sat" => Cl::u_sub_sat,
            "ssub.sat" => Cl::s_sub_sat,
            "umin" => Cl::u_min,
            "smin" => Cl::s_min,
            "umax" => Cl::u_max,
            "smax" => Cl::s_max,
            _ => return None,
        }));
    }
    let (which, beyond) = match unmangled(name) {
        "get_global_id" => (BuiltIn::GlobalInvocationId, 0),
        "get_local_id" => (BuiltIn::LocalInvocationId, 0),
        "get_group_id" => (BuiltIn::WorkgroupId, 0),
        "get_global_offset" => (BuiltIn::GlobalOffset, 0),
        "get_global_size" => (BuiltIn::GlobalSize, 1),
        "get_local_size" | "get_enqueued_local_size" => (BuiltIn::WorkgroupSize, 1),
        "get_num_groups" => (BuiltIn::NumWorkgroups, 1),
        "get_work_dim" => (BuiltIn::WorkDim, 0),
        "get_global_linear_id" => (BuiltIn::GlobalLinearId, 0),
        "get_local_linear_id" => (BuiltIn::LocalInvocationIndex, 0),
        "get_sub_group_id" => (BuiltIn::SubgroupId, 0),
        "get_sub_group_local_id" => (BuiltIn::SubgroupLocalInvocationId, 0),
        "get_sub_group_size" => (BuiltIn::SubgroupSize, 0),
        "get_max_sub_group_size" => (BuiltIn::SubgroupMaxSize, 0),
        "get_num_sub_groups" | "get_enqueued_num_sub_groups" => (BuiltIn::NumSubgroups, 0),
        "barrier" | "work_group_barrier" => return Some(Provided::Barrier(Scope::Workgroup)),
        "sub_group_barrier" => return Some(Provided::Barrier(Scope::Subgroup)),
        "mem_fence" | "read_mem_fence" | "write_mem_fence" | "atomic_work_item_fence" => {
            return Some(Provided::Barrier(Scope::Invocation));
        }
        ASSERTION_FAILED => return Some(Provided::AssertionFailed),
        _ => return None,
    };
    Some(Provided::Query { which, beyond })
}

/// The name of a C++ function outside any namespace, without its parameter types.
fn unmangled(name: &str) -> &str {
    let plain = name.strip_prefix("_Z").and_then(|rest| {
        let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    });
    plain.unwrap_or(name)
}

impl Translator<'_> {
    pub(super) fn import(&mut self, name: &str, ty: Id, arguments: &[Id]) -> Result<Lowered> {
        match provided(name)
            .ok_or_else(|| unsupported!("a call to `{name}`, which no module defines"))?
        {
            Provided::Query { which, beyond } => {
                let mut value = self.builder.built_in(which, 0);
                if let Some(&dimension) = arguments.first() {
                    let dimension = self.scalar(dimension)?;
                    let values = [0, 1, 2].map(|component| self.builder.built_in(which, component));
                    let (chosen, count) =
                        (self.builder.choose(&values, dimension)?, self.builder.constant(3));
                    let (within, beyond) = (
                        self.builder.core(Op::ULessThan, 64, &[dimension, count]),
                        self.builder.constant(beyond),
                    );
                    value = self.builder.select(within, chosen, beyond);
                }
                let shape = Shape::converting(64, self.module.component(ty)?.bits);
                return Ok(self.builder.convert(Op::UConvert, shape, value).into());
            }
            Provided::Intel(builtin) => return self.intel(builtin, ty, arguments),
            Provided::OpenCl(op) => return self.opencl(ty, op as u32, arguments),
            Provided::Barrier(execution) => self.opencl_barrier(execution, arguments)?,
            Provided::AssertionFailed => {
                let &[expression, file, line, ..] = arguments else {
                    return Err(malformed!("`{name}` has too few arguments"));
                };
                let message = self.message(
                    Format::Fixed("assertion `%s` failed at %s:%u"),
                    &[expression, file, line],
                )?;
                self.builder.emit(Inst::Abort(message));
            }
        }
        Ok(Lowered::Effect)
    }
}
