// Kernels for tests/suite/driver.rs. `cargo xtask kernels` builds driver.spv from this file.

kernel void increment_bytes(global uchar *bytes) { bytes[get_global_id(0)] += 1; }

// Reads the place to the left of the image.
kernel void outside(read_only image2d_t image, sampler_t sampler, global uint *out) {
  *out = read_imageui(image, sampler, (int2)(-1, 0)).x;
}
