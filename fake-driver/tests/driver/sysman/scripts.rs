//! What a script makes the calls return.

use ze_fake::{Fake, Sensors};

use super::*;

#[test]
fn each_sensor_takes_its_own_steps() {
    let script = Sensors::default().script("temperature.celsius", [50, 60]).unwrap();
    let gpu = Gpu::new(settings().devices(2).sensors(script));
    let devices: Vec<ze_device_handle_t> = list!(zesDeviceGet(gpu.driver));
    let [first, second] = [0, 1].map(|it| parts(devices[it]).temperature);
    assert_eq!(
        [first[0], first[0], first[0], first[1], second[0]].map(celsius),
        [50.0, 60.0, 60.0, 50.0, 50.0]
    );
}

#[test]
fn rates_become_counters() {
    let gpu = scripted(
        "tick = 0.5
         power.card.watts = [100, 20.5]
         engine.all.percent = [25, 100, 0]
         frequency.gpu.throttle-reasons = ['thermal-limit + power', 'none']",
    );
    let Parts { power, engine, frequency, .. } = parts(gpu.device);
    assert_eq!([power[0]; 2].map(energy), [(50_000_000, 500_000), (60_250_000, 1_000_000)]);
    assert_eq!([engine[0]; 3].map(|it| activity(it).0), [125_000, 625_000, 625_000]);
    for reasons in
        [ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT | ZES_FREQ_THROTTLE_REASON_FLAG_POWER, 0]
    {
        assert_eq!(frequency_state(frequency[0]).throttleReasons, reasons);
        let time: zes_freq_throttle_time_t = read!(zesFrequencyGetThrottleTime(frequency[0]));
        assert_eq!(time.throttleTime, 500_000);
    }
}

#[test]
fn a_counter_can_wrap_and_its_clock_can_stall() {
    let gpu =
        scripted("[power]\nenergy = [18446744073709551615, 5, 'default']\ntimestamp = [7, 7, 9]");
    assert_eq!([parts(gpu.device).power[0]; 3].map(energy), [(u64::MAX, 7), (5, 7), (85, 9)]);
}

#[test]
fn words_are_the_values_of_the_api() {
    let gpu = scripted(
        "memory = { health = 'replace', size = 4096 }
         pci = { link = 'quality-issues', generation = 1, width = 4 }
         ecc.state = 'enabled'
         status.reset-reasons = 'repair'
         fan.rpm = -1
         events.raised = ['attach + reset-required', 'none']",
    );
    let Parts { memory, fan, .. } = parts(gpu.device);
    let (state, properties): (_, zes_mem_properties_t) =
        (memory_state(memory[0]), read!(zesMemoryGetProperties(memory[0])));
    assert_eq!(
        (state.health, state.free, properties.physicalSize),
        (ZES_MEM_HEALTH_REPLACE, 4096, 4096)
    );
    let link: zes_pci_state_t = read!(zesDevicePciGetState(gpu.device));
    assert_eq!(
        (link.qualityIssues, link.speed.maxBandwidth),
        (ZES_PCI_LINK_QUAL_ISSUE_FLAG_SPEED, 1_000_000_000)
    );
    let ecc: zes_device_ecc_properties_t = read!(zesDeviceGetEccState(gpu.device));
    let status: zes_device_state_t = read!(zesDeviceGetState(gpu.device));
    assert_eq!(
        (ecc.currentState, status.reset),
        (ZES_DEVICE_ECC_STATE_ENABLED, ZES_RESET_REASON_FLAG_REPAIR)
    );
    assert_eq!(-1, read!(zesFanGetState(fan[0], ZES_FAN_SPEED_UNITS_PERCENT)));
    set!(zesDeviceEventRegister(gpu.device, ZES_EVENT_TYPE_FLAG_DEVICE_RESET_REQUIRED));
    assert_eq!(
        [events(&gpu, u32::MAX), events(&gpu, 0)],
        [ZES_EVENT_TYPE_FLAG_DEVICE_RESET_REQUIRED, 0]
    );
}

#[test]
fn an_error_fails_its_call_and_keeps_the_other_readings_in_step() {
    let gpu = scripted("[memory]\nfree = [1, 'not-available', 3]\nsize = [10, 20, 30]");
    let memory = parts(gpu.device).memory[0];
    assert_eq!(memory_state(memory).size, 10);
    assert_eq!(
        zes!(zesMemoryGetState(memory, &mut Default::default())),
        ZE_RESULT_ERROR_NOT_AVAILABLE
    );
    let last = memory_state(memory);
    assert_eq!((last.free, last.size, gpu.rules()), (3, 30, [].into()));
}

#[test]
fn processes_come_and_go() {
    let gpu = scripted(
        "[process]
         self.present = false
         7 = { running = [true, false, false, true], memory = { from = 10, step = 1 }, engines = 'media' }
         8.running = [true, true, false]",
    );
    let seen = [(); 4]
        .map(|()| Vec::from_iter(processes(&gpu).iter().map(|it| (it.processId, it.memSize))));
    assert_eq!(seen, [vec![(7, 10), (8, 0)], vec![(8, 0)], vec![], vec![(7, 13)]]);
    assert_eq!(processes(&gpu)[0].engines, ZES_ENGINE_TYPE_FLAG_MEDIA);
}

#[test]
fn a_short_array_gets_the_processes_that_fit() {
    let gpu = scripted("[process.7]");
    let (mut count, mut only) = (1, zes_process_state_t::default());
    let result = zes!(zesDeviceProcessesGetState(gpu.device, &mut count, &mut only));
    assert_eq!((result, count), (ZE_RESULT_ERROR_INVALID_SIZE, 1));
    assert_eq!(only.processId, std::process::id());
}

#[test]
fn any_sensor_can_be_removed() {
    let gpu = scripted("temperature.gpu.present = false");
    assert_eq!(
        Vec::from_iter(parts(gpu.device).temperature.into_iter().map(celsius)),
        [45.0, 40.0]
    );

    let all = "memory power frequency temperature fan engine pci process errors ecc status events";
    let script = all.split(' ').try_fold(Sensors::default(), Sensors::remove).unwrap();
    let gpu = Gpu::new(settings().sensors(script));
    let Parts { memory, power, frequency, temperature, fan, engine, errors } = parts(gpu.device);
    let counts = [
        memory.len(),
        power.len(),
        frequency.len(),
        temperature.len(),
        fan.len(),
        engine.len(),
        errors.len(),
    ];
    assert_eq!(counts, [0; 7]);
    let results = [
        zes!(zesDeviceGetCardPowerDomain(gpu.device, &mut Default::default())),
        zes!(zesDevicePciGetStats(gpu.device, &mut Default::default())),
        zes!(zesDeviceProcessesGetState(gpu.device, &mut 0, null_mut())),
        zes!(zesDeviceGetEccState(gpu.device, &mut Default::default())),
        zes!(zesDeviceGetState(gpu.device, &mut Default::default())),
        zes!(zesDeviceEventRegister(gpu.device, 1)),
    ];
    assert_eq!(results, [ZE_RESULT_ERROR_UNSUPPORTED_FEATURE; 6]);
    assert_eq!((0, [].into()), (read!(zesDeviceEccAvailable(gpu.device)), gpu.rules()));
}

#[test]
#[should_panic(expected = "there is no device 1")]
fn a_script_for_a_missing_device_is_refused() {
    Fake::new(settings().sensors(Sensors::default().remove("device.1.fan").unwrap()));
}
