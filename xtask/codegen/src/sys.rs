//! Writes the types and the function list of `level-zero-sys`.

use std::fmt::Write;

use anyhow::Result;

use crate::api::{Api, Enum, Struct, Value};

pub(crate) fn generate(core: &Api, sysman: &Api) -> Result<()> {
    let write = |file, code: &str| {
        crate::write(&format!("crates/level-zero-sys/src/generated/{file}"), code)
    };
    write("types.rs", &types(core)?)?;
    write("functions.rs", &functions(core, "for_each_function")?)?;
    write("sysman_types.rs", &types(sysman)?)?;
    let listed = functions(sysman, "for_each_sysman_function")?;
    write("sysman_functions.rs", &listed.replace("$crate::zes_", "$crate::sysman::zes_"))
}

fn types(api: &Api) -> Result<String> {
    let mut code = String::new();
    for constant in &api.constants {
        let name = &constant.name;
        match &constant.value {
            Value::Number(number) => {
                let ty = if u32::try_from(*number).is_ok() { "u32" } else { "u64" };
                writeln!(code, "pub const {name}: {ty} = {number};")?;
            }
            Value::Text(text) => {
                writeln!(code, "pub const {name}: &::core::ffi::CStr = c\"{text}\";")?;
            }
        }
    }
    code.push('\n');
    for alias in &api.aliases {
        writeln!(code, "pub type {} = {};", alias.name, alias.ty.rust(""))?;
    }
    code.push('\n');
    for handle in &api.handles {
        writeln!(code, "c_handle!({handle});")?;
    }
    for declared in &api.enums {
        write_enum(&mut code, declared, api)?;
    }
    for declared in &api.structs {
        write_struct(&mut code, declared)?;
    }
    Ok(code)
}

fn write_enum(code: &mut String, declared: &Enum, api: &Api) -> Result<()> {
    let name = &declared.name;
    let values = declared.values.iter().filter(|(name, _)| !name.ends_with("_FORCE_UINT32"));
    // The bits of `x_flag_t` are only ever passed or-ed together, as an `x_flags_t`.
    let set = name.replace("_flag_", "_flags_");
    if set != *name && api.aliases.iter().any(|alias| alias.name == set) {
        writeln!(code, "\npub type {name} = u32;")?;
        for (bit, value) in values {
            writeln!(code, "pub const {bit}: {set} = {value:#x};")?;
        }
    } else {
        writeln!(code, "\nc_enum! {{ {name}:")?;
        for (enumerator, value) in values {
            writeln!(code, "    {enumerator} = {value:#x},")?;
        }
        writeln!(code, "}}")?;
    }
    Ok(())
}

fn write_struct(code: &mut String, declared: &Struct) -> Result<()> {
    let stype = declared.stype.as_ref().map(|stype| format!(" = {stype}")).unwrap_or_default();
    writeln!(code, "\nc_struct! {{ {}{stype}:", declared.name)?;
    for field in &declared.fields {
        writeln!(code, "    {}: {},", field.name, field.ty.rust(""))?;
    }
    Ok(writeln!(code, "}}")?)
}

fn functions(api: &Api, macro_name: &str) -> Result<String> {
    let mut code = format!(
        "/// Calls the given macro once, with every function of the API as\n\
         /// `fn name(parameter: Type, ..) -> Type;`.\n\
         #[doc(hidden)]\n\
         #[macro_export]\n\
         macro_rules! {macro_name} {{\n    ($callback:path) => {{ $callback! {{\n",
    );
    for function in &api.functions {
        let parameters: Vec<_> = (function.parameters.iter())
            .map(|parameter| format!("{}: {}", parameter.name, parameter.ty.rust("$crate::")))
            .collect();
        let returns = function.returns.rust("$crate::");
        writeln!(code, "        fn {}({}) -> {returns};", function.name, parameters.join(", "))?;
    }
    code.push_str("    } };\n}\n");
    Ok(code)
}
