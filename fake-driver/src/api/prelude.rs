//! What nearly every function of the simulator needs.

pub(super) use std::ffi::c_void;
use std::io;

pub(super) use level_zero_sys::*;
pub(super) use ze_report::{ObjectKind, Rule};
pub(super) use ze_validate::checker::Outcome;
pub(super) use ze_validate::layer::abi::{
    Address, Chain, In, Out, describe, describe_each, reject,
};
pub(super) use ze_validate::names::Id;
use ze_validate::tracker::Tracked;

pub(super) use crate::handles::{DeviceIndex, id_of};
pub(super) use crate::profile::Spec;
pub(super) use crate::simulator::Call;

/// The object is gone since the checker looked: another thread has destroyed it.
pub(super) const GONE: ze_result_t = ZE_RESULT_ERROR_INVALID_NULL_HANDLE;

/// What the checker knows of the object that `handle` names.
pub(super) fn tracked<'c, T: Tracked>(call: &'c Call, handle: impl Handle) -> Outcome<&'c T> {
    call.tracker.objects.body(id_of(handle)?).ok_or(GONE)
}

/// Refuses a call that needs a `feature` which the fake lacks.
pub(super) fn lacks(call: &mut Call, feature: &str, result: ze_result_t) -> ze_result_t {
    call.refuse(call.misuse(Rule::Unsupported, format!("the fake has no {feature}")), result)
}

/// Fails, with no finding, because the system did.
pub(super) fn lacks_resources(call: &mut Call, error: &io::Error) -> ze_result_t {
    call.fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, &format!("the system refused: {error}"))
}

/// Hands out a build log, if the program asked for one. The checker records it afterwards.
pub(super) fn give_log(call: &mut Call, out: Out<ze_module_build_log_handle_t>, text: &str) {
    if !out.is_null() {
        let id = call.tracker.objects.next_id(ObjectKind::BuildLog);
        call.driver.build_logs.insert(id, text.to_owned());
        out.set(call.driver.handles.object(id));
    }
}
