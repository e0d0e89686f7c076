// What people and optimisers commonly write, and what looks like a mistake without being one. Each
// kernel has a real one only if `wrong` is set.
// llvm-spirv: --spirv-max-version=1.4

#define ME get_local_id(0)
#define ID get_global_id(0)
#define GROUP get_group_id(0)
#define GROUPS get_num_groups(0)
#define LOCAL CLK_LOCAL_MEM_FENCE
#define GLOBAL CLK_GLOBAL_MEM_FENCE
#define FENCE(order) atomic_work_item_fence(GLOBAL, memory_order_##order, memory_scope_device)
#define LOAD(at, order) atomic_load_explicit((global atomic_uint *)(at), memory_order_##order, memory_scope_device)
#define STORE(at, value, order) atomic_store_explicit((global atomic_uint *)(at), value, memory_order_##order, memory_scope_device)
#define UNUSED __attribute__((unused))
// The optimiser would merge fences that differ only in their operands, which llvm-spirv cannot translate.
#define AS_WRITTEN __attribute__((optnone, noinline))
#define KERNEL(name) kernel void name(UNUSED global uint *data, UNUSED global uint *fresh, UNUSED int wrong)

typedef struct { int index; long value; } Best;

KERNEL(choose_struct) {
  Best best;
  best.index = -1, best.value = ID;
  for (uint i = 0; i < ID % 4; i++)
    if (((global Best *)data)[i].value < best.value - 9) best = ((global Best *)data)[i];
  ((global Best *)fresh)[ID] = best;
  barrier(GLOBAL);
  if (wrong) data[512 + ID] = 1 + fresh[4 * ID + 1];
}

KERNEL(choose_vector) {
  global float3 *out = (global float3 *)fresh;
  float x = data[ID];
  if (ID & 1) data[512 + ID] = 1, out[ID] = (float3)(x, 1, 2);
  else if (ID & 2) out[ID] = 0;
  else out[ID] = ((global float3 *)data)[ME] * x;
  barrier(GLOBAL);
  if (wrong) data[768 + ID] = 1 + fresh[4 * ID + 3];
}

// The optimiser lets every work-item load `total`.
KERNEL(first_keeps_total) {
  local uint total;
  if (ME == 0) total = 0;
  uint sum = 0;
  for (uint round = 0; round < 3 + data[0]; round++) {
    if (ME == (wrong ? 40 : 0)) sum += total;
    sum = work_group_scan_inclusive_add(sum + 1);
    if (ME == 0) total = sum;
  }
  data[1 + ID] = sum;
}

// The work-items that store also fence, and the first counts for all. Each value of `wrong` leaves out a fence.
AS_WRITTEN static void last_group(global uint *data, local uint *is_last, bool stores, int wrong) {
  if (stores) {
    data[1 + ID] = ID;
    if (wrong != 1 && (wrong != 2 || ME != 40)) FENCE(release);
    if (wrong == 3) data[1 + ID] = ID + 1;
  }
  barrier(LOCAL);
  if (ME == 0) *is_last = atomic_inc(data) == GROUPS - 1;
  barrier(LOCAL);
  if (*is_last) {
    if (wrong != 4) FENCE(acquire);
    data[512 + ME] = data[1 + ME];
  }
}

KERNEL(all_fence_and_one_counts) { local uint is_last; last_group(data, &is_last, true, wrong); }
KERNEL(some_fence_and_one_counts) { local uint is_last; last_group(data, &is_last, ME % 8 == 0, wrong); }

AS_WRITTEN KERNEL(poll_volatile) {
  if (ID == get_global_size(0) - 1) data[1] = 42, FENCE(release), atomic_xchg(data, 1);
  if (ID == 0) {
    while (!*(volatile global uint *)data) {}
    if (!wrong) FENCE(acquire);
    data[2] = data[1];
  }
}

AS_WRITTEN KERNEL(poll_every_flag) {
  if (ME != 0) return;
  data[64 + GROUP] = GROUP;
  if (wrong) STORE(data + GROUP, 1, relaxed); else STORE(data + GROUP, 1, release);
  for (uint arrived = 0; arrived < GROUPS;) {
    arrived = 0;
    for (uint group = 0; group < GROUPS; group++) arrived += LOAD(data + group, acquire);
  }
  data[128 + GROUP] = data[64 + GROUPS - 1 - GROUP];
}

// As it looks while the host takes its time to set a flag.
KERNEL(wait_long_for_one_lane) {
  uint polls = 0;
  while (ID == 0 && polls < 10000) polls += 1 + *(volatile global uint *)data;
  data[1 + ID] = sub_group_broadcast(polls, 0);
}

// Group 0 gives up its turn all the time, while the others back off for long.
KERNEL(back_off_for_slow_group) {
  if (GROUP == 0) {
    for (uint round = 0; round < 100; round++) {
      for (uint poll = 0; poll < 8; poll++) LOAD(data + 1, relaxed);
      *(volatile global uint *)&data[2] = round;
    }
    STORE(data, 1, relaxed);
  }
  while (!LOAD(data, relaxed))
    for (volatile uint pause = 0; pause < 100; pause++) {}
}
