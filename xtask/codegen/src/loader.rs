//! Writes what the fake's shared library exports besides the core API: the other APIs, and the
//! dispatch tables through which loaders reach a driver.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::api::{Api, Function, Struct, Type};

const APIS: [&str; 5] = [
    "zes_api.h",
    "zet_api.h",
    "zer_api.h",
    "layers/zel_tracing_api.h",
    "layers/zel_tracing_register_cb.h",
];
const TABLES: [&str; 5] =
    ["ze_ddi.h", "zes_ddi.h", "zet_ddi.h", "zer_ddi.h", "layers/zel_tracing_ddi.h"];
const TABLE_GROWTH: &str = include_str!("table_growth.txt");

pub(crate) fn generate(headers: &Path) -> Result<()> {
    let read = |names: [&str; 5]| -> Result<Vec<Api>> {
        names.iter().map(|name| Api::read(&headers.join(name))).collect()
    };
    let folder = "fake-driver/loader/src/generated";
    crate::write(&format!("{folder}/further.rs"), &further_functions(&read(APIS)?)?)?;
    crate::write(&format!("{folder}/tables.rs"), &tables(&read(TABLES)?)?)
}

fn further_functions(apis: &[Api]) -> Result<String> {
    let mut code = String::from("export_further! {\n");
    for function in apis.iter().flat_map(|api| &api.functions) {
        let parameters = (function.parameters.iter())
            .map(|parameter| Ok(format!("{}: {}", parameter.name, erase(&parameter.ty, apis)?)));
        let parameters = parameters.collect::<Result<Vec<_>>>()?.join(", ");
        let returns = erase(&function.returns, apis)?;
        writeln!(code, "    fn {}({parameters}) -> {returns};", function.name)?;
    }
    Ok(code + "}\n")
}

/// A type that is passed as `ty` is. The library only hands these arguments on.
fn erase<'a>(ty: &'a Type, apis: &'a [Api]) -> Result<&'a str> {
    let name = match ty {
        Type::Primitive(name) => return Ok(name),
        Type::Pointer { .. } | Type::Callback { .. } => return Ok("Pointer"),
        Type::Named(name) => name.as_str(),
        _ => bail!("cannot pass on a {ty:?}"),
    };
    let mut aliases = apis.iter().flat_map(|api| &api.aliases);
    Ok(match name {
        "ze_result_t" => name,
        "ze_bool_t" => "u8",
        "ze_device_thread_t" | "zes_uuid_t" => "SixteenBytes",
        _ if name.ends_with("_handle_t") || name.starts_with("ze_pfn") => "Pointer",
        _ if apis.iter().flat_map(|api| &api.enums).any(|it| it.name == name) => "u32",
        _ if let Some(alias) = aliases.find(|it| it.name == name) => erase(&alias.ty, apis)?,
        _ => bail!("cannot pass on a {name} by value"),
    })
}

fn tables(apis: &[Api]) -> Result<String> {
    let mut code = String::from("export_tables! {\n");
    for api in apis {
        for getter in &api.functions {
            let table = table_of(getter, api)?;
            writeln!(code, "    {} {{", getter.name)?;
            for (field, since) in table.fields.iter().zip(versions(table)?) {
                // The member for `zeFenceReset` has the type `ze_pfnFenceReset_t`.
                let function = field.ty.rust("").replacen("_pfn", "", 1);
                writeln!(code, "        {since} => {},", function.trim_end_matches("_t"))?;
            }
            code += "    }\n";
        }
    }
    Ok(code + "}\n")
}

fn table_of<'a>(getter: &Function, api: &'a Api) -> Result<&'a Struct> {
    let pointer = getter.parameters.last().map(|parameter| parameter.ty.rust(""));
    let table = api.structs.iter().find(|it| Some(format!("*mut {}", it.name)) == pointer);
    table.with_context(|| format!("`{}` takes no table", getter.name))
}

/// For each member of `table`, the minor version that added it.
fn versions(table: &Struct) -> Result<Vec<u32>> {
    let prefix = table.name.replace("_dditable_t", " ");
    let steps = TABLE_GROWTH.lines().find_map(|line| line.strip_prefix(&prefix));
    let mut versions = Vec::new();
    for step in steps.unwrap_or_default().split_whitespace() {
        let step = step.strip_prefix("1.").and_then(|step| step.split_once(':'));
        let (minor, length) = step.context("a step in table_growth.txt is not 1.MINOR:N")?;
        versions.resize(length.parse()?, minor.parse()?);
    }
    ensure!(
        versions.len() == table.fields.len(),
        "`{}` now has {} members; say in table_growth.txt which version added them",
        table.name,
        table.fields.len()
    );
    Ok(versions)
}
