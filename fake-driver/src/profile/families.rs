//! The figures, as Intel's driver gives them in its command-capture mode.

use level_zero_sys::{
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE as COMPUTE,
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS as COOPERATIVE,
    ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY as COPY,
    ZE_DEVICE_PROPERTY_FLAG_INTEGRATED as INTEGRATED,
    ZE_DEVICE_PROPERTY_FLAG_ONDEMANDPAGING as ON_DEMAND_PAGING,
};

use super::{DriverVersion, QueueGroup, Spec};

const COMPUTE_ENGINE: QueueGroup =
    QueueGroup { flags: COMPUTE | COPY | COOPERATIVE, queues: 1, max_fill_pattern: usize::MAX };

const fn copy_engines(queues: u32, max_fill_pattern: usize) -> QueueGroup {
    QueueGroup { flags: COPY, queues, max_fill_pattern }
}

pub(super) const DG2: Spec = Spec {
    driver: DriverVersion::V26_27,
    device_id: 0x4f80,
    ip_version: 0x030d_c008,
    flags: 0,
    slices: 8,
    subslices_per_slice: 4,
    eus_per_subslice: 16,
    threads_per_eu: 8,
    simd_width: 8,
    timestamp_bits: 36,
    kernel_timestamp_bits: 32,
    max_group_size: 1024,
    local_memory: 64 << 10,
    sub_group_sizes: &[8, 16, 32],
    has_fp64: false,
    needs_flush: true,
    has_images: true,
    has_host_atomics: false,
    memory: 27_487_789_056,
    max_allocation: 4_294_959_104,
    queue_groups: &[COMPUTE_ENGINE, copy_engines(1, 16)],
};

pub(super) const PVC: Spec = Spec {
    device_id: 0x0bd5,
    ip_version: 0x030f_0007,
    subslices_per_slice: 8,
    eus_per_subslice: 8,
    simd_width: 16,
    local_memory: 128 << 10,
    sub_group_sizes: &[16, 32],
    has_fp64: true,
    needs_flush: false,
    has_images: false,
    max_allocation: DG2.memory,
    queue_groups: &[COMPUTE_ENGINE, copy_engines(1, 1), copy_engines(8, 1)],
    ..DG2
};

pub(super) const BMG: Spec = Spec {
    device_id: 0xe202,
    ip_version: 0x0500_4000,
    flags: ON_DEMAND_PAGING,
    slices: 5,
    subslices_per_slice: 4,
    timestamp_bits: 64,
    kernel_timestamp_bits: 64,
    has_images: true,
    has_host_atomics: true,
    queue_groups: &[COMPUTE_ENGINE, copy_engines(1, 1)],
    ..PVC
};

pub(super) const LNL: Spec = Spec {
    device_id: 0,
    ip_version: 0x0501_0004,
    flags: INTEGRATED | ON_DEMAND_PAGING,
    slices: 2,
    needs_flush: true,
    memory: 13_272_035_328,
    max_allocation: 13_272_035_328,
    ..BMG
};

pub(super) const TGLLP: Spec = Spec {
    driver: DriverVersion::V22_43,
    device_id: 0xff20,
    ip_version: 0,
    flags: INTEGRATED,
    slices: 1,
    subslices_per_slice: 6,
    threads_per_eu: 7,
    max_group_size: 512,
    has_host_atomics: true,
    memory: 13_743_894_528,
    queue_groups: &[COMPUTE_ENGINE],
    ..DG2
};
