//! What the sensors read with no script.

use std::time::Instant;

use ze_fake::{Profile, Schedule, Sensors};

use super::*;

#[test]
fn every_profile_has_every_sensor() {
    for &profile in Profile::ALL {
        let gpu = Gpu::new(settings().profile(profile));
        let Parts { memory, power, frequency, temperature, fan, engine, errors } =
            parts(gpu.device);
        assert_eq!(memory_state(memory[0]).health, ZES_MEM_HEALTH_OK);
        assert_eq!(
            [energy(power[0]), energy(power[0])],
            [(40_000_000, 1_000_000), (80_000_000, 2_000_000)]
        );
        assert_eq!(energy(power[1]), (30_000_000, 1_000_000));
        assert_eq!(
            Vec::from_iter(frequency.iter().map(|&it| frequency_state(it).actual)),
            [1000.0; 3]
        );
        assert_eq!(Vec::from_iter(temperature.into_iter().map(celsius)), [45.0, 45.0, 40.0]);
        assert_eq!(rpm(fan[0]), 1200);
        assert_eq!(Vec::from_iter(engine.into_iter().map(activity)), [(0, 1_000_000); 5]);
        assert_eq!([cache_errors(errors[0], false), cache_errors(errors[1], false)], [0, 0]);
        let link: zes_pci_state_t = read!(zesDevicePciGetState(gpu.device));
        assert_eq!(
            (link.status, link.speed.gen_, link.speed.width),
            (ZES_PCI_LINK_STATUS_GOOD, 4, 16)
        );
        assert_eq!(gpu.rules(), [].into());
    }
}

#[test]
fn each_sensor_says_what_it_is() {
    let gpu = Gpu::new(settings().devices(2));
    let devices: Vec<ze_device_handle_t> = list!(zesDeviceGet(gpu.driver));
    let Parts { power, frequency, temperature, engine, errors, .. } = parts(devices[1]);
    let memory: zes_temp_properties_t = read!(zesTemperatureGetProperties(temperature[2]));
    let media: zes_freq_properties_t = read!(zesFrequencyGetProperties(frequency[2]));
    let copy: zes_engine_properties_t = read!(zesEngineGetProperties(engine[2]));
    let fatal: zes_ras_properties_t = read!(zesRasGetProperties(errors[1]));
    assert_eq!((memory.type_, media.type_), (ZES_TEMP_SENSORS_MEMORY, ZES_FREQ_DOMAIN_MEDIA));
    assert_eq!(
        (copy.type_, fatal.type_),
        (ZES_ENGINE_GROUP_COPY_ALL, ZES_RAS_ERROR_TYPE_UNCORRECTABLE)
    );

    let mut limit = zes_power_limit_ext_desc_t::default();
    let mut extension =
        zes_power_ext_properties_t { defaultLimit: &mut limit, ..Default::default() };
    let next = (&raw mut extension).cast();
    set!(zesPowerGetProperties(
        power[1],
        &mut zes_power_properties_t { pNext: next, ..Default::default() }
    ));
    assert_eq!((extension.domain, limit.limit), (ZES_POWER_DOMAIN_PACKAGE, 190_000));
    assert_eq!(power[0], read!(zesDeviceGetCardPowerDomain(devices[1])));

    let ours: zes_pci_properties_t = read!(zesDevicePciGetProperties(devices[1]));
    let cores: ze_pci_ext_properties_t = get!(zeDevicePciGetPropertiesExt(devices[1]));
    assert_eq!((ours.address.bus, cores.address.bus), (2, 2));
    let bars: Vec<zes_pci_bar_properties_t> = list!(zesDevicePciGetBars(devices[1]));
    assert_eq!(Vec::from_iter(bars.iter().map(|it| it.size)), [16 << 20, 32 << 30]);
}

