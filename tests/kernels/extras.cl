// Kernels for the tests that need SPIR-V. `cargo xtask kernels` builds extras.spv from this file.

// llvm-spirv turns calls of this into a specialisation constant with the given id and default.
uint __attribute__((overloadable)) __spirv_SpecConstant(int id, int fallback);

kernel void constants(global uint *out) {
  out[0] = __spirv_SpecConstant(1, 10);
  out[1] = __spirv_SpecConstant(2, 20);
}

typedef struct {
  uint scale;
  uint offset;
} Line;

// Numbers the work-items of a launch in three dimensions.
__attribute__((reqd_work_group_size(2, 3, 1))) kernel void number(global uint *out, Line line) {
  size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
  size_t index = row * get_global_size(0) + get_global_id(0);
  out[index] = line.scale * index + line.offset;
}

global uint tally[2] = {5, 6};

kernel void count(void) { tally[get_global_id(0)] += 10; }

// Gives the size of a group and of the launch, on two axes.
kernel void geometry(global uint *out) {
  if (get_global_id(0) > 0 || get_global_id(1) > 0) return;
  for (uint axis = 0; axis < 2; axis++) {
    out[axis] = get_local_size(axis);
    out[2 + axis] = get_global_size(axis);
  }
}

kernel void increment_bytes(global uchar *bytes) { bytes[get_global_id(0)] += 1; }
