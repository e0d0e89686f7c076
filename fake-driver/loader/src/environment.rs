//! The only place that reads the environment.

use std::ffi::{CStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, mem};

use level_zero_sys::{Function, sysman, ze_result_t};
use ze_fake::{Fault, Hierarchy, IndirectAccess, KernelChecks, Schedule, Sensors, Settings, embed};
use ze_report::protocol::{self, Effect, REQUEST_VARIABLE, Request, Trigger};

use crate::standard_error;

pub(crate) struct Environment {
    pub(crate) prints_balance: bool,
    settings: Settings,
}

impl Environment {
    pub(crate) fn read() -> Self {
        const BALANCE_BIT: i64 = 4;
        let settings = Settings::default()
            .longest_delay(Duration::from_secs(1))
            .affinity_mask(env::var("ZE_AFFINITY_MASK").unwrap_or_default())
            .parameter_validation(is_on("ZE_ENABLE_PARAMETER_VALIDATION"))
            .handle_lifetime(is_on("ZE_ENABLE_HANDLE_LIFETIME"));
        let settings = hierarchy().into_iter().fold(settings, Settings::hierarchy);
        let prints_balance = number("ZE_DEBUG") & BALANCE_BIT != 0
            || is_on("UR_L0_LEAKS_DEBUG")
            || is_on("ZEL_ENABLE_BASIC_LEAK_CHECKER");
        Self { prints_balance, settings }
    }

    pub(crate) fn settings(&self) -> Settings {
        let mut settings = self.settings.clone();
        let Some(request) = request() else { return settings };
        settings = settings.reuse_addresses(request.reuse_addresses);
        settings = settings.schedule(match request.schedule {
            protocol::Schedule::Lazy => Schedule::Lazy,
            protocol::Schedule::Eager => Schedule::Eager,
            protocol::Schedule::Random(seed) => Schedule::Random(seed),
        });
        if request.only_touched_memory {
            settings = settings.indirect_access(IndirectAccess::Touched);
        }
        let profile = request.profile.as_ref().and_then(|name| name.parse().ok());
        settings = profile.into_iter().fold(settings, Settings::profile);
        settings =
            request.sensors.iter().filter_map(|it| sensors(it)).fold(settings, Settings::sensors);
        for (name, &is_present) in &request.capabilities {
            let named = embed::capability(name).into_iter();
            settings = named.fold(settings, |settings, it| settings.capability(it, is_present));
        }
        settings = request.devices.into_iter().fold(settings, Settings::devices);
        settings = request.sub_devices.into_iter().fold(settings, Settings::sub_devices);
        settings = request.memory_budget.into_iter().fold(settings, Settings::memory_budget);
        settings = request.grace.into_iter().fold(settings, Settings::deadlock_grace);
        settings = request.kernel_steps.into_iter().fold(settings, Settings::kernel_steps);
        settings = request.sub_group_size.into_iter().fold(settings, Settings::sub_group_size);
        if request.only_kernel_bounds {
            settings = settings.kernel_checks(KernelChecks::Bounds);
        }
        settings = request.num_callers.into_iter().fold(settings, Settings::num_callers);
        request
            .live_limits
            .iter()
            .fold(settings, |settings, &(kind, most)| settings.cap(kind, most))
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = Fault> {
        request().into_iter().flat_map(|request| &request.faults).filter_map(fault)
    }
}

/// What `ze-check` asks for, if it started this process.
pub(crate) fn request() -> Option<&'static Request> {
    static REQUEST: OnceLock<Option<Request>> = OnceLock::new();
    let is_for_us = |it: &Request| !it.loader.as_deref().is_some_and(is_this_library);
    REQUEST.get_or_init(|| read_request().filter(is_for_us)).as_ref()
}

/// A copy of this library may be given as the real loader, and is then to act as if it were alone.
fn is_this_library(path: &Path) -> bool {
    // SAFETY: The call fills the structure, whose name is then null or a C string.
    let name = unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        libc::dladdr(is_this_library as *const c_void, &mut found);
        (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))
    };
    name.is_some_and(|name| name.to_bytes() == path.as_os_str().as_bytes())
}

pub(crate) fn command() -> Vec<String> {
    env::args_os().map(|word| word.to_string_lossy().into_owned()).collect()
}

/// The test that this whole process belongs to, where its runner says so.
pub(crate) fn test() -> Option<String> {
    // The value ends in the phase, as in `test_a.py::test_b (call)`.
    let pytest = || Some(env::var("PYTEST_CURRENT_TEST").ok()?.rsplit_once(" (")?.0.to_owned());
    let google_test = || {
        let filter =
            command().iter().find_map(|it| it.strip_prefix("--gtest_filter=").map(String::from));
        filter.filter(|filter| !filter.contains(['*', '?', ':', '-']))
    };
    google_test().or_else(|| env::var("NEXTEST_TEST_NAME").ok()).or_else(pytest)
}

fn read_request() -> Option<Request> {
    let parsed = serde_json::from_str(&env::var(REQUEST_VARIABLE).ok()?);
    let complain = |error| {
        standard_error::print(format_args!(
            "{REQUEST_VARIABLE} is not from this release: {error}\n"
        ));
    };
    parsed.map_err(complain).ok()
}

/// It fails only for a process that outlives `ze-check`, or that cannot open files.
fn sensors(path: &Path) -> Option<Sensors> {
    let complain = |error| standard_error::print(format_args!("ze-check: {error}\n"));
    Sensors::from_file(path).map_err(complain).ok()
}

fn fault(wanted: &protocol::Fault) -> Option<Fault> {
    let on = |name| {
        let core = Function::from_name(name).map(Fault::on);
        core.or_else(|| sysman::Function::from_name(name).map(Fault::on_sysman))
    };
    let fault = match &wanted.trigger {
        Trigger::Fallible(nth) => Fault::nth_fallible_call(*nth),
        Trigger::Every(name) => on(name)?.times(u64::MAX),
        Trigger::Nth(name, nth) => on(name)?.nth(*nth),
    };
    Some(match wanted.effect {
        Effect::Fail(None) => fault,
        Effect::Fail(Some(code)) => fault.result(ze_result_t(code)),
        Effect::LoseDevice => fault.lose_device(),
    })
}

/// Intel's driver takes any other value for its default.
fn hierarchy() -> Option<Hierarchy> {
    match env::var("ZE_FLAT_DEVICE_HIERARCHY").ok()?.as_str() {
        "COMPOSITE" => Some(Hierarchy::Composite),
        "FLAT" => Some(Hierarchy::Flat),
        "COMBINED" => Some(Hierarchy::Combined),
        _ => None,
    }
}

/// Intel's libraries take whatever is not a number for 0.
fn number(variable: &str) -> i64 {
    env::var(variable).ok().and_then(|value| value.trim().parse().ok()).unwrap_or(0)
}

fn is_on(variable: &str) -> bool {
    number(variable) != 0
}
