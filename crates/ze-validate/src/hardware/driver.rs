//! The state that the checker keeps of a real driver, and its answers to the layer's questions.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::AtomicPtr;
use std::sync::{Mutex, PoisonError};

use level_zero_sys::*;
use rustc_hash::{FxHashMap, FxHashSet};
use ze_report::ObjectKind;

use super::activity::Activity;
use super::queries::Queries;
use crate::checker::{Call, Class, Outcome};
use crate::layer::{Deadline, Driver, Ended, Feature, Identity, Limits, losses, regions};
use crate::names::Id;
use crate::order::{Goal, Target, Targets};
use crate::rules::Outside;
use crate::system::{foreign, threads};
use crate::tracker::{Device, MemoryKind, Parameter, Signature};

/// How many dead handles, and how many freed regions, are remembered at least.
const REMEMBERED: usize = 1 << 14;
/// Images get addresses that no pointer has, so that their copies can race like any others.
const FIRST_IMAGE: usize = 1 << 62;

/// One driver's functions. They are never dropped, since a driver is never unloaded.
#[derive(Debug)]
pub(super) struct Functions {
    pub core: Table,
    /// What `zeDriverGetExtensionFunctionAddress` gave for each core function, and last for Intel's
    /// way of making a counter-based event. They may take other handles than the loader's do.
    pub extensions: Box<[AtomicPtr<std::ffi::c_void>]>,
}

static KNOWN: Mutex<Vec<&'static Functions>> = Mutex::new(Vec::new());

impl Functions {
    pub(super) fn intern(core: Table) -> &'static Self {
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same =
            |it: &&Self| Function::ALL.iter().all(|&f| it.core.address_of(f) == core.address_of(f));
        let found = known.iter().position(is_same).map(|index| known.remove(index));
        let extensions = (0..=Function::ALL.len()).map(|_| AtomicPtr::default());
        let functions = found.unwrap_or_else(|| {
            Box::leak(Box::new(Self { core, extensions: extensions.collect() }))
        });
        known.push(functions);
        functions
    }

    /// Those of the latest layer, for calls that outlive it.
    pub(super) fn latest() -> Option<&'static Self> {
        KNOWN.lock().unwrap_or_else(PoisonError::into_inner).last().copied()
    }
}

#[derive(Debug)]
pub(super) struct Hardware {
    functions: &'static Functions,
    /// The latest object that each handle was of, which may be dead.
    objects: FxHashMap<usize, Id>,
    /// The size at which to drop the dead ones.
    prune_at: usize,
    drivers: FxHashSet<usize>,
    devices: FxHashMap<usize, (Device, Limits)>,
    /// The address and the owner of each freed region, oldest first.
    freed: VecDeque<(usize, Id)>,
    next_image: usize,
    activity: Activity,
}

impl Hardware {
    pub(super) fn new(functions: &'static Functions) -> Self {
        let (objects, drivers, devices, freed, activity) = Default::default();
        Self {
            functions,
            objects,
            prune_at: REMEMBERED,
            drivers,
            devices,
            freed,
            next_image: FIRST_IMAGE,
            activity,
        }
    }

    pub(super) fn functions(&self) -> &'static Functions {
        self.functions
    }

    fn queries(&self) -> Queries {
        Queries(&self.functions.core)
    }

    fn describe(&mut self, handle: usize) -> &(Device, Limits) {
        let (queries, device) = (self.queries(), ze_device_handle_t::from_addr(handle));
        self.devices.entry(handle).or_insert_with(|| {
            (
                Device { handle, root: queries.root(device).map(Handle::addr) },
                queries.limits(device),
            )
        })
    }

    /// Passes a call on by `function`, with no lock held, unless that could do harm.
    #[inline]
    pub(super) fn forward(
        call: &mut Call<Self>,
        function: &dyn Fn(&'static Functions) -> Outcome<usize>,
    ) -> Outcome<usize> {
        // The device may still be using the object, so the driver keeps it: a leak does no harm.
        let is_stuck = call.is_lost || call.has_deadlocked;
        if call.entry().class == Class::CleanUp && (call.is_contained() || is_stuck) {
            return Ok(0);
        }
        if call.is_contained() {
            return Err(ZE_RESULT_ERROR_INVALID_ARGUMENT);
        }
        let functions = call.driver.functions;
        let is_build = matches!(
            call.entry().function,
            Some(Function::zeModuleCreate | Function::zeModuleDynamicLink)
        );
        let outcome = Self::busy_if(call, is_build, |call| call.unlocked(|| function(functions)));
        if let Err(result) = outcome
            && result != ZE_RESULT_NOT_READY
        {
            call.last_errors.remove(&threads::token());
            if result == ZE_RESULT_ERROR_DEVICE_LOST {
                let tick = call.tracker.tick();
                call.tracker.forgive(tick);
            }
        }
        outcome
    }

    /// Runs `body`. If that `is_sure_to_end` and takes long, no other thread is given up meanwhile.
    #[inline]
    fn busy_if<R>(
        call: &mut Call<Self>,
        is_sure_to_end: bool,
        body: impl FnOnce(&mut Call<Self>) -> R,
    ) -> R {
        if !is_sure_to_end {
            return body(call);
        }
        call.driver.activity.enter();
        let result = body(call);
        call.driver.activity.leave();
        result
    }
}

impl Driver for Hardware {
    fn for_child(&mut self) -> Self {
        Self { objects: self.objects.clone(), ..Self::new(self.functions) }
    }

    #[inline]
    fn identify(&self, handle: usize) -> Identity {
        match self.objects.get(&handle) {
            Some(&id) => Identity::Object(id),
            None if self.devices.contains_key(&handle) => Identity::Device,
            None if self.drivers.contains(&handle) => Identity::Driver,
            None if handle < foreign::PAGE => Identity::Foreign,
            None => Identity::Untracked,
        }
    }

