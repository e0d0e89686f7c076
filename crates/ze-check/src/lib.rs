//! Checks an unmodified Level Zero program for leaks and lifetime bugs, with no GPU.
