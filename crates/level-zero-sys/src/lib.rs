//! The C ABI of oneAPI Level Zero as a table of functions, loaded at run time.
