//! What must hold for any bytes at all. The fuzzer uses this too.

use ze_spirv::{
    Argument, BuildError, Checks, Encoding, Image, Kernel, Module, Outcome, Parameter, Program,
};

use crate::device::{Device, line};

/// Sound modules may ask for more memory than this, which only makes them slow.
const BYTES: u64 = 1 << 20;

/// Runs each kernel twice, and returns how many there were.
pub(crate) fn exercise(binary: &[u8]) -> Result<usize, BuildError> {
    let module = Module::parse(binary)?;
    let program = Program::link(std::slice::from_ref(&module));
    let is_small = |kernel: &&Kernel| {
        module.data_size() + kernel.local_memory_size() + kernel.private_memory_size() < BYTES
    };
    let mut count = 0;
    for kernel in program.kernels().iter().filter(is_small) {
        let outcome = run(&module, kernel);
        assert!(outcome.completed || !outcome.faults.is_empty(), "a kernel was skipped in silence");
        assert_eq!(outcome, run(&module, kernel));
        count += 1;
    }
    Ok(count)
}

fn run(module: &Module, kernel: &Kernel) -> Outcome {
    let mut device = Device::linking(std::slice::from_ref(module));
    let argument = |parameter: &Parameter| match parameter {
        Parameter::Pointer => Argument::Pointer(device.put(&[1_u32; 256])),
        Parameter::Image => {
            Argument::Image(Image::new(device.put(&[1_u32; 8]), [2; 3], [8; 4], Encoding::Signed))
        }
        Parameter::Local => Argument::Local(64),
        _ => Argument::Value([3].into_iter().chain([0; 127]).collect()),
    };
    let launch = line(2, 5)
        .checks(Checks::All)
        .step_limit(300)
        .arguments(kernel.parameters().iter().map(argument).collect());
    kernel.run(&launch.data(device.data.clone()), &mut device)
}
