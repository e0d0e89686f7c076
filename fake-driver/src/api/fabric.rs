//! The fabric: a vertex for each device, and no edges, since only the host's bus joins them.

use super::prelude::*;
use crate::topology::Topology;

type Vertex = ze_fabric_vertex_handle_t;

fn device_of(call: &mut Call, vertex: Vertex) -> Outcome<DeviceIndex> {
    let (handles, topology) = (call.driver.handles, Topology::of(&call.driver.settings));
    let found = topology.all().find(|&device| handles.vertex(device) == vertex);
    let problem = "the vertex handle is not one that this driver made";
    found.ok_or_else(|| reject(call, ZE_RESULT_ERROR_INVALID_NULL_HANDLE, problem))
}

fn list_vertices(
    call: &mut Call,
    devices: &[DeviceIndex],
    count: Out<u32>,
    out: Out<Vertex>,
) -> Outcome {
    let vertices = Vec::from_iter(devices.iter().map(|&device| call.driver.handles.vertex(device)));
    out.enumerate(call, count, &vertices)
}

pub(crate) fn zeFabricVertexGetExp(
    call: &mut Call,
    _: ze_driver_handle_t,
    count: Out<u32>,
    out: Out<Vertex>,
) -> Outcome {
    list_vertices(call, &Topology::of(&call.driver.settings).roots(), count, out)
}

pub(crate) fn zeFabricVertexGetSubVerticesExp(
    call: &mut Call,
    vertex: Vertex,
    count: Out<u32>,
    out: Out<Vertex>,
) -> Outcome {
    let device = device_of(call, vertex)?;
    list_vertices(call, Topology::of(&call.driver.settings).sub_devices(device), count, out)
}

pub(crate) fn zeFabricVertexGetPropertiesExp(
    call: &mut Call,
    vertex: Vertex,
    out: Out<ze_fabric_vertex_exp_properties_t>,
) -> Outcome {
    let device = device_of(call, vertex)?;
    let type_ = match Topology::of(&call.driver.settings).parent(device) {
        Some(_) => ZE_FABRIC_VERTEX_EXP_TYPE_SUBDEVICE,
        None => ZE_FABRIC_VERTEX_EXP_TYPE_DEVICE,
    };
    let bus = Spec::pci(device).address.bus;
    let properties = ze_fabric_vertex_exp_properties_t {
        uuid: ze_uuid_t { id: call.driver.spec().uuid(device) },
        type_,
        address: ze_fabric_vertex_pci_exp_address_t { bus, ..Default::default() },
        ..Default::default()
    };
    describe(call, out, properties).map(drop)
}

pub(crate) fn zeFabricVertexGetDeviceExp(
    call: &mut Call,
    vertex: Vertex,
    out: Out<ze_device_handle_t>,
) -> Outcome {
    let device = device_of(call, vertex)?;
    out.answer(call, call.driver.handles.device(device))
}

pub(crate) fn zeDeviceGetFabricVertexExp(
    call: &mut Call,
    device: DeviceIndex,
    out: Out<Vertex>,
) -> Outcome {
    out.answer(call, call.driver.handles.vertex(device))
}

pub(crate) fn zeFabricEdgeGetExp(
    call: &mut Call,
    one: Vertex,
    other: Vertex,
    count: Out<u32>,
    _edges: Address,
) -> Outcome {
    device_of(call, one)?;
    device_of(call, other)?;
    count.answer(call, 0)
}
