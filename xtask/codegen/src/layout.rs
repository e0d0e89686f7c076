//! Asks the C compiler for every size and offset, and writes its answers down for a test.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::api::Api;

pub(crate) fn generate(apis: &[Api], headers: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (source, program) = (folder.path().join("layout.c"), folder.path().join("layout"));
    fs::write(&source, printer(apis)?)?;
    let status = (Command::new("cc").arg("-I").arg(headers).arg(&source).arg("-o").arg(&program))
        .status()
        .context("cannot start the C compiler, `cc`")?;
    ensure!(status.success(), "the C compiler refused the layout program");
    let output = Command::new(&program).output()?;
    ensure!(output.status.success(), "the layout program failed with {}", output.status);
    let layouts = String::from_utf8(output.stdout)?;
    crate::write(
        "crates/level-zero-sys/tests/generated/layouts.rs",
        &format!("layouts! {{\n{layouts}}}\n"),
    )
}

/// A C program that prints `name(size, alignment) { member: offset, .. }` for each structure.
fn printer(apis: &[Api]) -> Result<String> {
    let mut code = String::from("#include <stdio.h>\n#include <zes_api.h>\nint main(void) {\n");
    for declared in apis.iter().flat_map(|api| &api.structs) {
        let name = &declared.name;
        writeln!(code, r#"printf("    {name}(%zu, %zu) {{", sizeof({name}), _Alignof({name}));"#)?;
        for field in &declared.fields {
            // bindgen adds an underscore to a member that is a Rust keyword.
            let (member, in_c) = (&field.name, field.name.trim_end_matches('_'));
            writeln!(code, r#"printf(" {member}: %zu,", offsetof({name}, {in_c}));"#)?;
        }
        code.push_str("puts(\" }\");\n");
    }
    code.push_str("}\n");
    Ok(code)
}
