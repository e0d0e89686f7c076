//! From a C function to its handler, with what every call has in common.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};

use level_zero_sys::*;
use ze_report::Rule;

use super::driver::{Driver, Identity};
use super::parameters::Parameter;
use super::{handles, losses};
use crate::checker::busy::Busy;
use crate::checker::{Below, Call, Checker, Class, Entry, Injection, Outcome};
use crate::diagnostics::FindingBuilder;
use crate::names::Id;
use crate::rules::Step;
use crate::system::unwind::StackMark;

/// The body of a C function: it checks the call, and has `$below` pass it on to a `$driver`.
///
/// `$route` finds the checker: it is a `fn(Request<$driver>) -> Outcome<usize>`. The handler is the
/// function of the same name in [`handlers`](super::handlers), with each argument turned into the
/// type that it asks for (see [`Argument`](super::abi::Argument)), or else
/// [`unmodelled`](super::unmodelled).
///
/// It is used where the arguments are those of a caller who keeps the specification's rules.
#[doc(hidden)]
#[macro_export]
macro_rules! checked_call {
    (
        $driver:ty, $route:expr, $function:expr,
        fn $name:ident($($parameter:ident: $type:ty),*) -> $returns:ty, $below:expr
    ) => {{
        use $crate::checker::{Call, Entry, Outcome};
        use $crate::layer::abi::Argument;
        use $crate::layer::dispatch::{Reply, Request};
        use $crate::layer::probe::*;

        const ENTRY: &Entry = &Entry::new(stringify!($name), $function, &[$(stringify!($parameter)),*]);
        fn $name(call: &mut Call<$driver>, $($parameter: $type),*) -> Outcome {
            // SAFETY: the caller of the C function vouches for its arguments.
            let parameters = [$(unsafe { (&&&&Probe($parameter, stringify!($parameter))).parameter() }),*];
            $crate::layer::unmodelled(call, &parameters)
        }
        let handler = |call: &mut Call<$driver>| {
            // A handler shadows the fallback above.
            use $crate::layer::handlers::*;
            // SAFETY: as above.
            $name(call, $(unsafe { Argument::from_raw($parameter, stringify!($parameter)) }),*)
        };
        // SAFETY: as above.
        let parameters = [$(unsafe { (&&&&Probe($parameter, stringify!($parameter))).parameter() }),*];
        let request = Request { entry: ENTRY, parameters: &parameters, handler: &handler, below: $below };
        <$returns as Reply>::from_outcome($crate::layer::dispatch::contain_panic(|| $route(&request)))
    }};
}

/// One call of a C function, on its way to a checker.
#[allow(missing_debug_implementations, reason = "it is mostly closures")]
pub struct Request<'a, D> {
    pub entry: &'a Entry,
    pub parameters: &'a [Parameter],
    pub handler: &'a dyn Fn(&mut Call<D>) -> Outcome,
    /// `None` if the driver has nothing to add to what the handler records.
    pub below: Option<Below<'a, D>>,
}

/// Finding a checker and reporting a panic run the embedder's code, which may panic too.
#[inline]
pub fn contain_panic(body: impl FnOnce() -> Outcome<usize>) -> Outcome<usize> {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(ZE_RESULT_ERROR_UNKNOWN))
}

/// Runs a call on `checker`. A panic becomes a finding.
#[inline]
pub fn run<D: Driver>(checker: &Checker<D>, request: &Request<D>) -> Outcome<usize> {
    let (mark, entry) = (StackMark::here(), request.entry);
    let exclusive =
        entry.exclusive().and_then(|it| request.parameters[it].value()).filter(|&it| it != 0);
    let is_released = !D::IS_EXHAUSTIVE && entry.class == Class::CleanUp;
    let busy = exclusive.map(|it| Busy::mark(checker.number(), it, is_released).ok_or(it));
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        let mut call = Call::new(checker, entry, Some(mark), request.below);
        if entry.class == Class::Annotation {
            return (request.handler)(&mut call).map(|()| 0);
        }
        let outcome = handle(&mut call, request, busy);
        if let Err(result) = outcome
            && result != ZE_RESULT_NOT_READY
        {
            call.note_refusal(result);
        }
        outcome.map(|()| call.returned())
    }));
    outcome.unwrap_or_else(|panic| {
        Err(report_panic(&mut Call::internal(checker), entry.name, &*panic))
    })
}

