//! Which instance a call is for.

use std::sync::{Arc, OnceLock};

use level_zero_sys::*;
use ze_validate::checker::{Checker, Entry, Outcome};
use ze_validate::layer::dispatch::{self, Reply, Request};
use ze_validate::layer::{Driver, Parameter, registry};

use crate::handles::Handles;
use crate::simulator::{Call, Simulator};

/// Gives the number of the process's default instance, which it makes if need be.
static DEFAULT: OnceLock<fn() -> Option<u32>> = OnceLock::new();

pub(crate) fn set_default(number: fn() -> Option<u32>) {
    DEFAULT.get_or_init(|| number);
}

/// Runs a call on the instance that made one of its handles. A call with no such handle goes to the
/// instance that the thread has entered, to the process's default, or to the one that it used last.
pub(super) fn route(request: &Request<Simulator>) -> Outcome<usize> {
    let handles = Parameter::handles(request.entry, request.parameters).find_map(Handles::of);
    let maker = handles.map(|handles| handles.instance);
    let find = |last: Option<Arc<Checker<Simulator>>>| {
        (maker.and_then(registry::numbered))
            .or_else(registry::entered)
            .or_else(|| registry::numbered(DEFAULT.get()?()?))
            // The handle of a dropped instance is no business of the next one.
            .or(last.filter(|_| maker.is_none()))
    };
    let is_right = |last: &Checker<Simulator>| maker == Some(last.number());
    registry::route(is_right, find, |checker| dispatch::run(checker, request))
        .unwrap_or(Err(ZE_RESULT_ERROR_UNINITIALIZED))
}

/// Reports a call of a function that has no shim.
pub(crate) fn unsupported(function: &'static str) -> ze_result_t {
    let entry = &Entry::new(function, None, &[]);
    let handler = &|call: &mut Call| Err(Simulator::lacks_function(call));
    let request = Request { entry, parameters: &[], handler, below: None };
    Reply::from_outcome(dispatch::contain_panic(|| route(&request)))
}
