// Kernels that go wrong for some arguments.
// llvm-spirv: --spirv-max-version=1.4

__attribute__((noinline)) static void put(global int *at) {
  *at = 1; // inner
}

kernel void store_in_callee(global int *out, long shift) {
  put(out + get_global_id(0) + shift); // outer
}

kernel void store_twice(global int *first, global int *second) {
  put(first);
  put(second);
}

kernel void strided_copy(global const int *in, global int *out, long stride, long shift) {
  long at = get_global_id(0) * stride + shift;
  out[at] = in[at];
}

kernel void follow(global const ulong *table, global int *out) {
  out[get_global_id(0)] = *(global int *)table[get_global_id(0)];
}

kernel void count(global atomic_int *counters, long at) {
  atomic_fetch_add(&counters[at], atomic_load(&counters[0]));
}

kernel void local_index(global int *out, local int *passed, int fixed_at, int passed_at) {
  local volatile int fixed[4];
  fixed[fixed_at] = 1;
  passed[passed_at] = 2;
  *out = fixed[0] + passed[0];
}

// The last work-item reads past the end. Its value matters only if it is among the first `count`.
kernel void compare_with_next(global int *out, local int *values, uint count) {
  uint id = get_local_id(0);
  values[id] = out[id];
  barrier(CLK_LOCAL_MEM_FENCE);
  int next = values[id + 1]; // ahead
  if ((next * 2 < values[id]) & (id < count)) out[id] = 0;
}

// Each work-item fetches a value, and the first `count` store that of the next.
kernel void fetch_ahead(global const int *in, global int *out, long shift, uint count) {
  uint id = get_local_id(0);
  int next = sub_group_shuffle_down(in[id + shift], 1);
  if (id < count) out[id] = next + 1;
}

kernel void private_index(global int *out, int at) {
  volatile int own[4] = {1, 2, 3, 4}, next[4] = {5, 6, 7, 8};
  *out = own[at] + next[0];
}

constant int table[3] = {1, 2, 3};
global int first[2], second[2];

kernel void module_index(int read_at, int write_at) { first[write_at] = table[read_at] + second[0]; }

kernel void write_constant(global ulong *address) {
  *(global volatile ulong *)address = (ulong)table;
  *(global int *)*(global volatile ulong *)address = 9;
}

kernel void leave_early(global int *out, uint count) {
  if (get_global_id(0) >= count) return;
  barrier(CLK_GLOBAL_MEM_FENCE);
  out[get_global_id(0)] = 1;
}

kernel void barrier_in_loop(global int *rounds) {
  for (int i = 0; i < rounds[get_global_id(0)]; i++) barrier(CLK_GLOBAL_MEM_FENCE);
}

kernel void wait_for_flag(global volatile int *flag) {
  while (*flag == 0) {} // endless
}

kernel void count_to(global volatile uint *out, uint end) {
  for (uint i = 0; i != end; i += 2) *out = i;
}

kernel void unreachable(global volatile int *flag) {
  if (*flag) {
    *flag = 2;
    __builtin_unreachable();
  }
}

kernel void read_pipe_if(read_only pipe int source, global int *out, int wanted) {
  *out = 1;
  if (wanted) read_pipe(source, out);
}