    fn accepts_driver(&mut self, handle: usize) -> bool {
        let is_accepted = matches!(self.identify(handle), Identity::Driver | Identity::Untracked);
        self.drivers.extend(is_accepted.then_some(handle));
        is_accepted
    }

    fn device(&mut self, handle: usize) -> Option<Device> {
        matches!(self.identify(handle), Identity::Device | Identity::Untracked)
            .then(|| self.describe(handle).0)
    }

    fn limits(&mut self, device: Device) -> &Limits {
        &self.describe(device.handle).1
    }

    /// The driver refuses for itself what it lacks.
    fn has(&self, feature: Feature) -> bool {
        feature != Feature::OpenLists
    }

    fn adopt(call: &mut Call<Self>, id: Id, written: usize) -> usize {
        let state = &mut **call;
        let Self { objects, prune_at, .. } = &mut state.driver;
        if objects.len() >= *prune_at {
            let live = &state.tracker.objects;
            let is_recent =
                |id: Id| live.next_id(id.kind()).serial() - id.serial() < REMEMBERED as u64;
            objects.retain(|_, id| live.get(*id).is_some() || is_recent(*id));
            *prune_at = 2 * objects.len().max(REMEMBERED);
        }
        objects.insert(written, id);
        written
    }

    fn signature(
        call: &mut Call<Self>,
        module: Id,
        name: &str,
        written: ze_kernel_handle_t,
    ) -> Outcome<Signature> {
        let properties = call.driver.queries().kernel(written);
        let required = properties
            .map(|it| [it.requiredGroupSizeX, it.requiredGroupSizeY, it.requiredGroupSizeZ]);
        Ok(Signature {
            name: name.into(),
            parameters: properties.map(|it| vec![Parameter::Unknown; it.numKernelArgs as usize]),
            numbers: Vec::new(),
            required_group_size: required.filter(|size| !size.contains(&0)),
            modules: vec![module],
            code: Box::new(()),
        })
    }

    fn opened_memory(
        call: &mut Call<Self>,
        context: Id,
        address: usize,
    ) -> Option<(Range<usize>, MemoryKind)> {
        // The driver counts the opens of one handle, and gives the same address each time.
        if call.tracker.regions.live_at(address).is_some() {
            losses::lose_track(call, "one IPC handle is opened twice");
            return None;
        }
        call.driver
            .queries()
            .allocation(Handle::from_addr(call.tracker.objects.get(context)?.handle), address)
    }

    fn place_image(
        call: &mut Call<Self>,
        _: &ze_image_desc_t,
        _: Device,
        size: usize,
    ) -> Outcome<usize> {
        let base = call.driver.next_image;
        call.driver.next_image += size;
        Ok(base)
    }

    fn locate(_: usize, _: usize) -> Outside {
        Outside::Unknown
    }

    fn release(call: &mut Call<Self>, Ended { range, .. }: Ended) {
        let owner = call.tracker.regions.at(range.start).map(|region| region.owner);
        call.driver.freed.extend(owner.map(|owner| (range.start, owner)));
        // The address may have been given out and freed again since.
        if call.driver.freed.len() > REMEMBERED
            && let Some((base, owner)) = call.driver.freed.pop_front()
            && call.tracker.regions.at(base).is_some_and(|region| region.owner == owner)
        {
            regions::forget_freed(call, base..base + 1, |_| true);
        }
    }

    fn wait(call: &mut Call<Self>, goal: &Goal, deadline: Deadline) -> Outcome<Option<Targets>> {
        let promised = call.tracker.order.resolve(goal).ok();
        let may_hold_back = deadline == Deadline::Never && call.may_forward();
        if promised.is_none() && may_hold_back && !call.tracker.has_lost_track() {
            return Ok(None);
        }
        // Asked first: another thread may see the signal only after the driver has answered.
        let reset = promised.as_ref().and_then(|signal| reset_after(call, goal, signal));
        let blocks = promised.is_some() && deadline != Deadline::Now;
        let outcome = Self::busy_if(call, blocks, |call| call.forward());
        if outcome == Err(ZE_RESULT_NOT_READY) {
            reset.iter().for_each(|reset| call.tracker.order.learn(reset));
            let host = call.tracker.order.host();
            let unseen = promised.iter().flatten().find(|it| !it.work.has_finished_for(host));
            unseen
                .into_iter()
                .for_each(|it| call.driver.activity.found_unfinished(it.work.submitted));
        }
        outcome?;
        // Another thread may have submitted the signal meanwhile.
        Ok(promised.or_else(|| call.tracker.order.resolve(goal).ok()).or_else(|| {
            losses::lose_track(call, "a wait was ended by something that the checker cannot see");
            Some(Targets::new())
        }))
    }

    fn is_busy(&self) -> bool {
        self.activity.is_busy()
    }

    fn is_signalled_unseen(call: &mut Call<Self>, id: Id) -> bool {
        let event = call.tracker.objects.get(id).filter(|_| id.kind() == ObjectKind::Event);
        event.is_some_and(|event| {
            call.driver.queries().is_signalled(Handle::from_addr(event.handle))
        })
    }
}

/// The device's reset of an event whose `signal` the host has seen. If the event is down, that reset
/// has happened.
fn reset_after(call: &Call<Hardware>, goal: &Goal, signal: &Targets) -> Option<Target> {
    let (Goal::Signal(event), host) = (goal, call.tracker.order.host()) else { return None };
    let is_seen = signal.iter().all(|it| it.work.has_finished_for(host));
    is_seen.then(|| event.state.unseen_reset(host))?.as_ref().map(Target::alone)
}
