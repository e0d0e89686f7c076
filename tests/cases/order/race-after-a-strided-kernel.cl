// `cargo xtask kernels` builds the .spv file beside this one.
kernel void strided(global uint *out) { out[2 * get_global_id(0)] = 1; }
