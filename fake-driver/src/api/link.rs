//! Linking modules after they were built.

use std::fmt::Write;
use std::sync::Arc;

use super::Module;
use super::prelude::*;
use crate::kernels::{Linkage, Part};

/// The modules of one link, which have to be of one context.
fn modules(
    call: &mut Call,
    count: u32,
    handles: In<ze_module_handle_t>,
) -> Outcome<Vec<Key<Module>>> {
    handles.required(call)?;
    let modules = handles.array(call, count as usize)?.into_iter().map(|it| call.find(it));
    let modules = modules.collect::<Outcome<Vec<_>>>()?;
    if let Some(context) = modules.first().and_then(|&first| call.object(first).context) {
        modules.iter().for_each(|module| call.check_context(module.id, context));
    }
    Ok(modules)
}

/// What `module` becomes if it is linked with `others`. Only a module with imports changes.
fn linked(state: &State, module: Key<Module>, others: &[Key<Module>]) -> Option<Linkage> {
    let own = Some(&state[module].linkage).filter(|it| !it.program.unresolved().is_empty())?;
    let mut parts = own.parts.clone();
    for &other in others {
        let is_new = |part: &&Part| parts.iter().all(|known| known.owner != part.owner);
        parts.extend(Vec::from_iter(state[other].linkage.parts.iter().filter(is_new).cloned()));
    }
    Some(Linkage::new(parts))
}

pub(crate) fn zeModuleDynamicLink(
    call: &mut Call,
    count: u32,
    handles: In<ze_module_handle_t>,
    log: Out<ze_module_build_log_handle_t>,
) -> Outcome {
    let modules = modules(call, count, handles)?;
    let links =
        Vec::from_iter(modules.iter().filter_map(|&it| Some((it, linked(call, it, &modules)?))));
    let mut missing = Vec::from_iter(links.iter().flat_map(|(_, linkage)| linkage.missing()));
    missing.sort_unstable();
    missing.dedup();
    let text = String::from_iter(
        missing.iter().map(|name| format!("error: unresolved symbol `{name}`\n")),
    );
    call.give_log(log, &text)?;
    if !missing.is_empty() {
        return Err(call.fail(ZE_RESULT_ERROR_MODULE_LINK_FAILURE, text.trim_end()));
    }
    for (module, linkage) in links {
        // A module that was whole before may have run, and keeps its variables.
        if !call[module].linkage.missing().is_empty() {
            linkage.initialize(module.id, &mut call.space);
        }
        call[module].linkage = Arc::new(linkage);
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
    let (flags, log) = (desc.descriptor(call)?.flags, log.required(call)?);
    call.check_range("flags", flags, 0b111)?;
    let (modules, mut text) = (modules(call, count, handles)?, String::new());
    for &module in &modules {
        let linked = linked(call, module, &modules);
        let own = || call[module].linkage.parts.iter().filter(|part| part.owner == module.id);
        let imports = own().flat_map(|part| part.code.imports()).collect();
        let exports = own().flat_map(|part| part.code.exports()).collect();
        let missing = linked.as_ref().map(Linkage::missing).unwrap_or_default();
        for (flag, verb, names) in [
            (ZE_LINKAGE_INSPECTION_EXT_FLAG_IMPORTS, "imports", imports),
            (ZE_LINKAGE_INSPECTION_EXT_FLAG_UNRESOLVABLE_IMPORTS, "cannot resolve", missing),
            (ZE_LINKAGE_INSPECTION_EXT_FLAG_EXPORTS, "exports", exports),
        ] {
            for name in names.into_iter().filter(|_| flags & flag != 0) {
                let _ = writeln!(text, "{} {verb} {name}", module.id);
            }
        }
    }
    call.give_log(log, &text)
}
