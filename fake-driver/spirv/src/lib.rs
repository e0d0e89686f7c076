//! Reads and runs OpenCL-flavoured SPIR-V kernels, with every memory access checked.
