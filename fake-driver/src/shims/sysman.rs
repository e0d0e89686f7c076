//! The shims of the system-management API.

use level_zero_sys::{Function, for_each_sysman_function};

use super::define::shims;

for_each_sysman_function!(shims);
