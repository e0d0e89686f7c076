//! The PCI link.

use super::engine::activity;
use super::prelude::*;

const GENERATION: i32 = 4;
const WIDTH: i32 = 16;

/// Either number may be -1, for unknown.
fn speed(generation: i32, width: i32) -> zes_pci_speed_t {
    /// The bytes per second of one lane, by generation.
    const LANE: [i64; 7] = [
        250_000_000,
        500_000_000,
        984_615_384,
        1_969_230_769,
        3_938_461_538,
        7_562_500_000,
        15_125_000_000,
    ];
    let lane = usize::try_from(generation - 1).ok().and_then(|index| LANE.get(index));
    let bandwidth = lane.filter(|_| width >= 0).map_or(-1, |lane| lane * i64::from(width));
    zes_pci_speed_t { gen_: generation, width, maxBandwidth: bandwidth }
}

/// The address stays when a script has removed the link's sensor, since tools name devices by it.
pub(crate) fn zesDevicePciGetProperties(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<zes_pci_properties_t>,
) -> Outcome {
    let has_counters = Part { root: device.root, sensor: Family::Pci.into() }.exists(call).into();
    let ze_pci_address_ext_t { domain, bus, device, function } = Spec::pci(device).address;
    let properties = zes_pci_properties_t {
        address: zes_pci_address_t { domain, bus, device, function },
        maxSpeed: speed(GENERATION, WIDTH),
        haveBandwidthCounters: has_counters,
        havePacketCounters: has_counters,
        haveReplayCounters: has_counters,
        ..Default::default()
    };
    describe(call, out, properties)?.describe(zes_pci_link_speed_downgrade_ext_properties_t {
        maxPciGenSupported: GENERATION,
        ..Default::default()
    });
    Ok(())
}

pub(crate) fn zesDevicePciGetState(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<zes_pci_state_t>,
) -> Outcome {
    let [link, generation, width] = Part::of(call, device, Family::Pci)?
        .read(call, [catalog::LINK, catalog::GENERATION, catalog::WIDTH])?;
    let mut state = zes_pci_state_t {
        status: zes_pci_link_status_t(link.or(ZES_PCI_LINK_STATUS_GOOD.0)),
        speed: speed(generation.or(GENERATION), width.or(WIDTH)),
        ..Default::default()
    };
    let is_slow = state.speed.maxBandwidth < speed(GENERATION, WIDTH).maxBandwidth;
    match state.status {
        ZES_PCI_LINK_STATUS_QUALITY_ISSUES if is_slow => {
            state.qualityIssues = ZES_PCI_LINK_QUAL_ISSUE_FLAG_SPEED;
        }
        ZES_PCI_LINK_STATUS_QUALITY_ISSUES => {
            state.qualityIssues = ZES_PCI_LINK_QUAL_ISSUE_FLAG_REPLAYS;
        }
        ZES_PCI_LINK_STATUS_STABILITY_ISSUES => {
            state.stabilityIssues = ZES_PCI_LINK_STAB_ISSUE_FLAG_RETRAINING;
        }
        _ => {}
    }
    describe(call, out, state)?.describe(zes_pci_link_speed_downgrade_ext_state_t::default());
    Ok(())
}

pub(crate) fn zesDevicePciGetStats(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<zes_pci_stats_t>,
) -> Outcome {
    use catalog::{PACKETS, RECEIVED_BYTES, REPLAYS, SENT_BYTES, TIMESTAMP};
    const PACKET_BYTES: u64 = 256;
    let part = Part::of(call, device, Family::Pci)?;
    let readings = [
        RECEIVED_BYTES,
        SENT_BYTES,
        PACKETS,
        REPLAYS,
        TIMESTAMP,
        catalog::GENERATION,
        catalog::WIDTH,
    ];
    let [received, sent, packets, replays, timestamp, generation, width] =
        part.read(call, readings)?;
    let traffic = activity(call).traffic(part.root);
    let (received, sent) = (received.or(traffic.received), sent.or(traffic.sent));
    let stats = zes_pci_stats_t {
        timestamp: part.timestamp(call, timestamp),
        replayCounter: replays.or(0),
        packetCounter: packets.or(received.div_ceil(PACKET_BYTES) + sent.div_ceil(PACKET_BYTES)),
        rxCounter: received,
        txCounter: sent,
        speed: speed(generation.or(GENERATION), width.or(WIDTH)),
    };
    out.answer(call, stats)
}

/// One bar for the registers, and one that holds all the memory.
pub(crate) fn zesDevicePciGetBars(
    call: &mut Call,
    device: DeviceIndex,
    count: Out<u32>,
    out: Out<zes_pci_bar_properties_t>,
) -> Outcome {
    let base = u64::from(device.root + 1) << 44;
    let memory = call.driver.memory.budget().size().min(1 << 43).next_power_of_two();
    let bars = [
        (ZES_PCI_BAR_TYPE_MMIO, 0, base, 16 << 20),
        (ZES_PCI_BAR_TYPE_MEM, 2, base + (1 << 43), memory),
    ];
    let mut outs = Vec::new();
    out.enumerate_with(call, count, bars.len(), |_, out| outs.push(out))?;
    for (out, (type_, index, base, size)) in outs.into_iter().zip(bars) {
        let is_resizable = (type_ == ZES_PCI_BAR_TYPE_MEM).into();
        let bar = zes_pci_bar_properties_t { type_, index, base, size, ..Default::default() };
        describe(call, out, bar)?.describe(zes_pci_bar_properties_1_2_t {
            type_,
            index,
            base,
            size,
            resizableBarSupported: is_resizable,
            resizableBarEnabled: is_resizable,
            ..Default::default()
        });
    }
    Ok(())
}
