//! Arguments that are odd or hostile, none of which may crash the fake.

use level_zero_sys::*;
use ze_report::Rule;

use crate::gpu::*;

#[test]
fn wild_and_read_only_operands_are_findings() {
    static CONSTANT: [u8; BYTES] = [1; BYTES];
    for to in [std::ptr::without_provenance_mut(0x1000), CONSTANT.as_ptr().cast_mut().cast()] {
        breaks(&[Rule::OutOfBounds], &settings(), |gpu| {
            let list = gpu.in_order();
            copy(list, to, gpu.memory(), NO_EVENT, &[]);
            finish(list);
        });
    }
}

/// Calls every function with each handle in turn as its first argument, and 0 for all others.
#[test]
fn no_function_crashes_on_nulls_or_on_handles_of_any_kind() {
    type Any = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, Stack) -> u32;
    #[repr(C)]
    struct Stack([usize; 16]);

    for &function in Function::ALL {
        let gpu = Gpu::default();
        let (queue, dead) = (gpu.queue(), gpu.event());
        ok!(zeEventDestroy(dead));
        let handles = [
            [
                0,
                gpu.driver.addr(),
                gpu.device.addr(),
                dead.addr(),
                gpu.event().addr(),
                gpu.pool(1).addr(),
            ],
            [gpu.in_order().addr(), gpu.list().addr(), fence(queue).addr(), queue.addr(), 0, 0],
            [
                gpu.kernel(c"number", &[]).addr(),
                gpu.module(KERNELS).addr(),
                0,
                0,
                0,
                gpu.context.addr(),
            ],
        ];
        for &first in handles.as_flattened() {
            // SAFETY: surplus arguments are ignored, and only the first one is not 0. A function
            // whose first parameter is a pointer is given null.
            gpu.fake.enter(|| unsafe {
                let call: Any =
                    std::mem::transmute(ze_fake::Fake::table().address_of(function).unwrap());
                call(
                    if takes_handle_first(function) { first } else { 0 },
                    0,
                    0,
                    0,
                    0,
                    0,
                    Stack([0; 16]),
                );
            });
        }
        let findings = gpu.fake.findings();
        assert!(!findings.iter().any(|it| it.message.contains("itself failed")), "{function}");
    }
}

fn takes_handle_first(function: Function) -> bool {
    macro_rules! first_types {
        ($(fn $name:ident($first:ident: $type:ty $(, $other:ident: $rest:ty)*) -> $returns:ty;)*) => {
            const FIRST_TYPES: &[&str] = &[$(stringify!($type),)*];
        };
    }
    for_each_function!(first_types);
    !FIRST_TYPES[function as usize].starts_with('*')
}
