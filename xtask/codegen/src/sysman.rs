//! Writes the few types of the system-management API that the fake answers with.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::api::Api;

const STRUCTS: &[&str] = &[
    "zes_uuid_t",
    "zes_device_properties_t",
    "zes_device_ext_properties_t",
    "zes_mem_properties_t",
    "zes_mem_state_t",
];

const ENUMERATORS: &[&str] =
    &["ZES_MEM_TYPE_DDR", "ZES_MEM_LOC_SYSTEM", "ZES_MEM_LOC_DEVICE", "ZES_MEM_HEALTH_OK"];

pub(crate) fn generate(api: &Api) -> Result<()> {
    let enumerator = |wanted: &str| {
        let mut all = api.enums.iter().flat_map(|declared| &declared.values);
        let found = all.find(|(name, _)| name == wanted);
        found.map(|(_, value)| *value).with_context(|| format!("the header lacks {wanted}"))
    };
    let mut code = String::new();
    for name in ENUMERATORS {
        writeln!(code, "pub(crate) const {name}: u32 = {};", enumerator(name)?)?;
    }
    for name in STRUCTS {
        let declared = api.structs.iter().find(|declared| declared.name == *name);
        let declared = declared.with_context(|| format!("the header lacks {name}"))?;
        let stype = declared.stype.as_deref().filter(|_| declared.fields[0].name == "stype");
        let stype = stype.map(enumerator).transpose()?;
        let stype = stype.map(|stype| format!(" = {stype:#x}")).unwrap_or_default();
        writeln!(code, "\nsysman_struct! {{ {name}{stype}:")?;
        for field in &declared.fields {
            let ty = match field.ty.rust("") {
                _ if field.name == "stype" => "ze_structure_type_t".to_owned(),
                // The rest of sysman's own types are enums and sets of flags.
                ty if ty.starts_with("zes_") && !STRUCTS.contains(&ty.as_str()) => "u32".to_owned(),
                ty => ty,
            };
            writeln!(code, "    {}: {ty},", field.name)?;
        }
        writeln!(code, "}}")?;
    }
    crate::write("fake-driver/src/generated/sysman.rs", &code)
}
