//! Opens the backend that `ZE_TEST_BACKEND` names, and prints its device or says what is missing.
//! That is how `cargo xtask hw-test` and `cargo xtask bench` find a GPU.

use std::process::ExitCode;

use ze_testing::Gpu;

fn main() -> ExitCode {
    match Gpu::builder().try_build() {
        Ok(gpu) => {
            println!("device: {}", gpu.device().name());
            ExitCode::SUCCESS
        }
        Err(missing) => {
            eprintln!("{missing}");
            ExitCode::FAILURE
        }
    }
}
