//! The simulator as the driver below the checker.

use std::ops::Range;
use std::sync::Arc;

use level_zero_sys::*;
use ze_report::Rule;
use ze_validate::checker::Outcome;
use ze_validate::diagnostics::FindingBuilder;
use ze_validate::layer::abi::Chain;
use ze_validate::layer::{Deadline, Driver, Ended, Feature, Identity, Limits};
use ze_validate::names::{Id, Site};
use ze_validate::order::{Goal, Ordered, Target, Targets, Work};
use ze_validate::rules::Outside;
use ze_validate::system::foreign;
use ze_validate::tracker::{Command, Device, Image, MemoryKind, Operation, Signature, Submission};

use crate::execution::{self, frees, ipc_events, progress};
use crate::handles::DeviceIndex;
use crate::host::{self, claims, sightings};
use crate::host_watch::HostWatch;
use crate::memory::{Exposure, Place, was_freed};
use crate::settings::Capability;
use crate::simulator::{Call, Simulator};
use crate::{api, chains};

impl Driver for Simulator {
    const IS_EXHAUSTIVE: bool = true;
    const SURVIVES_MISUSE: bool = true;
    const REPORTS_RUNS: bool = true;

    fn for_child(&mut self) -> Self {
        let settings = self.settings.clone().memory_budget(self.memory.budget().size());
        // Dropping the parent's claims gives the child all of the host's memory, as it really is.
        let host = self.host.take().map(drop).map(|()| Box::new(HostWatch::new()));
        Self { host, ..Self::new(self.handles.instance, settings, self.lookup) }
    }

    #[inline]
    fn identify(&self, handle: usize) -> Identity {
        self.handles.identify(handle)
    }

    fn accepts_driver(&mut self, handle: usize) -> bool {
        handle == self.handles.driver().addr()
    }

    fn device(&mut self, handle: usize) -> Option<Device> {
        let index = DeviceIndex::of(handle);
        let exists = self.handles.device(index).addr() == handle
            && index.root < self.settings.devices
            && index.sub.is_none_or(|sub| sub < self.settings.sub_devices);
        exists.then(|| Device { handle, root: Some(self.handles.device(index.whole()).addr()) })
    }

    fn limits(&mut self, _: Device) -> &Limits {
        &self.limits
    }

    fn has(&self, feature: Feature) -> bool {
        self.settings.has(match feature {
            Feature::InOrderLists => Capability::InOrderLists,
            Feature::ListSynchronize => Capability::ListSynchronize,
            Feature::BlockingFree => Capability::BlockingFree,
            Feature::DeferredFree => Capability::DeferredFree,
            Feature::CounterBasedEvents => Capability::CounterBasedEvents,
            Feature::MutableLists => Capability::MutableLists,
            Feature::Graphs => Capability::Graphs,
            Feature::SharedSystemMemory => Capability::SharedSystemMemory,
            Feature::PeerAccess => Capability::PeerAccess,
            Feature::OpenLists => return self.is_old_driver(),
        })
    }

