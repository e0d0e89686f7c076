//! Wrong handles and arguments, and injected faults.

use ze_fake::Fault;
use ze_report::Rule;

use super::*;

/// The message of the one finding that `call` makes, which has to fail with `result`.
#[track_caller]
fn refusal(result: ze_result_t, call: impl FnOnce(&Gpu, Parts) -> ze_result_t) -> String {
    let gpu = scripted("temperature.memory.present = false");
    assert_eq!(call(&gpu, parts(gpu.device)), result);
    let [finding] = &gpu.fake.findings()[..] else { panic!("{}", gpu.fake.finish()) };
    assert_eq!(finding.rule, Rule::InvalidArgument);
    finding.message.split_once(": ").unwrap().1.to_owned()
}

#[test]
fn handles_are_checked() {
    let message = |handle: fn(&Gpu, Parts) -> usize| {
        refusal(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, |gpu, parts| {
            let handle = Handle::from_addr(handle(gpu, parts));
            gpu.fake.enter(|| zes!(zesTemperatureGetState(handle, &mut 0.0)))
        })
    };
    let made_up = "the temperature sensor handle is not one that this driver made";
    assert_eq!(message(|_, _| 0), "the object handle is null");
    assert_eq!(message(|_, _| 0x1234), made_up);
    assert_eq!(message(|_, parts| parts.temperature[1].addr() + 1), made_up);
    assert_eq!(message(|_, parts| parts.temperature[0].addr() + (1 << 16)), made_up);
    assert_eq!(
        message(|_, parts| parts.fan[0].addr()),
        "a fan was given in place of a temperature sensor"
    );
    assert_eq!(
        message(|gpu, _| gpu.device.addr()),
        "a device was given in place of a temperature sensor"
    );
    let in_the_core = refusal(ZE_RESULT_ERROR_INVALID_NULL_HANDLE, |_, parts| {
        ze!(zeDeviceGetStatus(Handle::from_addr(parts.engine[0].addr())))
    });
    assert_eq!(in_the_core, "an engine group was given in place of a device");
}

#[test]
fn arguments_are_checked() {
    const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;
    let null = refusal(ZE_RESULT_ERROR_INVALID_NULL_POINTER, |_, it| {
        zes!(zesPowerGetEnergyCounter(it.power[0], null_mut()))
    });
    assert_eq!(null, "`pEnergy` is null");
    let range = zes_freq_range_t { min: 900.0, max: 400.0 };
    assert_eq!(
        refusal(INVALID, |_, it| zes!(zesFrequencySetRange(it.frequency[0], &range))),
        "the range is from 900 to 400 MHz"
    );
    let speed = zes_fan_speed_t { speed: 101, units: ZES_FAN_SPEED_UNITS_PERCENT };
    refusal(INVALID, |_, it| zes!(zesFanSetFixedSpeedMode(it.fan[0], &speed)));
    for points in [-1, 0, 2, 33] {
        let mut table = zes_fan_speed_table_t { numPoints: points, ..Default::default() };
        table.table[0].temperature = 50;
        refusal(INVALID, |_, it| zes!(zesFanSetSpeedTableMode(it.fan[0], &table)));
    }
    refusal(INVALID, |_, it| zes!(zesPowerSetEnergyThreshold(it.power[0], f64::NAN)));
    let threshold1 =
        zes_temp_threshold_t { enableLowToHigh: 1, enableHighToLow: 0, threshold: 150.0 };
    let config = zes_temp_config_t { threshold1, ..Default::default() };
    refusal(INVALID, |_, it| zes!(zesTemperatureSetConfig(it.temperature[0], &config)));
    let unknown = ZE_RESULT_ERROR_INVALID_ENUMERATION;
    refusal(unknown, |_, it| zes!(zesFanGetState(it.fan[0], zes_fan_speed_units_t(2), &mut 0)));
    refusal(unknown, |_, it| {
        zes!(zesRasClearStateExp(it.errors[0], zes_ras_error_category_exp_t(13)))
    });
}

#[test]
fn a_wrong_stype_is_named_as_system_management_names_it() {
    let gpu = Gpu::default();
    let mut state =
        zes_mem_state_t { stype: ZES_STRUCTURE_TYPE_MEM_PROPERTIES, ..Default::default() };
    set!(zesMemoryGetState(parts(gpu.device).memory[0], &mut state));
    assert_eq!(
        gpu.fake.findings()[0].message,
        "zesMemoryGetState: `pState` has stype ZES_STRUCTURE_TYPE_MEM_PROPERTIES, not ZES_STRUCTURE_TYPE_MEM_STATE"
    );
}

#[test]
fn an_empty_array_is_not_read() {
    let gpu = Gpu::default();
    set!(zesDeviceProcessesGetState(gpu.device, &mut 0, Vec::new().as_mut_ptr()));
    assert_eq!(gpu.rules(), [].into());
}

#[test]
fn a_function_that_the_fake_lacks_is_a_finding() {
    let gpu = Gpu::default();
    assert_eq!(zes!(zesDeviceReset(gpu.device, 0)), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    assert_eq!(gpu.rules(), [Rule::Unsupported].into());
}

#[test]
fn an_injected_fault_takes_no_step_of_the_script() {
    let gpu = scripted("temperature.celsius = [1, 2, 3]");
    let sensor = parts(gpu.device).temperature[0];
    let fault = Fault::on_sysman(sysman::Function::zesTemperatureGetState);
    gpu.fake.inject(fault.nth(2).result(ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS));
    assert_eq!((celsius(sensor), parts(gpu.device).fan.len()), (1.0, 1));
    assert_eq!(
        zes!(zesTemperatureGetState(sensor, &mut 0.0)),
        ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS
    );
    gpu.fake.inject(Fault::nth_fallible_call(1));
    assert_eq!(zes!(zesTemperatureGetState(sensor, &mut 0.0)), ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
    assert_eq!(celsius(sensor), 2.0);
}

#[test]
fn a_lost_device_has_no_readings_and_says_that_it_is_wedged() {
    let gpu = Gpu::default();
    let sensor = parts(gpu.device).temperature[0];
    gpu.fake.lose_device();
    assert_eq!(zes!(zesTemperatureGetState(sensor, &mut 0.0)), ZE_RESULT_ERROR_DEVICE_LOST);
    let ecc = zes!(zesDeviceGetEccState(gpu.device, &mut Default::default()));
    assert_eq!(ecc, ZE_RESULT_ERROR_DEVICE_LOST);
    let state: zes_device_state_t = read!(zesDeviceGetState(gpu.device));
    assert_eq!(state.reset, ZES_RESET_REASON_FLAG_WEDGED);
}
