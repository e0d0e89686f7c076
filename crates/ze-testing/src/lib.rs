//! An rstest fixture that fails a test on any Level Zero leak or lifetime bug.
