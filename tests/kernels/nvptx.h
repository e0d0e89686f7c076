// As much of OpenCL C as our kernels use, so that clang compiles them as CUDA with no CUDA toolkit.

typedef unsigned char uchar;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef unsigned long size_t;

#define DEVICE static inline __attribute__((device, always_inline))
#define CLK_LOCAL_MEM_FENCE 1
#define BY_DIMENSION(name, d)                   \
  ((d) == 0   ? __nvvm_read_ptx_sreg_##name##_x() \
   : (d) == 1 ? __nvvm_read_ptx_sreg_##name##_y() \
              : __nvvm_read_ptx_sreg_##name##_z())

#define kernel extern "C" __attribute__((__global__))
#define global

DEVICE size_t get_local_id(uint d) { return BY_DIMENSION(tid, d); }
DEVICE size_t get_local_size(uint d) { return BY_DIMENSION(ntid, d); }
DEVICE size_t get_group_id(uint d) { return BY_DIMENSION(ctaid, d); }
DEVICE size_t get_global_id(uint d) { return get_group_id(d) * get_local_size(d) + get_local_id(d); }
DEVICE size_t get_global_size(uint d) { return BY_DIMENSION(nctaid, d) * get_local_size(d); }
DEVICE int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }
DEVICE void barrier(uint) { __syncthreads(); }

// ze-cuda passes an argument in local memory as a 32-bit offset into this array.
extern __attribute__((shared, aligned(16))) char dynamic_shared[];
