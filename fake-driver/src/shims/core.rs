//! The shims of the core API.

use level_zero_sys::*;

use super::define::shims;

macro_rules! core_shims {
    ($(fn $name:ident $parameters:tt -> $returns:ty;)*) => {
        shims! { $(#[Some(Function::$name)] fn $name $parameters -> $returns;)* }
    };
}

for_each_function!(core_shims);
