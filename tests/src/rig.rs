//! A context in one configuration, with the helpers that scenarios share.

use std::fmt::Debug;
use std::ops::Deref;
use std::time::Duration;

use ze_runtime::{
    Code, ContextBuilder, DeviceBuffer, Event, FreePolicy, IndirectAccess, Kernel, Launch, Module,
    Queue, QueueMode, Result, SliceMut,
};
use ze_testing::{Capability, Gpu, GpuBuilder, Profile, Settings, Target, Verdict};

/// One configuration of the runtime and of the fake.
#[derive(Clone, Debug)]
pub struct Setup {
    /// The mode of the queues that [`Rig::queue`] makes.
    pub mode: QueueMode,
    /// The context's policy.
    pub policy: FreePolicy,
    /// With these, it runs on the fake whatever backend is chosen.
    pub fake: Option<Settings>,
}

/// What a scenario runs on. It dereferences to its [`Gpu`].
#[derive(Debug)]
pub struct Rig {
    gpu: Gpu,
    /// The configuration.
    pub setup: Setup,
    checks_values: bool,
    is_moved_by_polls: bool,
}

impl Setup {
    /// Both queue modes with both free policies, on the chosen backend.
    pub fn all() -> impl Iterator<Item = Self> {
        [QueueMode::Immediate, QueueMode::Batched].into_iter().flat_map(|mode| {
            [FreePolicy::Deferred, FreePolicy::Blocking].map(|policy| Self::new(mode, policy))
        })
    }

    /// On the chosen backend.
    pub fn new(mode: QueueMode, policy: FreePolicy) -> Self {
        Self { mode, policy, fake: None }
    }

    /// The same, on a fake with these settings.
    #[must_use]
    pub fn on_fake(self, settings: Settings) -> Self {
        Self { fake: Some(settings), ..self }
    }

    /// Fakes with each combination of free policies, with no counter-based events, and an old one.
    pub fn drivers() -> [Settings; 5] {
        let without = |lacks: &[Capability]| {
            let modern = Settings::default().num_callers(0);
            lacks.iter().fold(modern, |settings, &lack| settings.capability(lack, false))
        };
        [
            without(&[]),
            without(&[Capability::BlockingFree, Capability::CounterBasedEvents]),
            without(&[Capability::DeferredFree]),
            without(&[Capability::DeferredFree, Capability::BlockingFree]),
            without(&[]).profile(Profile::Tgllp),
        ]
    }

    /// Opens the backend.
    pub fn rig(&self) -> Rig {
        self.rig_with(|context| context)
    }

    /// Opens the backend, with further settings for the context.
    pub fn rig_with(&self, configure: impl FnOnce(ContextBuilder) -> ContextBuilder) -> Rig {
        self.open(Gpu::builder(), configure)
    }

    /// Opens the backend with no checker above it, for a test of how it takes a mistake.
    pub fn unchecked_rig(&self) -> Rig {
        self.open(Gpu::builder().unchecked(), |context| context)
    }

    fn open(
        &self,
        builder: GpuBuilder,
        configure: impl FnOnce(ContextBuilder) -> ContextBuilder,
    ) -> Rig {
        let builder = match &self.fake {
            Some(settings) => builder.target(Target::Fake).settings(settings.clone()),
            None => builder.settings(Settings::default().num_callers(0)),
        };
        let gpu =
            builder.context(|it| configure(it.free_policy(self.policy).reuse_memory(true))).build();
        let is_moved_by_polls = gpu.target() != Target::IntelSim;
        Rig { gpu, setup: self.clone(), checks_values: true, is_moved_by_polls }
    }
}

impl Rig {
    /// Makes [`expect`](Self::expect) accept anything, for a test of the calls alone.
    #[must_use]
    pub fn ignoring_values(self) -> Self {
        Self { checks_values: false, ..self }
    }

    /// Says whether the device gets on when the host only polls, as it does under most schedules.
    #[must_use]
    pub fn moved_by_polls(self, is_moved_by_polls: bool) -> Self {
        Self { is_moved_by_polls, ..self }
    }

