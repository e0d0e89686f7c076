//! Intel's earlier names for the functions of graphs, some with their arguments in another order.

pub use super::graph::{
    zeCommandListAppendGraphExt as zeCommandListAppendGraphExp,
    zeCommandListBeginCaptureIntoGraphExt as zeCommandListBeginCaptureIntoGraphExp,
    zeCommandListBeginGraphCaptureExt as zeCommandListBeginGraphCaptureExp,
    zeExecutableGraphDestroyExt as zeExecutableGraphDestroyExp,
    zeGraphDestroyExt as zeGraphDestroyExp,
};
use super::graph::{zeCommandListEndGraphCaptureExt, zeGraphCreateExt, zeGraphInstantiateExt};
use super::prelude::*;

pub fn zeGraphCreateExp(
    call: &mut Call<impl Driver>,
    context: ze_context_handle_t,
    out: Out<ze_graph_handle_t>,
    next: Chain,
) -> Outcome {
    zeGraphCreateExt(call, context, next, out)
}

pub fn zeCommandListEndGraphCaptureExp(
    call: &mut Call<impl Driver>,
    list: ze_command_list_handle_t,
    out: Out<ze_graph_handle_t>,
    next: Chain,
) -> Outcome {
    zeCommandListEndGraphCaptureExt(call, list, next, out)
}

pub fn zeCommandListInstantiateGraphExp(
    call: &mut Call<impl Driver>,
    graph: ze_graph_handle_t,
    out: Out<ze_executable_graph_handle_t>,
    next: Chain,
) -> Outcome {
    zeGraphInstantiateExt(call, graph, next, out)
}
