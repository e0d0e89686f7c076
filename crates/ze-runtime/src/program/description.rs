//! What a checker is told of a launch: the type of each number, and how each buffer was borrowed.

use std::sync::Arc;

use level_zero_sys::annotations::*;

use super::argument::Value;
use crate::progress::Access;
use crate::queue::Use;

#[cold]
pub(super) fn describe(values: &[Value], uses: &[Use<'_>]) -> Arc<[zex_check_argument_t]> {
    let describe = |value: &Value| match *value {
        Value::Short { word, len, kind } => zex_check_argument_t { kind, size: len, value: word },
        Value::Long { len, .. } => {
            zex_check_argument_t { kind: ZEX_CHECK_ARGUMENT_BYTES, size: len, value: 0 }
        }
        Value::Local(_) => zex_check_argument_t::default(),
        Value::Memory { address, .. } => pointer(address, uses),
    };
    values.iter().map(describe).collect()
}

/// A kernel cannot tell two pointers with one address apart, so each may do what any of them may.
fn pointer(address: u64, uses: &[Use<'_>]) -> zex_check_argument_t {
    let mut pointer =
        zex_check_argument_t { kind: ZEX_CHECK_ARGUMENT_READ_ONLY, size: 0, value: 0 };
    for used in uses {
        if let Use::Memory(storage, span) = used
            && (storage.pointer().addr() + span.start) as u64 == address
        {
            pointer.size = pointer.size.max(span.end - span.start);
            if span.access == Access::Write && span.start < span.end {
                pointer.kind = ZEX_CHECK_ARGUMENT_READ_WRITE;
            }
        }
    }
    pointer
}
