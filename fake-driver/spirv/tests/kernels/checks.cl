// Kernels for the checks beyond bounds. Most have a mistake only if `wrong` is set.
// llvm-spirv: --spirv-max-version=1.4

#define ME get_local_id(0)
#define ID get_global_id(0)
#define LOCAL CLK_LOCAL_MEM_FENCE
#define GLOBAL CLK_GLOBAL_MEM_FENCE
#define UNUSED __attribute__((unused))
// The optimiser would merge fences that differ only in their operands, which llvm-spirv cannot translate.
#define AS_WRITTEN __attribute__((optnone, noinline))
#define KERNEL(name) kernel void name(UNUSED global uint *data, UNUSED global uint *fresh, int wrong)

AS_WRITTEN KERNEL(reverse) {
  local uint tile[64];
  tile[ME] = ME; // fill
  if (wrong) barrier(GLOBAL); else barrier(LOCAL);
  data[ID] = tile[63 - ME]; // reverse
}

KERNEL(swap_neighbours) {
  local uint tile[64];
  tile[ME] = ME;
  if (!wrong) sub_group_barrier(LOCAL);
  data[ID] = tile[ME ^ 1];
}

KERNEL(reduce_is_no_fence) {
  local uint tile[64];
  tile[ME] = ME;
  uint sum = work_group_reduce_add(data[ID]);
  if (!wrong) barrier(LOCAL);
  data[ID] = sum + tile[63 - ME];
}

KERNEL(write_under_earlier_group) {
  uint value = data[ID]; // first read
  data[wrong && ID == 200 ? 70 : 512 + ID] = value + 1; // late write
}

KERNEL(same_value) {
  local uint shared;
  for (uint round = 0; round < 3; round++) {
    *(volatile local uint *)&shared = wrong ? ME / 32 : 7;
    *(volatile global uint *)data = 5;
    data[1 + ID] = *(volatile local uint *)&shared + *(volatile global uint *)data;
  }
}

KERNEL(flag_without_barrier) {
  local uint found;
  if (ME == 0) found = 0;
  barrier(LOCAL);
  if (ME % 2) found = 1;
  if (!wrong) barrier(LOCAL);
  data[ID] = *(volatile local uint *)&found;
}

AS_WRITTEN KERNEL(global_across_local_barrier) {
  data[512 + ID] = ID;
  if (wrong) barrier(LOCAL); else barrier(GLOBAL);
  data[ID] = data[512 + (ID ^ 63)];
}

// As Intel's compiler builds SYCL's `parallel_for_work_group`, and with its name for the variable.
KERNEL(hierarchical) {
  volatile local uint ArgShadow;
  ArgShadow = 0, ArgShadow = 63;
  data[512 + ID] = ID;
  barrier(LOCAL);
  data[ID] = data[512 + (ID ^ ArgShadow)];
  if (wrong) ArgShadow = ME;
}

KERNEL(neighbouring_bytes) { ((global uchar *)data)[wrong ? ID % 32 : ID] = ID; }

// The last group to arrive adds up what all have written. Each value of `wrong` leaves out one thing.
AS_WRITTEN KERNEL(last_group_sums) {
  local uint is_last[1];
  data[1 + ID] = ID;
  if (wrong != 1) barrier(GLOBAL);
  if (ME == 0) data[1 + ID]++;
  if (ME == 0) {
    global atomic_uint *count = (global atomic_uint *)data;
    uint before = wrong == 2   ? atomic_fetch_add_explicit(count, 1, memory_order_acquire, memory_scope_device)
                  : wrong == 3 ? atomic_fetch_add_explicit(count, 1, memory_order_release, memory_scope_device)
                  : wrong == 4 ? atomic_fetch_add_explicit(count, 1, memory_order_acq_rel, memory_scope_work_group)
                               : atomic_fetch_add_explicit(count, 1, memory_order_acq_rel, memory_scope_device);
    *is_last = before == get_num_groups(0) - 1;
  }
  if (wrong == 5) barrier(LOCAL); else barrier(LOCAL | GLOBAL);
  if (*is_last) data[512 + ME] = data[1 + ME] + data[1 + ID - ME];
}

// Group 0 waits for the last, through relaxed atomics between fences.
AS_WRITTEN KERNEL(fenced_message) {
  global atomic_uint *flag = (global atomic_uint *)data;
  if (ID == get_global_size(0) - 1) {
    data[1] = 42;
    if (wrong == 1) atomic_work_item_fence(LOCAL, memory_order_release, memory_scope_device);
    else if (wrong == 2) atomic_work_item_fence(GLOBAL, memory_order_release, memory_scope_work_group);
    else atomic_work_item_fence(GLOBAL, memory_order_release, memory_scope_device);
    if (wrong == 3) *(volatile global uint *)&data[1] = 43;
    atomic_store_explicit(flag, 1, memory_order_relaxed, memory_scope_device);
  }
  if (ID == 0) {
    while (!atomic_load_explicit(flag, memory_order_relaxed, memory_scope_device)) {}
    if (wrong != 4) atomic_work_item_fence(GLOBAL, memory_order_acquire, memory_scope_device);
    data[2] = data[1];
  }
}

// The first lane of each sub-group takes a lock several times, and backs off while it waits.
KERNEL(take_turns) {
  global atomic_uint *lock = (global atomic_uint *)data;
  for (uint round = 0; round < 8 && get_sub_group_local_id() == 0; round++) {
    while (atomic_exchange_explicit(lock, 1, memory_order_acquire, memory_scope_device))
      for (volatile uint pause = 0; pause < 50; pause++) {}
    data[1]++;
    if (wrong) atomic_store_explicit(lock, 0, memory_order_relaxed, memory_scope_device);
    else atomic_store_explicit(lock, 0, memory_order_release, memory_scope_device);
  }
}

