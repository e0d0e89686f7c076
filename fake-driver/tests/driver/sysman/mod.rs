//! The system-management API.

use std::ptr::null_mut;

use level_zero_sys::sysman::*;
use level_zero_sys::*;

use crate::gpu::*;

/// Like `ze!`, `ok!` and `get!`.
macro_rules! zes {
    ($function:ident($($argument:expr),*)) => {{
        #[allow(unused_unsafe, reason = "one call may be an argument of another")]
        // SAFETY: tests pass pointers that are valid or null, and the fake checks all else.
        let result = unsafe { ze_fake::Fake::sysman_table().$function($($argument),*) };
        result
    }};
}

macro_rules! set {
    ($($call:tt)*) => {
        assert_eq!(zes!($($call)*), ZE_RESULT_SUCCESS, "{}", stringify!($($call)*))
    };
}

macro_rules! read {
    ($function:ident($($argument:expr),*)) => {{
        let mut out = Default::default();
        set!($function($($argument,)* &mut out));
        out
    }};
}

/// Asks for the number of items, and then for the items.
macro_rules! list {
    ($function:ident($($argument:expr),*)) => {{
        let mut count = 0;
        set!($function($($argument,)* &mut count, null_mut()));
        let mut items = vec![Default::default(); count as usize];
        if count > 0 {
            set!($function($($argument,)* &mut count, items.as_mut_ptr()));
        }
        items.truncate(count as usize);
        items
    }};
}

mod controls;
mod mistakes;
mod readings;
mod scripts;

fn scripted(script: &str) -> Gpu {
    Gpu::new(settings().sensors(script.parse().unwrap()))
}

/// The sensors of a device, in the order of the manual.
struct Parts {
    memory: Vec<zes_mem_handle_t>,
    power: Vec<zes_pwr_handle_t>,
    frequency: Vec<zes_freq_handle_t>,
    temperature: Vec<zes_temp_handle_t>,
    fan: Vec<zes_fan_handle_t>,
    engine: Vec<zes_engine_handle_t>,
    errors: Vec<zes_ras_handle_t>,
}

fn parts(device: ze_device_handle_t) -> Parts {
    Parts {
        memory: list!(zesDeviceEnumMemoryModules(device)),
        power: list!(zesDeviceEnumPowerDomains(device)),
        frequency: list!(zesDeviceEnumFrequencyDomains(device)),
        temperature: list!(zesDeviceEnumTemperatureSensors(device)),
        fan: list!(zesDeviceEnumFans(device)),
        engine: list!(zesDeviceEnumEngineGroups(device)),
        errors: list!(zesDeviceEnumRasErrorSets(device)),
    }
}

fn celsius(sensor: zes_temp_handle_t) -> f64 {
    read!(zesTemperatureGetState(sensor))
}

fn rpm(fan: zes_fan_handle_t) -> i32 {
    read!(zesFanGetState(fan, ZES_FAN_SPEED_UNITS_RPM))
}

fn memory_state(memory: zes_mem_handle_t) -> zes_mem_state_t {
    read!(zesMemoryGetState(memory))
}

fn frequency_state(domain: zes_freq_handle_t) -> zes_freq_state_t {
    read!(zesFrequencyGetState(domain))
}

/// The microjoules and the timestamp.
fn energy(domain: zes_pwr_handle_t) -> (u64, u64) {
    let counter: zes_power_energy_counter_t = read!(zesPowerGetEnergyCounter(domain));
    (counter.energy, counter.timestamp)
}

/// The active time and the timestamp.
fn activity(engine: zes_engine_handle_t) -> (u64, u64) {
    let stats: zes_engine_stats_t = read!(zesEngineGetActivity(engine));
    (stats.activeTime, stats.timestamp)
}

fn cache_errors(set: zes_ras_handle_t, should_clear: bool) -> u64 {
    let state: zes_ras_state_t = read!(zesRasGetState(set, should_clear.into()));
    state.category[ZES_RAS_ERROR_CAT_CACHE_ERRORS.0 as usize]
}

fn processes(gpu: &Gpu) -> Vec<zes_process_state_t> {
    list!(zesDeviceProcessesGetState(gpu.device))
}

fn events(gpu: &Gpu, milliseconds: u32) -> zes_event_type_flags_t {
    let (mut device, mut count) = (gpu.device, 9);
    let events = read!(zesDriverEventListen(gpu.driver, milliseconds, 1, &mut device, &mut count));
    assert_eq!(count, u32::from(events != 0));
    events
}