    /// Awaits a future of work that has been submitted, and that no gate holds.
    pub fn resolve<T>(&self, future: impl IntoFuture<Output = Result<T>>) -> Result<T> {
        if !self.is_moved_by_polls {
            self.finish()?;
        }
        pollster::block_on(future)
    }

    /// Asserts something that holds only if the device executes its commands.
    #[track_caller]
    pub fn expect<A: PartialEq<B> + Debug, B: Debug>(&self, actual: A, expected: B) {
        if self.checks_values {
            assert_eq!(actual, expected, "with {:?}", self.setup);
        }
    }

    /// How long to poll before giving up. Nothing is expected of a poll when values are ignored.
    pub fn longest_poll(&self) -> Duration {
        if self.checks_values { Duration::from_secs(60) } else { Duration::ZERO }
    }

    /// A queue in the setup's mode.
    #[track_caller]
    pub fn queue(&self) -> Result<Queue> {
        self.queue_builder().mode(self.setup.mode).build()
    }

    /// The kernels of `kernels/suite.cl`, in a form that the device builds.
    pub fn code(&self) -> Code<'static> {
        if self.device().has_spirv() {
            Code::spirv(include_bytes!("../kernels/suite.spv"))
        } else {
            Code::native(include_bytes!("../kernels/suite.ptx"))
        }
    }

    /// The kernels of `kernels/suite.cl`.
    #[track_caller]
    pub fn module(&self) -> Result<Module> {
        // SAFETY: clang built the code.
        unsafe { self.gpu.module(self.code()) }
    }

    /// The two kernels that most scenarios need.
    #[track_caller]
    pub fn kernels(&self) -> Result<Kernels> {
        let module = self.module()?;
        let follow = module.indirect_kernel("follow", IndirectAccess::ALL)?;
        Ok(Kernels { add_scalar: module.kernel("add_scalar")?, follow })
    }

    /// Closes the context and gives the verdict.
    pub fn verdict(self) -> Verdict {
        self.gpu.verdict()
    }
}

impl Deref for Rig {
    type Target = Gpu;

    fn deref(&self) -> &Gpu {
        &self.gpu
    }
}

/// `add_scalar` and `follow`.
#[derive(Clone, Debug)]
pub struct Kernels {
    /// Adds a number to each word of a buffer.
    pub add_scalar: Kernel,
    /// Reads words through a table of addresses.
    pub follow: Kernel,
}

impl Kernels {
    /// Adds `value` to each word.
    #[track_caller]
    pub fn add<'a>(
        &'a self,
        queue: &Queue,
        words: impl Into<SliceMut<'a, u32>>,
        value: u32,
    ) -> Result<Event> {
        let words = words.into();
        // SAFETY: the arguments match, and each work-item changes its own word.
        unsafe { queue.launch(Launch::new(&self.add_scalar, words.len()).arg(words).arg(value)) }
    }

    /// Like [`add`](Self::add), with no event.
    #[track_caller]
    pub fn add_detached<'a>(
        &'a self,
        queue: &Queue,
        words: impl Into<SliceMut<'a, u32>>,
        value: u32,
    ) -> Result<()> {
        let words = words.into();
        let launch = Launch::new(&self.add_scalar, words.len()).arg(words).arg(value);
        // SAFETY: the arguments match, and each work-item changes its own word.
        unsafe { queue.launch_detached(launch) }
    }

    /// Reads the word at each address by indirect access, without telling the runtime which
    /// buffers those are.
    ///
    /// # Safety
    ///
    /// Each address must be that of a word in a live buffer, which nothing writes from the earlier
    /// commands of `queue` until the launch is complete.
    #[track_caller]
    pub unsafe fn follow(&self, queue: &Queue, addresses: &[u64]) -> Result<DeviceBuffer<u32>> {
        let table = queue.upload(addresses)?;
        let mut words = queue.context().device_buffer(addresses.len())?;
        // SAFETY: the arguments match, and the caller vouches for the addresses.
        unsafe {
            queue.launch(Launch::new(&self.follow, table.len()).arg(&table).arg(&mut words))
        }?;
        Ok(words)
    }
}