// The sub-groups of a group take a lock in turn.
AS_WRITTEN KERNEL(lock_in_group) {
  local atomic_uint lock;
  local uint count;
  if (ME == 0) atomic_init(&lock, 0), count = 0;
  barrier(LOCAL);
  if (get_sub_group_local_id() == 0) {
    while (atomic_exchange_explicit(&lock, 1, memory_order_acquire, memory_scope_work_group)) {}
    count++;
    if (wrong) atomic_store_explicit(&lock, 0, memory_order_release, memory_scope_sub_group);
    else atomic_store_explicit(&lock, 0, memory_order_release, memory_scope_work_group);
  }
}

// Nothing looks at what these atomics find, and what the exchanges leave depends on their order.
KERNEL(tally) {
  atomic_add(&data[ID % 7], ID);
  atomic_xchg(&data[8 + ID % 1000], ID);
  if (ID == 200000 && wrong == 1) data[1020] = *(volatile global uint *)data;
  if (ID == 200000 && wrong == 2) data[1020] = atomic_inc(data);
  if (ID == 200000 && wrong == 3) atomic_inc(&data[1021]), data[1020] = data[1021];
}

KERNEL(branch_on_fresh) {
  if (!wrong) fresh[ID] = 0;
  uint value = *(volatile global uint *)&fresh[ID]; // load
  if (value == 9) *(volatile global uint *)&data[ID] = 1; // branch
}

KERNEL(index_by_private) {
  volatile uint own[4];
  own[0] = own[1] = own[2] = 0;
  data[ID] = data[512 + own[wrong ? 3 : 2] % 4];
}

KERNEL(count_in_local) {
  local uint count;
  if (!wrong && ME == 0) count = 0;
  barrier(LOCAL);
  atomic_inc(&count);
}

KERNEL(scale_fresh) { data[ID] = wrong ? 3 * fresh[ID] : fresh[ID]; }

KERNEL(mask_fresh) {
  *(volatile global uchar *)&fresh[ID] = ME;
  data[ID] = 1 + (*(volatile global uint *)&fresh[ID] & (wrong ? 0x1ff : 0xff));
}

typedef struct { uchar tag; uint value; } Padded;

KERNEL(copy_padding) {
  Padded padded;
  padded.tag = 1, padded.value = ID;
  ((global Padded *)fresh)[ID] = padded;
  ((global uint3 *)fresh)[128 + ID] = (uint3)(ID);
  if (wrong) data[ID] = 1 + ((volatile global uchar *)fresh)[8 * ID + 1];
}

KERNEL(never_assigned) {
  uint best;
  for (uint i = 0; i < 4; i++)
    if (data[i] == (uint)wrong) best = i;
  data[4 + ID] = best;
}

KERNEL(shift_down) {
  uint next = sub_group_shuffle_down(data[ID], 1);
  if (wrong || get_sub_group_local_id() + 1 < get_sub_group_size()) data[ID] = next;
}

KERNEL(shuffle_among_some) {
  if (get_sub_group_local_id() < 4) data[ID] = sub_group_shuffle_xor(data[ID], wrong ? 4 : 2);
}

KERNEL(reduce_among_some) {
  if (ME < (wrong ? 20 : 32)) data[ID] = sub_group_reduce_add(data[ID]);
  if (ME % 3 == 0) data[ID] = sub_group_non_uniform_reduce_add(data[ID]);
}

KERNEL(vector_rows) { data[512 + ID] = (*(volatile global uint4 *)(data + ID % 32 * (wrong ? 5 : 4))).y; }

KERNEL(stray_in_one_lane) {
  global uint *base = ME == 5 && wrong ? fresh : data;
  base[data - base + ID] = 1;
}

KERNEL(stray_through_a_cast) {
  generic uint *own = fresh + (wrong ? data - fresh : 0) + ID;
  *to_global(own) = to_local(own) == 0;
}

__attribute__((overloadable, noinline)) static uint twice_if(uint value, int wanted) { return wanted ? 2 * value : 0; }

KERNEL(pass_fresh) { data[ID] = twice_if(fresh[ID], wrong); }

__attribute__((overloadable, noinline)) static void ignore(UNUSED char value) {}
__attribute__((overloadable, noinline)) static void ignore(UNUSED uchar value) {}

KERNEL(pass_fresh_byte) { if (wrong) ignore((char)fresh[ID]); else ignore((uchar)fresh[ID]); }

// Later rounds fill only half of the array, and find the first round's values in the rest.
KERNEL(array_of_each_round) {
  uint sum = 0;
  for (uint round = 0; round < 2 + data[0]; round++) {
    uint array[8];
    for (uint i = 0; i < (wrong && round ? 4 : 8) + data[0]; i++) array[i] = i + round;
    sum += array[ME % 8];
  }
  data[1 + ID] = sum;
}

// A late group writes past the end of 1,024 values, and then never ends.
KERNEL(stray_and_stay) {
  bool is_late = get_group_id(0) == 900;
  if (is_late && ME == 0) data[1024] = 1;
  uint value = ME;
  for (ulong round = 0; round < (is_late ? ULONG_MAX : 20); round++) value = value * value + data[0];
  if (value == (uint)wrong) data[1] = value;
}
