//! `argument-type`: a kernel's parameter is not what the program says that its argument is.
//!
//! A driver sees only bytes. What a program could mean, such as the bits of a float in an integer, is
//! a warning. An argument that is too short is `invalid-argument`, with or without a description.

use level_zero_sys::annotations::*;
use ze_report::Rule;

use super::scene::{Scene, Then};
use super::step::Step;
use crate::diagnostics::FindingBuilder;
use crate::names::Site;
use crate::tracker::{Kernel, Number, Parameter};

/// What an argument or a parameter is, with its size in bytes.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
enum Type {
    Integer(usize),
    Float(usize),
    Bytes(usize),
    Pointer,
    Local,
}

#[derive(Clone, Copy, Debug)]
struct Mismatch {
    index: usize,
    given: Type,
    wanted: Type,
    could_be_meant: bool,
}

#[inline(always)]
pub(super) fn check(step: &Step, scene: &mut Scene) {
    if let Step::Launch { kernel } = *step
        && let kernel = &scene.tracker.objects[kernel]
        && !kernel.descriptions.is_empty()
    {
        launched(scene, kernel);
    }
}

fn launched(scene: &mut Scene, kernel: &Kernel) {
    let indices = 0..kernel.descriptions.len();
    let mut mismatches = Vec::from_iter(indices.filter_map(|index| compare(kernel, index)));
    while !mismatches.is_empty() {
        let Mismatch { index, given, wanted, could_be_meant } = mismatches.remove(0);
        let is_partner = |other: &Mismatch| (other.given, other.wanted) == (wanted, given);
        let partner = mismatches.iter().position(is_partner).map(|it| mismatches.remove(it).index);
        let (name, given, wanted) = (&kernel.signature.name, given.name(), wanted.name());
        let message =
            format!("kernel `{name}` takes {wanted} as argument {index}, and got {given}");
        let finding =
            FindingBuilder::new(Rule::ArgumentType, message).site("appended at", Site::THIS_CALL);
        let finding = match partner {
            Some(other) => finding
                .note(format!("it takes {given} as argument {other}, and got {wanted}"))
                .help("swap the two"),
            None if could_be_meant => finding.warning().help("pass the parameter's own type"),
            None => finding.help("pass the parameter's own type"),
        };
        scene.report(finding, Then::Proceed);
    }
}

fn compare(kernel: &Kernel, index: usize) -> Option<Mismatch> {
    use Type::*;

    let zex_check_argument_t { kind, size, value } = kernel.descriptions[index];
    let given = match kind {
        ZEX_CHECK_ARGUMENT_INTEGER => Integer(size),
        ZEX_CHECK_ARGUMENT_FLOAT => Float(size),
        ZEX_CHECK_ARGUMENT_BYTES => Bytes(size),
        ZEX_CHECK_ARGUMENT_READ_ONLY | ZEX_CHECK_ARGUMENT_READ_WRITE => Pointer,
        _ => return None,
    };
    let number = kernel.signature.numbers.get(index).copied().flatten();
    let wanted = match (*kernel.signature.parameters.as_ref()?.get(index)?, number) {
        (Parameter::Value { size }, Some(Number::Integer)) => Integer(size),
        (Parameter::Value { size }, Some(Number::Float)) => Float(size),
        (Parameter::Value { size }, None) => Bytes(size),
        (Parameter::Pointer, _) => Pointer,
        (Parameter::Local, _) => Local,
        _ => return None,
    };
    let could_be_meant = match (given, wanted) {
        (_, Local) => !matches!(given, Pointer),
        _ if given == wanted || given.size() < wanted.size() => return None,
        // Rust has no 16-bit float, and an address is also a number.
        (Integer(2), Float(2)) | (Integer(8), Pointer) | (Pointer, Integer(8)) => return None,
        (Bytes(_), _) | (_, Bytes(_)) if given.size() == wanted.size() => return None,
        (Bytes(_), _) | (_, Bytes(_)) => true,
        (Pointer, _) | (_, Pointer) => false,
        (Integer(from), Integer(to)) => survives_truncation(value, from, to),
        _ => given.size() == wanted.size() || value == 0,
    };
    Some(Mismatch { index, given, wanted, could_be_meant })
}

/// Whether an integer of `from` bytes is the same number in `to` bytes, signed or not.
fn survives_truncation(bits: u64, from: usize, to: usize) -> bool {
    let signed = |bytes: usize| {
        let unused = u64::BITS - 8 * bytes.clamp(1, 8) as u32;
        (bits << unused).cast_signed() >> unused
    };
    bits.unbounded_shr(8 * to as u32) == 0 || signed(from) == signed(to)
}

impl Type {
    fn size(self) -> usize {
        match self {
            Self::Integer(size) | Self::Float(size) | Self::Bytes(size) => size,
            Self::Pointer | Self::Local => size_of::<u64>(),
        }
    }

    fn name(self) -> String {
        let bits = self.size().saturating_mul(8);
        let article = if bits == 8 { "an" } else { "a" };
        match self {
            Self::Integer(_) => format!("{article} {bits}-bit integer"),
            Self::Float(_) => format!("{article} {bits}-bit float"),
            Self::Bytes(size) => format!("a value of {size} bytes"),
            Self::Pointer => "a pointer".to_owned(),
            Self::Local => "local memory".to_owned(),
        }
    }
}
