//! The memory module, and its error correction.

use super::prelude::*;

pub(crate) fn zesDeviceEnumMemoryModules(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_mem_handle_t>,
) -> Outcome {
    list(call, device, Family::Memory, (count, out))
}

pub(crate) fn zesMemoryGetProperties(
    call: &mut Call,
    memory: zes_mem_handle_t,
    out: Out<zes_mem_properties_t>,
) -> Outcome {
    let Part { root, sensor } = Part::find(call, memory, Family::Memory)?;
    let is_integrated = call.driver.spec().flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0;
    let (module, _) = Spec::memory_module(call.driver.memory.budget().size());
    // Tools take the size from either call, so the two agree.
    let scripted_size = match call.driver.sysman.script.peek(root, sensor, catalog::SIZE) {
        ze_sensors::Step::Number(size) => size.whole().try_into().ok(),
        _ => None,
    };
    let properties = zes_mem_properties_t {
        type_: ZES_MEM_TYPE_DDR,
        location: if is_integrated { ZES_MEM_LOC_SYSTEM } else { ZES_MEM_LOC_DEVICE },
        physicalSize: scripted_size.unwrap_or(module.totalSize),
        busWidth: module.maxBusWidth.cast_signed(),
        numChannels: -1,
        ..Default::default()
    };
    describe(call, out, properties)?.describe(zes_mem_bandwidth_counter_bits_exp_properties_t {
        validBitsCount: u64::BITS,
        ..Default::default()
    });
    Ok(())
}

pub(crate) fn zesMemoryGetState(
    call: &mut Call,
    memory: zes_mem_handle_t,
    out: Out<zes_mem_state_t>,
) -> Outcome {
    let part = Part::find(call, memory, Family::Memory)?;
    let [free, size, health] = part.read(call, [catalog::FREE, catalog::SIZE, catalog::HEALTH])?;
    let budget = call.driver.memory.budget();
    let size = size.or(budget.size());
    let state = zes_mem_state_t {
        health: zes_mem_health_t(health.or(ZES_MEM_HEALTH_OK.0)),
        free: free.or(size.saturating_sub(budget.taken(part.root))),
        size,
        ..Default::default()
    };
    describe(call, out, state)?.describe(zes_mem_page_offline_state_exp_t::default());
    Ok(())
}

pub(crate) fn zesMemoryGetBandwidth(
    call: &mut Call,
    memory: zes_mem_handle_t,
    out: Out<zes_mem_bandwidth_t>,
) -> Outcome {
    const BYTES_PER_SECOND: u64 = 512_000_000_000;
    let part = Part::find(call, memory, Family::Memory)?;
    let [read, written, timestamp] =
        part.read(call, [catalog::READ_BYTES, catalog::WRITTEN_BYTES, catalog::TIMESTAMP])?;
    let traffic = super::engine::activity(call).traffic(part.root);
    let bandwidth = zes_mem_bandwidth_t {
        readCounter: read.or(traffic.read),
        writeCounter: written.or(traffic.written),
        maxBandwidth: BYTES_PER_SECOND,
        timestamp: part.timestamp(call, timestamp),
    };
    out.answer(call, bandwidth)
}

pub(crate) fn zesDeviceEccAvailable(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<ze_bool_t>,
) -> Outcome {
    let is_there = Part { root: device.root, sensor: Family::Ecc.into() }.exists(call);
    out.answer(call, is_there.into())
}

pub(crate) use zesDeviceEccAvailable as zesDeviceEccConfigurable;

pub(crate) fn zesDeviceGetEccState(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<zes_device_ecc_properties_t>,
) -> Outcome {
    const DEFAULT: zes_device_ecc_state_t = ZES_DEVICE_ECC_STATE_DISABLED;
    let part = Part::of(call, device, Family::Ecc)?;
    let [state] = part.read(call, [catalog::STATE])?;
    let current = zes_device_ecc_state_t(state.or(DEFAULT.0));
    let pending = part.controls(call).pending_ecc.unwrap_or(current);
    let needs_reset = pending != current;
    let properties = zes_device_ecc_properties_t {
        currentState: current,
        pendingState: pending,
        pendingAction: if needs_reset {
            ZES_DEVICE_ACTION_WARM_CARD_RESET
        } else {
            ZES_DEVICE_ACTION_NONE
        },
        ..Default::default()
    };
    describe(call, out, properties)?.describe(zes_device_ecc_default_properties_ext_t {
        defaultState: DEFAULT,
        ..Default::default()
    });
    Ok(())
}

pub(crate) fn zesDeviceSetEccState(
    call: &mut Call,
    device: DeviceIndex,
    desc: In<zes_device_ecc_desc_t>,
    out: Out<zes_device_ecc_properties_t>,
) -> Outcome {
    let part = Part::of(call, device, Family::Ecc)?;
    let (state, out) = (desc.required(call)?.state, out.required(call)?);
    if !matches!(state, ZES_DEVICE_ECC_STATE_ENABLED | ZES_DEVICE_ECC_STATE_DISABLED) {
        let problem = format!("`state` is {state:?}, and ECC can only be enabled or disabled");
        return Err(reject(call, ZE_RESULT_ERROR_INVALID_ENUMERATION, problem));
    }
    part.controls(call).pending_ecc = Some(state);
    zesDeviceGetEccState(call, device, out)
}
