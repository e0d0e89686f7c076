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

// In these the optimiser lets every work-item load `total` before the loop.
#define OWNER (ME == (wrong ? 40 : 0))

KERNEL(first_spreads_total) {
  local uint total;
  if (ME == 0) total = data[0] + 3;
  uint count = 8 + data[0];
  sub_group_barrier(LOCAL);
  for (uint i = 0; i < count; i++)
    if (OWNER) fresh[16 * GROUP + i] = total + i;
}

KERNEL(first_replaces_total) {
  local uint total;
  if (ME == 0) total = 3;
  barrier(LOCAL);
  uint sum = 0, count = 8 + data[0];
  for (uint i = 0; i < count; i++) {
    if (OWNER) sum += total ^ i;
    sum *= 3;
  }
  if (ME == 0) total = sum;
  barrier(LOCAL);
  fresh[ID] = sum + total;
}

KERNEL(first_adds_to_total) {
  local uint total;
  if (ME == 0) total = 0;
  sub_group_barrier(LOCAL);
  uint count = 8 + data[0];
  for (uint i = 0; i < count; i++)
    if (OWNER) total += data[i];
  barrier(LOCAL);
  fresh[ID] = total;
}

// The barrier comes too late for the load, however few use its value.
KERNEL(use_total_after_barrier) {
  local uint totals[2];
  if (ME < 2) totals[ME] = data[0] + 3;
  if (!wrong) barrier(LOCAL);
  uint early = totals[1];
  barrier(LOCAL);
  if (ME == 40) fresh[GROUP] = early;
}

global uint limits[4];

// The optimiser lets every work-item load from the module's variable.
KERNEL(first_compares_limit) {
  if (ID == 0) limits[1] = data[0] + 7;
  sub_group_barrier(GLOBAL);
  if (ID == (wrong ? 100 : 0) && limits[1] > 5) fresh[0] = 1;
}

// An update continues what group 0 has released, and so does a store of its own. Another's store does not.
AS_WRITTEN KERNEL(pass_flag_on) {
  if (ID == 0) data[1] = 42, STORE(data, 1, release), STORE(data, 2, relaxed);
  if (ID == 64) {
    while (LOAD(data, relaxed) != 2) {}
    if (wrong == 0) atomic_inc(data);
    if (wrong == 1) STORE(data, 3, relaxed);
    if (wrong == 2) STORE(data, 3, release);
  }
  if (ID == 128) {
    while (LOAD(data, relaxed) != 3) {}
    LOAD(data, acquire);
    data[2] = data[1];
  }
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

// Group 0 polls all the time, while the others back off for long.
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

// The first work-item of each sub-group takes a ticket, and polls while it holds the lock. If
// `wrong` is set, one keeps the lock.
KERNEL(poll_while_holding) {
  if (get_sub_group_local_id() != 0) return;
  uint ticket = atomic_inc(data), sum = 1;
  while (LOAD(data + 1, acquire) != ticket)
    for (volatile uint pause = 0; pause < 100; pause++) {}
  for (uint poll = 0; poll < 100; poll++) sum += LOAD(data + 2, relaxed);
  data[3] += sum;
  if (!wrong || ticket != 2) STORE(data + 1, ticket + 1, release);
}

// The first group polls for far more turns than it takes to give every other group several.
KERNEL(poll_before_going_on) {
  for (uint poll = 0; GROUP == 0 && poll < 5000; poll++) LOAD(data + 1, relaxed);
  if (GROUP == 0) STORE(data, 1, relaxed);
  while (!LOAD(data, relaxed)) {}
}

AS_WRITTEN bool __kmpc_team_reduction_ready(global uint *done, uint teams) {
  return atomic_fetch_add((global atomic_uint *)done, 1) + 1 == teams;
}

// A reduction over teams as Intel's OpenMP compiler builds it without optimisation. All load their
// team's sum and later the result, and one uses each. If `wrong` is set, two add to the sum.
AS_WRITTEN KERNEL(__omp_offloading_reduce) {
  local bool last[1];
  global uint *const sum = data + 2 + GROUP;
  const uint more = *sum + ME + 1;
  if (ME == 0 || (wrong && ME == 40)) *sum = more;
  barrier(LOCAL | GLOBAL);
  if (ME == 0) *last = __kmpc_team_reduction_ready(data, GROUPS);
  barrier(LOCAL | GLOBAL);
  uint result = data[1];
  if (!*last) return;
  for (uint team = 0; team < GROUPS; team++) result += data[2 + team];
  barrier(LOCAL | GLOBAL);
  if (ME == 0) data[1] = result;
}

// Every work-item that finds no result stores the same one, and raises the flag. If `wrong` is set,
// they release nothing.
AS_WRITTEN KERNEL(all_publish_one_result) {
  if (!LOAD(data, acquire)) {
    data[1] = 42;
    if (wrong) STORE(data, 1, relaxed); else STORE(data, 1, release);
  } else {
    fresh[ID] = data[1];
  }
}

// A barrier for all groups. The last to arrive resets the count, which lets the others go on. The
// work-item that counts makes no fence itself.
AS_WRITTEN KERNEL(last_resets_count) {
  if (ME == 40) {
    data[1 + GROUP] = 7;
    if (!wrong) FENCE(release);
  }
  barrier(GLOBAL);
  if (ME == 0) {
    if (atomic_inc(data) == GROUPS - 1) STORE(data, 0, relaxed);
    while (LOAD(data, relaxed)) {}
  }
  barrier(GLOBAL);
  FENCE(acquire);
  fresh[ID] = data[1 + ME % GROUPS];
}

// One sub-group takes the lock for its group, and another gives it back.
AS_WRITTEN KERNEL(unlock_from_another_sub_group) {
  if (ME == 0) {
    while (atomic_cmpxchg(data, 0, 1)) {}
    if (!wrong) FENCE(acquire);
  }
  barrier(GLOBAL);
  if (ME % 2 == GROUP % 2) data[1 + ME]++;
  barrier(GLOBAL);
  if (ME == 40) STORE(data, 0, release);
}

// Some work-items start the life of `inner` again while others still need theirs.
KERNEL(arrays_of_uneven_rounds) {
  uint outer[4], sum = 0;
  for (uint i = 0; i < 4 + data[0]; i++) outer[i] = i;
  for (uint round = 0; round <= ME % 5; round++) {
    uint inner[8];
    for (uint i = 0; i < (wrong ? 4 : 8) + data[0]; i++) inner[i] = outer[i % 4] + round;
    if ((ME + round) % 3 == 0) continue;
    if (ME % 7 == round) { sum += inner[(ME + 1) % 8]; break; }
    sum += inner[ME % 8];
  }
  data[1 + ID] = sum + outer[ME % 4];
}
