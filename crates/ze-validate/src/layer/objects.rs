//! Creating and destroying objects.

use level_zero_sys::*;
use ze_report::ObjectKind;

use super::abi::Out;
use super::driver::Driver;
use super::handles;
use crate::checker::{Call, Outcome};
use crate::names::Id;
use crate::rules::Step;
use crate::tracker::{Key, Object, Tracked};

/// Has the driver make an object that `parent` has to outlive.
#[inline]
pub(super) fn create<T: Tracked, D: Driver>(
    call: &mut Call<D>,
    out: Out<impl Handle>,
    parent: Option<Id>,
    body: T,
) -> Outcome<Key<T>> {
    check_cap(call, T::KIND)?;
    call.forward()?;
    Ok(adopt(call, out, parent, body))
}

/// Fails if the user allows no more objects of this kind.
#[inline]
pub(super) fn check_cap<D>(call: &mut Call<D>, kind: ObjectKind) -> Outcome {
    match call.options.caps.get(&kind) {
        Some(&cap) if call.tracker.objects.live(kind) >= cap => {
            let cause = format!("the cap of {cap} live objects of kind {kind} is reached");
            Err(call.fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, &cause))
        }
        _ => Ok(()),
    }
}

/// Records the object that the driver has made for `out`, and counts the call in the balance.
#[inline]
pub(super) fn adopt<T: Tracked, H: Handle, D: Driver>(
    call: &mut Call<D>,
    out: Out<H>,
    parent: Option<Id>,
    body: T,
) -> Key<T> {
    let handle = handle_for(call, out, T::KIND);
    record(call, handle, parent, body)
}

/// The handle of the next object of `kind`, which is in `out` afterwards.
#[inline]
pub(super) fn handle_for<H: Handle, D: Driver>(
    call: &mut Call<D>,
    out: Out<H>,
    kind: ObjectKind,
) -> usize {
    let written = out.input().optional().unwrap_or_default().addr();
    let handle = D::adopt(call, call.tracker.objects.next_id(kind), written);
    out.set(H::from_addr(handle));
    handle
}

/// Records a new object, and counts the call in the balance.
#[inline]
pub(super) fn record<T: Tracked, D>(
    call: &mut Call<D>,
    handle: usize,
    parent: Option<Id>,
    body: T,
) -> Key<T> {
    let number = call.number();
    call.calls.count_in_balance(number);
    record_uncounted(call, handle, parent, body)
}

#[inline]
pub(super) fn record_uncounted<T: Tracked, D>(
    call: &mut Call<D>,
    handle: usize,
    parent: Option<Id>,
    body: T,
) -> Key<T> {
    let birth = (call.here(), call.tracker.next_tick());
    call.tracker.objects.insert(handle, parent, birth, body)
}

/// Destroys what `handle` names, with every check, and returns what is left of it.
#[inline]
pub(super) fn destroy<T: Tracked, D: Driver>(
    call: &mut Call<D>,
    handle: impl Handle,
) -> Outcome<Box<Object>> {
    let id = judge_destroy::<T, D>(call, handle)?.id;
    call.forward()?;
    remove(call, id)
}

/// Checks that the call may destroy what `handle` names. Its context may be gone.
#[inline]
pub(super) fn judge_destroy<T: Tracked, D: Driver>(
    call: &mut Call<D>,
    handle: impl Handle,
) -> Outcome<Key<T>> {
    let id = handles::identify(call, handle.addr(), T::KIND)?;
    call.judge(Step::Destroy(id))?;
    if !D::SURVIVES_MISUSE
        && let Some(object) = call.tracker.objects.get_mut(id)
        && (std::mem::replace(&mut object.is_ending, true) || object.has_withheld_child)
    {
        call.contain();
    }
    Ok(Key::new(id))
}

/// Removes an object that the driver has destroyed, and counts the call in the balance.
#[inline]
pub(super) fn remove<D: Driver>(call: &mut Call<D>, id: Id) -> Outcome<Box<Object>> {
    let (site, number) = (call.here(), call.number());
    let Some(object) = call.tracker.objects.remove(id, site) else {
        // Another thread was destroying it too.
        return Err(call.judge(Step::Destroy(id)).err().unwrap_or(ZE_RESULT_ERROR_UNKNOWN));
    };
    call.calls.count_in_balance(number);
    if call.is_contained()
        && let Some(parent) = object.parent.and_then(|it| call.tracker.objects.get_mut(it))
    {
        parent.has_withheld_child = true;
    }
    Ok(object)
}
