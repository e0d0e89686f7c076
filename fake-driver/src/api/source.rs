//! Modules that come as OpenCL C, which Intel's driver takes beyond the specification.

use super::prelude::*;
use crate::compiler::{self, Compiled, Failure};

pub(super) const OPENCL_C: ze_module_format_t = ze_module_format_t(3);

/// Compiles the source in `desc`. It gives up the lock.
pub(super) fn compile(
    call: &mut Call,
    desc: &ze_module_desc_t,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome<Compiled> {
    if Chain::of(desc.pNext).has::<ze_module_program_exp_desc_t>() {
        let problem = "the fake makes no program of several OpenCL C sources";
        let finding = call.misuse(Rule::Unsupported, problem);
        return Err(call.refuse(finding, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE));
    }
    let bytes = In::nested(desc.pInputModule, "pInputModule").array(call, desc.inputSize)?;
    // The size may count a NUL.
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let flags = In::nested(desc.pBuildFlags, "pBuildFlags");
    let flags = if flags.is_null() { String::new() } else { flags.text(call)? };
    let spec = call.driver.spec();
    match call.unlocked(|| compiler::compile(text, &flags, spec)) {
        Ok(compiled) => Ok(compiled),
        Err(Failure::Source(text)) => {
            give_log(call, log, &text);
            Err(call.fail(ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, &text))
        }
        Err(Failure::NoCompiler) => {
            const PROBLEM: &str =
                "the module is OpenCL C source, and no compiler for it is on the PATH";
            give_log(call, log, &format!("error: {PROBLEM}; {}", compiler::TO_INSTALL));
            let finding = call.misuse(Rule::Unsupported, PROBLEM).help(compiler::TO_INSTALL);
            Err(call.refuse(finding, ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE))
        }
        Err(Failure::Tool(text)) => {
            give_log(call, log, &text);
            let finding =
                call.misuse(Rule::Unsupported, "the compiler of OpenCL C source broke down");
            let finding = finding.note(text.lines().take(4).collect::<Vec<_>>().join("; "));
            Err(call.refuse(finding, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE))
        }
    }
}
