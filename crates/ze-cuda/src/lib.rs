//! The part of Level Zero that ze-runtime uses, on an NVIDIA GPU.
