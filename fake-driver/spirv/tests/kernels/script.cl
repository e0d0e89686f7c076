// Runs a list of steps, so that tests can make up kernels and compare them with a model.
// llvm-spirv: --spirv-max-version=1.4

enum Kind { READ, WRITE, USE, COPY, ATOMIC_READ, ATOMIC_UPDATE, ACQUIRE, RELEASE, ACQUIRE_RELEASE, BARRIER, SUB_GROUP_BARRIER };

// Element `(first + x * local x + y * local y + group * group id) % modulus` of global, local or private memory.
typedef struct { uint space, first, x, y, group, modulus; } Place;

// Work-items take part if their index in the group is from `first` to before `end`, and has none of the bits of `skip`.
typedef struct { uint kind, size, flags, first_group, end_group, first, end, skip; Place at, from; } Step;

#define BYTES 2048

static uchar *locate(constant Place *place, uint size, global uchar *shared, local uchar *ours, private uchar *own) {
  uint index = place->first + place->x * get_local_id(0) + place->y * get_local_id(1) + place->group * get_group_id(0);
  uchar *base = place->space == 0 ? (uchar *)shared : place->space == 1 ? (uchar *)ours : (uchar *)own;
  return base + index % place->modulus * size;
}

static ulong load(volatile uchar *at, uint size) {
  return size == 1 ? *at : size == 2 ? *(volatile ushort *)at : size == 4 ? *(volatile uint *)at : *(volatile ulong *)at;
}

// A volatile read would count as atomic.
static ulong read(uchar *at, uint size) {
  return size == 1 ? *at : size == 2 ? *(ushort *)at : size == 4 ? *(uint *)at : *(ulong *)at;
}

static void store(volatile uchar *at, uint size, ulong value) {
  if (size == 1) *at = value;
  else if (size == 2) *(volatile ushort *)at = value;
  else if (size == 4) *(volatile uint *)at = value;
  else *(volatile ulong *)at = value;
}

#define UPDATE(order) \
  if (step->flags) atomic_fetch_or_explicit((atomic_uint *)at, 0, order, memory_scope_device); \
  else atomic_fetch_or_explicit((atomic_uint *)at, 0, order, memory_scope_work_group)

#define FLAGGED(barrier) \
  if (step->flags == 0) barrier(0); \
  if (step->flags == 1) barrier(CLK_GLOBAL_MEM_FENCE); \
  if (step->flags == 2) barrier(CLK_LOCAL_MEM_FENCE); \
  if (step->flags == 3) barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE)

kernel void script(constant Step *steps, uint count, global uchar *shared) {
  local ulong ours[BYTES / 8];
  ulong own[4];
  volatile ulong __attribute__((unused)) kept;
  uint me = get_local_linear_id(), group = get_group_id(0);
  for (uint index = 0; index < count; index++) {
    constant Step *step = &steps[index];
    if (group < step->first_group || group >= step->end_group || me < step->first || me >= step->end || (me & step->skip)) continue;
    uchar *at = locate(&step->at, step->size, shared, (local uchar *)ours, (private uchar *)own);
    // No two stores have the same value.
    ulong value = ((index + 1) << 9 | (group * get_local_size(0) * get_local_size(1) + me) % 512) * 0x0001000100010001;
    switch (step->kind) {
      case READ: kept = read(at, step->size); break;
      case WRITE: store(at, step->size, value); break;
      case USE: if (load(at, step->size) == 0x55) load(at, 1); break;
      case COPY: store(at, step->size, read(locate(&step->from, step->size, shared, (local uchar *)ours, (private uchar *)own), step->size)); break;
      case ATOMIC_READ: atomic_load_explicit((atomic_uint *)at, memory_order_relaxed, memory_scope_device); break;
      case ATOMIC_UPDATE: UPDATE(memory_order_relaxed); break;
      case ACQUIRE: UPDATE(memory_order_acquire); break;
      case RELEASE: UPDATE(memory_order_release); break;
      case ACQUIRE_RELEASE: UPDATE(memory_order_acq_rel); break;
      case BARRIER: FLAGGED(work_group_barrier); break;
      case SUB_GROUP_BARRIER: FLAGGED(sub_group_barrier); break;
    }
  }
}
