//! From a handle to a live object, or to the finding that says why not.

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use super::abi::{In, reject};
use super::driver::{Driver, Identity};
use crate::checker::{Call, Outcome};
use crate::names::{Id, a, noun};
use crate::rules::{Step, wording};
use crate::tracker::{Context, Device, Key, Provenance, Tracked, Visibility};

/// What Intel's validation layer returns for any handle that it does not know.
const BAD_HANDLE: ze_result_t = ZE_RESULT_ERROR_INVALID_NULL_HANDLE;

/// Ends a handler that has met an object which the checker never saw being made. No driver returns
/// it: the call is passed on unchecked.
pub(super) const UNTRACKED: ze_result_t = ze_result_t(u32::MAX);

/// The object that a call is about to use.
#[inline]
pub fn find<T: Tracked, D: Driver>(call: &mut Call<D>, handle: impl Handle) -> Outcome<Key<T>> {
    find_id(call, handle.addr(), T::KIND).map(Key::new)
}

/// Like [`find`], for a handle that may be null.
pub(super) fn find_optional<T: Tracked, D: Driver>(
    call: &mut Call<D>,
    handle: impl Handle,
) -> Outcome<Option<Key<T>>> {
    (!handle.is_null()).then(|| find(call, handle)).transpose()
}

/// Like [`find`], for an object that has to be of `context`.
pub(super) fn find_in<T: Tracked, D: Driver>(
    call: &mut Call<D>,
    handle: impl Handle,
    context: Id,
) -> Outcome<Key<T>> {
    let key = find(call, handle)?;
    call.judge(Step::UseIn { id: key.id, context }).map(|_| key)
}

pub(super) fn context<D: Driver>(call: &mut Call<D>, handle: ze_context_handle_t) -> Outcome<Id> {
    find::<Context, D>(call, handle).map(|key| key.id)
}

pub(super) fn find_id<D: Driver>(
    call: &mut Call<D>,
    handle: usize,
    kind: ObjectKind,
) -> Outcome<Id> {
    let id = identify(call, handle, kind)?;
    if check_alive(call, id)? { Ok(id) } else { Err(BAD_HANDLE) }
}

/// Whether `id` is alive. It reports a dead object, and one whose context is gone.
#[inline]
pub(super) fn check_alive<D>(call: &mut Call<D>, id: Id) -> Outcome<bool> {
    let is_faulty = call.judge(Step::Use { id, appended: None })?;
    Ok(!is_faulty || call.tracker.objects.get(id).is_some())
}

/// The object that `handle` names, dead or alive, if this process made it and it is of this kind.
#[inline]
pub(super) fn identify<D: Driver>(
    call: &mut Call<D>,
    handle: usize,
    kind: ObjectKind,
) -> Outcome<Id> {
    let objects = &call.tracker.objects;
    match call.driver.identify(handle) {
        Identity::Object(id)
            if id.kind_index() == kind as usize
                && objects.provenance(id) == Provenance::ThisProcess
                && (D::IS_EXHAUSTIVE
                    || !call.tracker.misses_objects
                    || objects.get(id).is_some()) =>
        {
            Ok(id)
        }
        identity => Err(misfit(call, handle, identity, noun(kind))),
    }
}

pub fn driver<D: Driver>(call: &mut Call<D>, handle: ze_driver_handle_t) -> Outcome {
    driver_at(call, handle.addr())
}

pub(super) fn driver_at<D: Driver>(call: &mut Call<D>, handle: usize) -> Outcome {
    let found = (handle != 0 && call.driver.accepts_driver(handle)).then_some(());
    root(call, handle, found, "driver")
}

pub fn device<D: Driver>(call: &mut Call<D>, handle: ze_device_handle_t) -> Outcome<Device> {
    device_at(call, handle.addr())
}

pub(super) fn device_at<D: Driver>(call: &mut Call<D>, handle: usize) -> Outcome<Device> {
    let found = (handle != 0).then(|| call.driver.device(handle)).flatten();
    root(call, handle, found, "device")
}

/// A device that a call uses with `context`.
pub(super) fn device_in<D: Driver>(
    call: &mut Call<D>,
    context: Id,
    handle: ze_device_handle_t,
) -> Outcome<Device> {
    let device = device(call, handle)?;
    call.judge(Step::UseOn { id: context, device }).map(|_| device)
}

pub(super) fn visibility<D: Driver>(
    call: &mut Call<D>,
    count: u32,
    handles: In<ze_device_handle_t>,
) -> Outcome<Visibility> {
    let handles = handles.counted(call, count)?.into_iter();
    handles.map(|handle| device(call, handle)).collect::<Outcome<_>>().map(Visibility)
}

/// Checks the driver or a device, which have handles but no lifetimes.
fn root<T, D: Driver>(
    call: &mut Call<D>,
    handle: usize,
    found: Option<T>,
    wanted: &'static str,
) -> Outcome<T> {
    let identity = call.driver.identify(handle);
    let found = found.ok_or_else(|| misfit(call, handle, identity, wanted))?;
    if call.tracker.objects.of_parent().is_some() && !call.is_initialized {
        call.judge(Step::UseInheritedRoot(wanted))?;
    }
    Ok(found)
}

pub(super) fn null<D>(call: &mut Call<D>, wanted: &str) -> ze_result_t {
    reject(call, BAD_HANDLE, format!("the {wanted} handle is null"))
}

/// Reports why `handle` is not the `wanted` kind of handle.
#[cold]
pub fn misfit<D: Driver>(
    call: &mut Call<D>,
    handle: usize,
    identity: Identity,
    wanted: &str,
) -> ze_result_t {
    let objects = &call.tracker.objects;
    let given = match identity {
        _ if handle == 0 => return null(call, wanted),
        Identity::Untracked => return UNTRACKED,
        Identity::Object(id) => match objects.provenance(id) {
            Provenance::ParentProcess if id.noun() == wanted => {
                return call.judge(Step::UseInherited(id)).err().unwrap_or(BAD_HANDLE);
            }
            // The driver may have given a dead object's handle to one that the checker never saw.
            _ if !D::IS_EXHAUSTIVE && objects.get(id).is_none() => return UNTRACKED,
            _ => id.noun(),
        },
        Identity::Driver => "driver",
        Identity::Device => "device",
        Identity::Part(noun) => noun,
        Identity::Foreign => wanted,
    };
    if given == wanted {
        return reject(
            call,
            BAD_HANDLE,
            format!("the {wanted} handle is not one that this driver made"),
        );
    }
    let problem = format!("{} was given in place of {}", a(given), a(wanted));
    let mut finding = call.misuse(Rule::InvalidArgument, problem);
    if let Identity::Object(id) = identity {
        finding = wording::with_life(finding, &call.tracker.objects, id);
    }
    call.refuse(finding, BAD_HANDLE)
}
