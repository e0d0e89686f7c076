// The kernels of the examples. `cargo xtask kernels` builds kernels.spv and kernels.ptx from this file.

kernel void add(global uint *words, uint value) { words[get_global_id(0)] += value; }

// One pass of a box blur, along (dx, dy). The pixels of the edge repeat beyond it.
kernel void blur(global const uchar *from, global uchar *to, int dx, int dy, int radius) {
  int x = get_global_id(0), y = get_global_id(1);
  int width = get_global_size(0), height = get_global_size(1);
  uint sum = 0;
  for (int step = -radius; step <= radius; step++)
    sum += from[clamp(y + step * dy, 0, height - 1) * width + clamp(x + step * dx, 0, width - 1)];
  to[y * width + x] = (sum + radius) / (2 * radius + 1);
}