    fn lacks_function(call: &mut Call) -> ze_result_t {
        let function = call.entry().name;
        let message = format!("the fake does not implement {function}");
        let finding =
            FindingBuilder::new(Rule::Unsupported, message).site("called at", Site::THIS_CALL);
        let finding = if function.contains("Append") {
            finding.error().note("the command was skipped")
        } else {
            finding.note("the verdict is partial")
        };
        call.refuse(finding, ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
    }

    fn accept_extension(call: &mut Call, stype: ze_structure_type_t) -> Outcome {
        chains::accept(call, stype)
    }

    fn accept_image(call: &mut Call, image: &Image) -> Outcome {
        api::accept_as_argument(call, image)
    }

    #[inline]
    fn adopt(call: &mut Call, id: Id, _: usize) -> usize {
        call.driver.handles.address(id)
    }

    fn signature(
        call: &mut Call,
        module: Id,
        name: &str,
        _: ze_kernel_handle_t,
    ) -> Outcome<Signature> {
        api::signature(call, module, name)
    }

    fn opened_pool(&self, pool: Id) -> Option<(u32, u32)> {
        self.ipc_pools.get(&pool).map(|pool| (pool.flags, pool.slots()))
    }

    fn opened_memory(call: &mut Call, _: Id, address: usize) -> Option<(Range<usize>, MemoryKind)> {
        let memory = &call.driver.memory;
        Some((memory.block_at(address)?.range(), memory.kind_at(address)?))
    }

    fn place_image(
        call: &mut Call,
        desc: &ze_image_desc_t,
        device: Device,
        size: usize,
    ) -> Outcome<usize> {
        let place = Place::Device(DeviceIndex::of(device.handle).root);
        match Chain::of(desc.pNext).find() {
            Some(import) => api::import_block(call, (place, Exposure::Open), import, size),
            None => api::new_block(call, place, Exposure::Open, size, 0),
        }
    }

    fn gap_end(&self, range: &Range<usize>) -> usize {
        self.memory.block_at(range.start).map_or(range.end, |block| block.gap_end())
    }

    fn locate(address: usize, size: usize) -> Outside {
        match foreign::is_mapped(address, size) {
            true => Outside::Mapped,
            false if was_freed(address) => Outside::Freed,
            false => Outside::Unmapped,
        }
    }

    fn release(call: &mut Call, ended: Ended) {
        claims::give_up(call, &ended.range);
        call.driver.memory.disown(ended.range.start);
        frees::release(call, ended);
    }

    fn withdraw_pages(call: &mut Call, base: usize) {
        if let Some(region) = call.tracker.regions.at(base)
            && let Some(block) = call.driver.memory.block_of(&call.tracker, region)
        {
            block.clear(region.range.clone());
        }
    }

    #[inline]
    fn accept(call: &mut Call, command: &Command) -> Outcome {
        api::accept(call, command)
    }

    #[inline]
    fn submitted(&mut self, work: &Arc<Work>, submission: &Submission) {
        if let Some(host) = &mut self.host {
            host.submitted.push((Arc::clone(work), submission.clone()));
        }
        self.scheduler.submitted(work, submission);
    }

    #[inline]
    fn ordered(&mut self, ordered: Ordered<Submission>) {
        if let Operation::HostFunction(function) = ordered.command.operation() {
            self.host_functions.add(function.clone(), Arc::clone(&ordered.work));
        }
        if let Some(host) = &mut self.host {
            host.ordered(&ordered.work, &ordered.command);
        }
        self.scheduler.ordered(ordered);
    }

    fn now(&mut self) -> u64 {
        self.clock.now()
    }

    fn wait(call: &mut Call, goal: &Goal, deadline: Deadline) -> Outcome<Option<Targets>> {
        Ok(execution::wait(call, goal, deadline)?.inspect(|_| sightings::goal_seen(call, goal)))
    }

    fn drain(call: &mut Call, target: &Target) -> bool {
        let is_done = !call.driver.scheduler.is_stopped() && progress::finish(call, target);
        sightings::flushed(call);
        is_done
    }

    fn run_ready(call: &mut Call) {
        progress::finish_all(call, false);
    }

    fn wind_down(call: &mut Call) {
        host::wind_down(call);
        progress::finish_all(call, true);
    }

    fn is_busy(&self) -> bool {
        execution::is_busy(self)
    }

    fn idle_threads(&self) -> usize {
        execution::idle_threads(self)
    }

    fn lose(call: &mut Call) {
        execution::lose(call);
    }

    #[inline]
    fn begin_call(call: &mut Call) {
        host::begin_call(call);
        ipc_events::exchange(call);
    }

    #[inline]
    fn end_call(call: &mut Call) {
        execution::serve(call);
        host::end_call(call);
    }
}
