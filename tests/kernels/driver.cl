// Kernels for tests/suite/driver.rs. `cargo xtask kernels` builds driver.spv from this file.

// Reads the place to the left of the image.
kernel void outside(read_only image2d_t image, sampler_t sampler, global uint *out) {
  *out = read_imageui(image, sampler, (int2)(-1, 0)).x;
}
