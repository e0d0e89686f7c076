//! The variables that a backend's driver reads when it starts.
//!
//! Changing the environment is safe only while a process has one thread, and a test harness starts
//! its threads before any fixture runs. So the dynamic linker calls [`prepare`] before `main`.

use std::env;

use crate::{Target, intel_sim};

/// With fewer hardware queues, a stream that waits for an event holds up others.
const CUDA_QUEUES: &str = "CUDA_DEVICE_MAX_CONNECTIONS";

#[used]
// SAFETY: the section holds C functions to call at start-up, which may ignore their arguments.
#[unsafe(link_section = ".init_array")]
static PREPARE: extern "C" fn() = prepare;

extern "C" fn prepare() {
    let variables = match Target::from_env() {
        Ok(Target::IntelSim) => Vec::from_iter(intel_sim::variables()),
        Ok(Target::Cuda) if env::var_os(CUDA_QUEUES).is_none() => vec![(CUDA_QUEUES, "32")],
        _ => return,
    };
    for (name, value) in variables {
        // SAFETY: `main` has not begun, so there is no other thread.
        unsafe { env::set_var(name, value) };
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn naming_the_simulator_sets_up_intels_driver_and_keeps_a_chosen_family() {
        const NAME: &str = "environment::tests::naming_the_simulator_sets_up_intels_driver_and_keeps_a_chosen_family";

        if env::var_os("IS_THE_CHILD").is_some() {
            assert_eq!(env::var("SetCommandStreamReceiver").as_deref(), Ok("1"));
            assert_eq!(env::var("AUBDumpCaptureFileName").as_deref(), Ok("/dev/null"));
            return assert_eq!(env::var("ProductFamilyOverride").as_deref(), Ok("dg2"));
        }
        let child = Command::new(env::current_exe().unwrap())
            .args(["--exact", NAME])
            .env_clear()
            .envs([("IS_THE_CHILD", "1"), ("ZE_TEST_BACKEND", "intel-sim")])
            .env("ProductFamilyOverride", "dg2")
            .output()
            .unwrap();
        let output = String::from_utf8_lossy(&child.stdout);
        assert!(output.contains("ok. 1 passed"), "{output}");
    }
}
