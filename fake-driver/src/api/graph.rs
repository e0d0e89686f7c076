//! What can be asked about a graph. The checker itself captures and runs it.

use std::ffi::c_char;
use std::fmt::Write;
use std::fs;

use ze_validate::tracker::{Argument, Graph, Node, Operation};

use super::prelude::*;
use crate::vendor_types::GRAPH_RESULTS_EXP;

fn query(holds: bool) -> Outcome {
    Err(if holds { ZE_RESULT_QUERY_TRUE } else { ZE_RESULT_QUERY_FALSE })
}

fn in_earlier_codes(result: ze_result_t) -> ze_result_t {
    GRAPH_RESULTS_EXP.into_iter().find(|&(now, _)| now == result).map_or(result, |(_, it)| it)
}

pub(crate) fn zeCommandListIsGraphCaptureEnabledExt(
    call: &mut Call,
    list: ze_command_list_handle_t,
) -> Outcome {
    query(call.tracker.active_capture_of(id_of(list)?).is_some())
}

pub(crate) fn zeCommandListIsGraphCaptureEnabledExp(
    call: &mut Call,
    list: ze_command_list_handle_t,
) -> Outcome {
    zeCommandListIsGraphCaptureEnabledExt(call, list).map_err(in_earlier_codes)
}

pub(crate) fn zeGraphIsEmptyExt(call: &mut Call, graph: ze_graph_handle_t) -> Outcome {
    let graph = tracked::<Graph>(call, graph)?;
    if graph.unjoined().is_some() {
        return Err(call.fail(ZE_RESULT_ERROR_INVALID_GRAPH, "a fork of the graph is not joined"));
    }
    query(graph.nodes.is_empty())
}

pub(crate) fn zeGraphIsEmptyExp(call: &mut Call, graph: ze_graph_handle_t) -> Outcome {
    zeGraphIsEmptyExt(call, graph).map_err(in_earlier_codes)
}

pub(crate) fn zeCommandListGetGraphExt(
    call: &mut Call,
    list: ze_command_list_handle_t,
    out: Out<ze_graph_handle_t>,
) -> Outcome {
    out.answer(call, Handle::NULL)?;
    match call.tracker.capture_of(id_of(list)?) {
        Some(graph) => out.answer(call, call.driver.handles.object(graph.id)),
        None => {
            Err(call.fail(ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING, "the list is not capturing"))
        }
    }
}

pub(crate) fn zeGraphGetPrimaryCommandListExt(
    call: &mut Call,
    graph: ze_graph_handle_t,
    out: Out<ze_command_list_handle_t>,
) -> Outcome {
    match tracked::<Graph>(call, graph)?.lists.first() {
        Some(&list) => out.answer(call, call.driver.handles.object(list)),
        None => {
            Err(call.fail(ZE_RESULT_ERROR_INVALID_GRAPH, "nothing has captured into the graph"))
        }
    }
}

pub(crate) fn zeExecutableGraphGetSourceGraphExt(
    call: &mut Call,
    graph: ze_executable_graph_handle_t,
    out: Out<ze_graph_handle_t>,
) -> Outcome {
    let source = call.tracker.objects.get(id_of(graph)?).and_then(|it| it.parent).ok_or(GONE)?;
    out.answer(call, call.driver.handles.object(source))
}

pub(crate) fn zeGraphSetDestructionCallbackExt(
    call: &mut Call,
    graph: ze_graph_handle_t,
    function: zex_mem_graph_free_callback_fn_t,
    argument: Address,
    next: Chain,
) -> Outcome {
    next.check(call)?;
    let null = || reject(call, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "`pfnCallback` is null");
    let function = function.ok_or_else(null)?;
    id_of(graph).map(|id| call.driver.callbacks.add(id, function, argument.value))
}

pub(crate) fn zeGraphDestroyExt(call: &mut Call, graph: ze_graph_handle_t) -> Outcome {
    id_of(graph).map(|id| call.driver.callbacks.take(id).call(call))
}

pub(crate) fn zeGraphDumpContentsExt(
    call: &mut Call,
    graph: ze_graph_handle_t,
    path: In<c_char>,
    next: Chain,
) -> Outcome {
    next.check(call)?;
    let mode = next.find::<ze_record_replay_graph_ext_dump_desc_t>().map(|desc| desc.mode);
    let is_detailed = mode != Some(ZE_RECORD_REPLAY_GRAPH_EXT_DUMP_MODE_SIMPLE);
    let (path, text) = (path.text(call)?, dot(tracked(call, graph)?, is_detailed));
    fs::write(&path, text).map_err(|error| {
        call.fail(ZE_RESULT_ERROR_UNKNOWN, &format!("cannot write {path}: {error}"))
    })
}

pub(crate) use {
    zeCommandListGetGraphExt as zeCommandListGetGraphExp, zeGraphDestroyExt as zeGraphDestroyExp,
    zeGraphDumpContentsExt as zeGraphDumpContentsExp,
    zeGraphSetDestructionCallbackExt as zeGraphSetDestructionCallbackExp,
};

/// The graph in Graphviz's language: each node follows the last of its list, and its signallers.
fn dot(graph: &Graph, is_detailed: bool) -> String {
    let (mut text, mut last) = (String::from("digraph {\n"), vec![None; graph.lists.len()]);
    for (index, Node { branch, command, signallers }) in graph.nodes.iter().enumerate() {
        let details = details(&command.operation).into_iter().filter(|_| is_detailed);
        let lines = [command.what.to_string()].into_iter().chain(details);
        let lines = Vec::from_iter(lines.map(|it| it.replace('\\', "\\\\").replace('"', "\\\"")));
        let _ = writeln!(text, "  n{index} [label=\"{}\"];", lines.join("\\n"));
        let previous = last[*branch].replace(index);
        for before in signallers.iter().filter(|&&it| it != previous).chain([&previous]).flatten() {
            let _ = writeln!(text, "  n{before} -> n{index};");
        }
    }
    text + "}\n"
}

fn details(operation: &Operation) -> Vec<String> {
    let argument = |argument: &Argument| match argument {
        Argument::Pointer(address) => format!("pointer {address:#x}"),
        Argument::Local(size) => format!("{size} bytes of local memory"),
        Argument::Value(bytes) => format!("value {:02x?}", &bytes[..]),
        Argument::Image(_) => "image".to_owned(),
        Argument::Sampler(_) => "sampler".to_owned(),
    };
    match operation {
        Operation::Copy { to, from, size } => {
            vec![format!("{size} bytes from {from:#x} to {to:#x}")]
        }
        Operation::Fill { to, size, .. } => vec![format!("{size} bytes at {to:#x}")],
        Operation::Launch(dispatch) => {
            dispatch.launches.iter().flat_map(|launch| &launch.arguments).map(argument).collect()
        }
        _ => Vec::new(),
    }
}
