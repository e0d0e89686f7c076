// What work-items do together.
// llvm-spirv: --spirv-max-version=1.4 --spirv-ext=+SPV_INTEL_subgroups

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

#define OVERLOAD __attribute__((overloadable, convergent))
uint OVERLOAD intel_sub_group_shuffle(uint, uint);
uint OVERLOAD intel_sub_group_shuffle_xor(uint, uint);
uint OVERLOAD intel_sub_group_shuffle_down(uint, uint, uint);
uint OVERLOAD intel_sub_group_shuffle_up(uint, uint, uint);
uint2 OVERLOAD intel_sub_group_block_read2(const global uint *);
void OVERLOAD intel_sub_group_block_write2(global uint *, uint2);

__attribute__((noinline)) static void halve(local uint *sums, uint width) {
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) < width) sums[get_local_id(0)] += sums[get_local_id(0) + width];
}

kernel void tree_sum(global const uint *in, global uint *out, local uint *sums) {
  sums[get_local_id(0)] = in[get_global_id(0)];
  for (uint width = get_local_size(0) / 2; width > 0; width /= 2) halve(sums, width);
  if (get_local_id(0) == 0) out[get_group_id(0)] = sums[0];
}

#define COLLECTIVES(team)                                           \
  kernel void team##s(global const int *in, global int *out) {      \
    int x = in[get_global_id(0)];                                   \
    global int *row = out + 8 * get_global_id(0);                   \
    row[0] = team##_reduce_add(x);                                  \
    row[1] = team##_scan_inclusive_max(x);                          \
    row[2] = team##_scan_exclusive_min(x);                          \
    row[3] = team##_scan_exclusive_add((float)x);                   \
    row[4] = team##_reduce_min((uint)x);                            \
    row[5] = team##_broadcast(x, 2);                                \
    row[6] = team##_any(x > 90) != 0;                               \
    row[7] = team##_all(x > -90) != 0;                              \
  }
COLLECTIVES(work_group)
COLLECTIVES(sub_group)

kernel __attribute__((intel_reqd_sub_group_size(8))) void intel(global const uint *in, global uint *out, global uint *blocks) {
  uint x = in[get_global_id(0)], lane = get_sub_group_local_id();
  global uint *row = out + 4 * get_global_id(0);
  row[0] = intel_sub_group_shuffle(x, 7 - lane);
  row[1] = intel_sub_group_shuffle_xor(x, 5);
  row[2] = intel_sub_group_shuffle_down(x, x + 1000, 3);
  row[3] = intel_sub_group_shuffle_up(x + 1000, x, 3);
  size_t block = 2 * (get_global_id(0) - lane);
  intel_sub_group_block_write2(blocks + block, intel_sub_group_block_read2(in + block).yx);
}

// Only the work-items whose value is odd take part, and all meet again afterwards.
kernel void non_uniform(global const uint *in, global uint *out) {
  uint x = in[get_global_id(0)];
  global uint *row = out + 10 * get_global_id(0);
  if (x % 2) {
    uint4 ballot = sub_group_ballot(x > 50);
    row[0] = ballot.x;
    row[1] = sub_group_elect() != 0;
    row[2] = sub_group_broadcast_first(x);
    row[3] = sub_group_non_uniform_scan_inclusive_xor(x);
    row[4] = sub_group_ballot_exclusive_scan(ballot);
    row[5] = sub_group_non_uniform_all_equal(x % 4) != 0;
    row[6] = sub_group_clustered_reduce_mul(x, 4);
    row[7] = sub_group_ballot_find_msb(ballot | (uint4)(1, 0, 0, 0));
  }
  row[8] = sub_group_shuffle_xor(x, 1);
  row[9] = get_sub_group_le_mask().x;
}

kernel void async_copies(global const int *in, global int *out) {
  local int staged[50];
  event_t event = async_work_group_strided_copy(staged, in, 50, 2, 0);
  wait_group_events(1, &event);
  event = async_work_group_copy(out, staged, 50, 0);
  wait_group_events(1, &event);
}

kernel void atomics(global const int *in, global int *out, global atomic_ulong *wide, global uint *tickets) {
  local int in_group;
  int x = in[get_global_id(0)];
  if (get_local_id(0) == 0) in_group = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&in_group, x);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (get_local_id(0) == 0) atomic_sub(&out[0], in_group);
  atomic_min(&out[1], x);
  atomic_max((global uint *)&out[2], x);
  atomic_xor(&out[3], x);
  atomic_or(&out[4], x & 0x55);
  for (int old = 0, seen; (seen = atomic_cmpxchg(&out[5], old, old + x * x)) != old;) old = seen;
  atomic_fetch_add(wide, 1UL << 32);
  tickets[atomic_inc(&out[6])]++;
}

// One work-item of each sub-group takes the lock for the others, as OpenMP's `critical` does.
kernel void lock_for_sub_group(global int *lock, global int *out) {
  if (get_sub_group_local_id() == 0)
    while (atomic_cmpxchg(lock, 0, 1) != 0) {}
  int before = out[0];
  sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
  out[0] = before + sub_group_reduce_add(1);
  sub_group_barrier(CLK_GLOBAL_MEM_FENCE);
  if (get_sub_group_local_id() == 0) atomic_xchg(lock, 0);
}

kernel void lock_for_item(global int *lock, global int *out) {
  while (atomic_cmpxchg(lock, 0, 1) != 0) {}
  out[0]++;
  atomic_xchg(lock, 0);
}

kernel void meet_all_groups(global atomic_int *arrived, global int *out) {
  if (get_local_id(0) == 0) {
    out[get_group_id(0)] = get_group_id(0) + 1;
    atomic_fetch_add(arrived, 1);
    while (atomic_load(arrived) != (int)get_num_groups(0)) {}
    out[get_num_groups(0) + get_group_id(0)] = out[get_num_groups(0) - 1 - get_group_id(0)];
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
}
