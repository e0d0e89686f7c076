// The kernels behind builtin.rs. `cargo xtask kernels` builds builtin.ptx from this file.

#define KERNEL extern "C" __attribute__((global))
#define DEVICE static inline __attribute__((device, always_inline))

typedef unsigned long u64;
typedef unsigned Wide __attribute__((vector_size(16)));

struct Pattern {
  u64 words[16];
};

// Sets element i of `to` to element `i & mask` of `from`, with any size of grid.
template <typename T> DEVICE void repeat(void *to, const void *from, u64 size, u64 mask) {
  u64 first = (u64)__nvvm_read_ptx_sreg_ctaid_x() * __nvvm_read_ptx_sreg_ntid_x() +
              __nvvm_read_ptx_sreg_tid_x();
  u64 step = (u64)__nvvm_read_ptx_sreg_nctaid_x() * __nvvm_read_ptx_sreg_ntid_x();
#pragma nounroll
  for (u64 i = first; i < size / sizeof(T); i += step) ((T *)to)[i] = ((const T *)from)[i & mask];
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
