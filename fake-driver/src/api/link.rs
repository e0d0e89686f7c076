//! Linking modules after they were built.

use std::fmt::Write;
use std::sync::Arc;

use super::prelude::*;
use crate::modules::{Linkage, Part};
use crate::simulator::Simulator;

/// A module of a link, with what it is so far.
type Member = (Id, Arc<Linkage>);

fn members(call: &mut Call, count: u32, handles: In<ze_module_handle_t>) -> Outcome<Vec<Member>> {
    let handles = handles.array(call, count as usize)?;
    let member = |id| Ok((id, Arc::clone(&call.driver.modules.get(&id).ok_or(GONE)?.linkage)));
    handles.into_iter().map(|handle| member(id_of(handle)?)).collect()
}

/// What `own` becomes if it is linked with `others`. Only a module with imports changes.
fn linked(own: &Linkage, others: &[Member]) -> Option<Linkage> {
    let mut parts = (!own.program.unresolved().is_empty()).then(|| own.parts.clone())?;
    for (_, other) in others {
        let is_new = |part: &&Part| parts.iter().all(|known| known.owner != part.owner);
        parts.extend(Vec::from_iter(other.parts.iter().filter(is_new).cloned()));
    }
    Some(Linkage::new(parts))
}

pub(crate) fn zeModuleDynamicLink(
    call: &mut Call,
    count: u32,
    handles: In<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome {
    let modules = members(call, count, handles)?;
    let links =
        Vec::from_iter(modules.iter().filter_map(|(id, own)| Some((*id, linked(own, &modules)?))));
    let mut missing = Vec::from_iter(links.iter().flat_map(|(_, linkage)| linkage.missing()));
    missing.sort_unstable();
    missing.dedup();
    let text = String::from_iter(
        missing.iter().map(|name| format!("error: unresolved symbol `{name}`\n")),
    );
    give_log(call, log, &text);
    if !missing.is_empty() {
        return Err(call.fail(ZE_RESULT_ERROR_MODULE_LINK_FAILURE, text.trim_end()));
    }
    let Simulator { modules, memory, .. } = &mut call.driver;
    for (id, linkage) in links {
        let module = modules.get_mut(&id).ok_or(GONE)?;
        // A module that was whole before may have run, and keeps its variables.
        if !module.linkage.missing().is_empty() {
            linkage.initialize(id, memory);
        }
        module.linkage = Arc::new(linkage);
    }
    Ok(())
}

pub(crate) fn zeModuleInspectLinkageExt(
    call: &mut Call,
    desc: In<ze_linkage_inspection_ext_desc_t>,
    count: u32,
    handles: In<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome {
    let flags = desc.required(call)?.flags;
    let (modules, mut text) = (members(call, count, handles)?, String::new());
    for (id, linkage) in &modules {
        let linked = linked(linkage, &modules);
        let own = || linkage.parts.iter().filter(|part| part.owner == *id);
        let imports = own().flat_map(|part| part.code.imports()).collect();
        let exports = own().flat_map(|part| part.code.exports()).collect();
        let missing = linked.as_ref().map(Linkage::missing).unwrap_or_default();
        for (flag, verb, names) in [
            (ZE_LINKAGE_INSPECTION_EXT_FLAG_IMPORTS, "imports", imports),
            (ZE_LINKAGE_INSPECTION_EXT_FLAG_UNRESOLVABLE_IMPORTS, "cannot resolve", missing),
            (ZE_LINKAGE_INSPECTION_EXT_FLAG_EXPORTS, "exports", exports),
        ] {
            for name in names.into_iter().filter(|_| flags & flag != 0) {
                let _ = writeln!(text, "{id} {verb} {name}");
            }
        }
    }
    give_log(call, log, &text);
    Ok(())
}
