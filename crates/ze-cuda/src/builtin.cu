// The kernels behind builtin.rs. `cargo xtask kernels` builds builtin.ptx from this file.

#define KERNEL extern "C" __attribute__((global))
#define DEVICE static inline __attribute__((device, always_inline))

typedef unsigned long u64;
typedef unsigned Wide __attribute__((vector_size(16)));

struct Pattern {
  u64 words[16];
};

struct Rows {
  char *start;
  u64 pitch, slice_pitch;
};

// A thread's first element, and the step to its next. With these, any size of grid does the work.
DEVICE u64 first() {
  return (u64)__nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() +
         __nvvm_read_ptx_sreg_tid_x();
}
DEVICE u64 step() { return (u64)__nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_ntid_x(); }

// Sets element i of `to` to element `i & mask` of `from`.
template <typename T> DEVICE void repeat(void *to, const void *from, u64 size, u64 mask) {
#pragma nounroll
  for (u64 i = first(); i < size / sizeof(T); i += step())
    ((T *)to)[i] = ((const T *)from)[i & mask];
}

template <typename T> DEVICE void by_rows(Rows to, Rows from, u64 width, u64 height, u64 depth) {
  width /= sizeof(T);
#pragma nounroll
  for (u64 i = first(); i < width * height * depth; i += step()) {
    u64 x = i % width, y = i / width % height, z = i / width / height;
    ((T *)(to.start + y * to.pitch + z * to.slice_pitch))[x] =
        ((const T *)(from.start + y * from.pitch + z * from.slice_pitch))[x];
  }
}

KERNEL void copy_rows(Rows to, Rows from, u64 width, u64 height, u64 depth) {
  u64 bits = (u64)to.start | to.pitch | to.slice_pitch | (u64)from.start | from.pitch |
             from.slice_pitch | width;
  if (bits % sizeof(Wide) == 0)
    by_rows<Wide>(to, from, width, height, depth);
  else if (bits % sizeof(unsigned) == 0)
    by_rows<unsigned>(to, from, width, height, depth);
  else
    by_rows<char>(to, from, width, height, depth);
}

KERNEL void copy(void *to, const void *from, u64 size) {
  if (((u64)to | (u64)from | size) % sizeof(Wide) == 0)
    repeat<Wide>(to, from, size, ~0ul);
  else
    repeat<char>(to, from, size, ~0ul);
}

KERNEL void fill(void *to, u64 size, Pattern pattern) {
  if (((u64)to | size) % sizeof(u64) == 0)
    repeat<u64>(to, &pattern, size, sizeof(Pattern) / sizeof(u64) - 1);
  else
    repeat<char>(to, &pattern, size, sizeof(Pattern) - 1);
}

KERNEL void stamp(u64 *to) { asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(*to)); }