#[test]
fn memory_follows_the_allocations_of_its_own_device() {
    let gpu = Gpu::new(settings().devices(2).memory_budget(10_000));
    let devices: Vec<ze_device_handle_t> = list!(zesDeviceGet(gpu.driver));
    let free = || [0, 1].map(|it| memory_state(parts(devices[it]).memory[0]).free);
    let memory = gpu.memory();
    assert_eq!(free(), [10_000 - BYTES as u64, 10_000]);
    let [own] = processes(&gpu)[..] else { panic!("there is one process") };
    assert_eq!((own.processId, own.memSize), (std::process::id(), BYTES as u64));
    gpu.free(memory);
    assert_eq!((free(), processes(&gpu)[0].memSize), ([10_000; 2], 0));
}

#[test]
fn an_engine_is_active_only_for_its_own_commands() {
    let gpu = Gpu::default();
    let engines = parts(gpu.device).engine;
    let active = || [0, 1, 2].map(|it| activity(engines[it]).0);
    let (compute, copier, memory) = (gpu.in_order(), gpu.copy_engine(), gpu.memory());
    barrier(compute, NO_EVENT, &[]);
    finish(compute);
    assert_eq!((active(), processes(&gpu)[0].engines), ([0; 3], 0));

    fill(compute, memory, NO_EVENT, &[]);
    finish(compute);
    let [all, computed, copied] = active();
    assert!((1..=1_000_000).contains(&all) && computed > 0 && copied == 0);
    assert_eq!(active(), [all, computed, 0]);

    // Nobody waits for this one, and a GPU would have run it all the same.
    copy(copier, gpu.memory(), memory, NO_EVENT, &[]);
    let after = active();
    assert!(after[0] > all && after[1] == computed && after[2] > 0);
    assert_eq!(processes(&gpu)[0].engines, ZES_ENGINE_TYPE_FLAG_COMPUTE | ZES_ENGINE_TYPE_FLAG_DMA);
    // Seeing an engine work is no wait.
    gpu.free(memory);
    assert_eq!(gpu.rules(), [ze_report::Rule::FreeInFlight].into());
}

#[test]
fn a_reading_leaves_manual_commands_alone() {
    let gpu = Gpu::new(settings().schedule(Schedule::Manual));
    fill(gpu.in_order(), gpu.memory(), NO_EVENT, &[]);
    assert_eq!((activity(parts(gpu.device).engine[0]).0, gpu.fake.pending()), (0, 1));
}

#[test]
fn bandwidth_counts_the_bytes_that_commands_move() {
    let gpu = Gpu::default();
    let (list, [first, second]) = (gpu.in_order(), [gpu.memory(), gpu.memory()]);
    let mut host = [0_u8; BYTES];
    copy(list, first, host.as_mut_ptr().cast(), NO_EVENT, &[]);
    copy(list, second, first, NO_EVENT, &[]);
    fill(list, first, NO_EVENT, &[]);
    copy_rows(list, (host.as_mut_ptr().cast(), 16), (second, 32), (8, 4), NO_EVENT, &[]);
    finish(list);
    let memory: zes_mem_bandwidth_t = read!(zesMemoryGetBandwidth(parts(gpu.device).memory[0]));
    let link: zes_pci_stats_t = read!(zesDevicePciGetStats(gpu.device));
    let bytes = BYTES as u64;
    assert_eq!((memory.readCounter, memory.writeCounter), (bytes + 32, 3 * bytes));
    assert_eq!((link.rxCounter, link.txCounter, link.packetCounter), (bytes, 32, 5));
}

#[test]
fn real_time_follows_the_clock() {
    let start = Instant::now();
    let gpu = Gpu::new(settings().sensors(Sensors::default().real_time()));
    let card = parts(gpu.device).power[0];
    let [(_, first), (microjoules, second)] = [energy(card), energy(card)];
    assert!(first < second && u128::from(second) <= start.elapsed().as_micros() + 2);
    assert_eq!(microjoules, 40 * second);
}
