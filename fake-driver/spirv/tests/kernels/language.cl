// Control flow, calls, data and pointers.
// llvm-spirv: --spirv-max-version=1.1 --spirv-ext=+SPV_INTEL_arbitrary_precision_integers

#define NOINLINE __attribute__((noinline))

kernel void collatz(global uint *out) {
  uint steps = 0;
  for (ulong n = get_global_id(0) + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  out[get_global_id(0)] = steps;
}

// The two variables change places on the back edge.
kernel void euclid(global uint *out) {
  uint a = get_global_id(0) * 37 + 5, b = 360;
  while (b) {
    uint rest = a % b;
    a = b;
    b = rest;
  }
  out[get_global_id(0)] = a;
}

kernel void nested_loops(global uint *out) {
  uint id = get_global_id(0), hash = id;
  for (uint i = 0; i < id % 7; i++) {
    for (uint j = 0;; j++) {
      hash = hash * 31 + j;
      if (hash % 5 == 0) break;
      if (hash % 11 == 0) goto done;
      if (j % 2) continue;
      hash ^= i;
    }
  }
  hash += 1000;
done:
  out[id] = hash;
}

kernel void irreducible(global uint *out) {
  uint id = get_global_id(0), value = id, fuel = id % 9;
  if (id % 2) goto second;
first:
  value = value * 3 + 1;
  if (fuel-- == 0) goto done;
second:
  value ^= value >> 2;
  out[id] = value;
  if (fuel-- != 0) goto first;
done:
  out[id] = value;
}

kernel void switches(global long *out) {
  long id = get_global_id(0), value = 0;
  switch ((id - 3) * 0x100000000L) {
    case -0x200000000L: value = id * id; break;
    case 0: value = 7; __attribute__((fallthrough));
    case 0x100000000L: value += id; break;
    case 0x500000000L: return;
    default: value = -id;
  }
  out[id] = value;
}

typedef struct {
  char tag;
  double scale;
  short steps[3];
  float3 bias;
  ulong target;
} Settings;

NOINLINE static Settings doubled(Settings settings) {
  for (int i = 0; i < 3; i++) settings.steps[i] *= 2;
  return settings;
}

// Each work-item may change its own copy.
kernel void by_value(Settings settings, int4 vector, uchar small) {
  size_t id = get_global_id(0);
  settings.tag += id;
  Settings twice = doubled(settings);
  global int *out = (global int *)settings.target;
  out[id] = settings.tag + (int)(settings.scale * settings.bias.z) + settings.steps[id % 3] +
            100 * twice.steps[id % 3] + vector[id % 4] + small;
}

kernel void private_sort(global uint *data) {
  uint own[8];
  global uint *row = data + 8 * get_global_id(0);
  for (int i = 0; i < 8; i++) {
    int at = i;
    for (; at > 0 && own[at - 1] > row[i]; at--) own[at] = own[at - 1];
    own[at] = row[i];
  }
  for (int i = 0; i < 8; i++) row[i] = own[i];
}

NOINLINE static uint describe(uint *anywhere) {
  return 10 * ++*anywhere + (to_global(anywhere) ? 1 : 0) + (to_local(anywhere) ? 2 : 0) + (to_private(anywhere) ? 4 : 0);
}

kernel void generic_pointers(global uint *out) {
  local uint shared[64];
  uint id = get_global_id(0), own = 300;
  out[id] = 100;
  shared[get_local_id(0)] = 200;
  out[id] = describe(id % 3 == 0 ? (uint *)&out[id] : id % 3 == 1 ? (uint *)&shared[get_local_id(0)] : &own);
}

typedef struct __attribute__((packed)) {
  char tag;
  int value;
} Packed;

kernel void bit_casts(global const ulong *in, global uchar8 *bytes, global Packed *packed) {
  size_t id = get_global_id(0);
  bytes[id] = as_uchar8(in[id]).s76543210;
  packed[id].value = as_int(as_short4(in[id]).yz);
}

kernel __attribute__((reqd_work_group_size(4, 3, 2))) void ids(global ulong *out) {
  global ulong *row = out + 23 * get_global_linear_id();
  for (uint axis = 0; axis < 3; axis++) {
    *row++ = get_global_id(axis);
    *row++ = get_local_id(axis);
    *row++ = get_group_id(axis);
    *row++ = get_global_size(axis);
    *row++ = get_local_size(axis);
    *row++ = get_num_groups(axis);
    *row++ = get_global_offset(axis);
  }
  *row++ = get_local_linear_id();
  *row = get_work_dim();
}

constant short primes[] = {2, 3, 5, 7, 11};
global int totals[2] = {100, 200};
global int *global chosen = &totals[1];

kernel void globals(void) { atomic_add(chosen, primes[get_global_id(0) % 5]); }

NOINLINE static uint odd_steps(uint n, uint *total);

// Each call keeps a variable in memory and lends it to the next.
NOINLINE static uint even_steps(uint n, uint *total) {
  uint own = n;
  if (n > 0) *total += odd_steps(n - 1, &own) + odd_steps(n / 4, &own);
  return own;
}

NOINLINE static uint odd_steps(uint n, uint *total) { return n == 0 ? 1 : even_steps(n - 1, total) ^ n; }

kernel void recursion(global uint *out) {
  uint total = 0, last = even_steps(get_global_id(0) % 20, &total);
  out[get_global_id(0)] = last * 7 + total;
}