/// `busy` is the call's mark on what it needs for itself, or that value if another thread has it.
#[inline]
fn handle<D: Driver>(
    call: &mut Call<D>,
    request: &Request<D>,
    busy: Option<Result<Busy, usize>>,
) -> Outcome {
    begin(call)?;
    if let Some(Err(value)) = busy
        && let Some(id) = named_by(call, value)
    {
        call.judge(Step::Overlap(id))?;
    }
    let outcome = match (request.handler)(call) {
        Err(handles::UNTRACKED) => pass_unchecked(call),
        outcome => outcome,
    };
    // Once the lock is given up, a freed address may be another thread's allocation.
    drop(busy);
    D::end_call(call);
    outcome
}

/// The object that a handle names, or that an address is in.
fn named_by<D: Driver>(call: &Call<D>, value: usize) -> Option<Id> {
    match call.driver.identify(value) {
        Identity::Object(id) => Some(id),
        _ => call.tracker.regions.at(value).map(|region| region.owner),
    }
}

/// Counts the call. It fails if a fault is due or the device is lost.
#[inline]
fn begin<D: Driver>(call: &mut Call<D>) -> Outcome {
    let (number, entry) = (call.number(), call.entry());
    let hits = call.calls.count(number, entry);
    if !hits.is_empty() {
        inject(call, hits)?;
    }
    if call.is_lost && entry.class == Class::Work {
        return Err(call.fail(ZE_RESULT_ERROR_DEVICE_LOST, "the device was lost"));
    }
    D::begin_call(call);
    Ok(())
}

#[cold]
fn inject<D: Driver>(call: &mut Call<D>, hits: Vec<Injection>) -> Outcome {
    let mut outcome = Ok(());
    for hit in hits {
        let site = call.here();
        if let Some(observer) = call.log.observer() {
            observer.injected(call.entry().name, &call.log.frames(site));
        }
        if hit.loses_device {
            losses::lose_device(call);
        } else {
            outcome = Err(call.fail(hit.result, "the checker was told to fail this call"));
        }
    }
    outcome
}

#[cold]
fn pass_unchecked<D: Driver>(call: &mut Call<D>) -> Outcome {
    losses::lose_objects(call, "a call has a handle that the checker never saw being made");
    call.forward()
}

/// Reports that the checker or its simulator has panicked in `place`.
#[cold]
pub fn report_panic<D>(call: &mut Call<D>, place: &str, panic: &(dyn Any + Send)) -> ze_result_t {
    let cause = panic.downcast_ref::<String>().map(String::as_str);
    let cause = cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or("it panicked");
    let finding =
        FindingBuilder::new(Rule::Unsupported, format!("the checker itself failed in {place}"));
    call.refuse(finding.error().note(cause).help("please report this bug"), ZE_RESULT_ERROR_UNKNOWN)
}

/// A type that a C function returns.
pub trait Reply: Sized {
    fn from_outcome(outcome: Outcome<usize>) -> Self;
    fn into_outcome(self) -> Outcome<usize>;
}

impl Reply for ze_result_t {
    #[inline]
    fn from_outcome(outcome: Outcome<usize>) -> Self {
        outcome.err().unwrap_or(ZE_RESULT_SUCCESS)
    }

    #[inline]
    fn into_outcome(self) -> Outcome<usize> {
        if self == ZE_RESULT_SUCCESS { Ok(0) } else { Err(self) }
    }
}

/// The few functions that return a value say by a special one that they failed.
macro_rules! value_replies {
    ($($type:ty = $failure:expr, $from:expr, $into:expr;)*) => {$(
        impl Reply for $type {
            fn from_outcome(outcome: Outcome<usize>) -> Self {
                outcome.map_or($failure, $from)
            }

            fn into_outcome(self) -> Outcome<usize> {
                if self == $failure { Err(ZE_RESULT_ERROR_UNKNOWN) } else { Ok($into(self)) }
            }
        }
    )*};
}

value_replies! {
    ze_context_handle_t = Self::NULL, Self::from_addr, Self::addr;
    ze_device_handle_t = Self::NULL, Self::from_addr, Self::addr;
    u32 = Self::MAX, |value| value as u32, |value| value as usize;
}
