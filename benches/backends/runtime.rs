//! The safe runtime, through its public API.

use std::hint::black_box;

use ze_runtime::{
    Code, Context, Device, DeviceBuffer, Event, FreePolicy, IndirectAccess, Kernel, Launch, Queue,
};

use crate::contender::{Contender, Policy};

pub(crate) struct Runtime {
    policy: Policy,
    /// The most memory that the context may ever hold.
    ceiling: usize,
    context: Context,
    queue: Queue,
    watch: Kernel,
    /// Device memory with one address: its own.
    addresses: DeviceBuffer<u64>,
}

impl Runtime {
    /// With a `limit` on the bytes of dropped buffers, only a few small ones may be alive at once.
    pub(crate) fn new(device: &Device, policy: Policy, limit: Option<usize>) -> Self {
        Self::try_new(device, policy, limit).expect("the runtime must start")
    }

    fn try_new(device: &Device, policy: Policy, limit: Option<usize>) -> ze_runtime::Result<Self> {
        const LIVE_BYTES: usize = 16 << 10;

        let mut builder = Context::builder(device).free_policy(match policy {
            Policy::Deferred => FreePolicy::Deferred,
            Policy::Blocking => FreePolicy::Blocking,
        });
        if let Some(limit) = limit {
            builder = builder.cache_limit(limit);
        }
        let context = builder.build()?;
        let code = if device.has_spirv() {
            Code::spirv(crate::SPIRV)
        } else {
            Code::native(crate::PTX.as_bytes())
        };
        // SAFETY: a compiler made the code.
        let watch =
            unsafe { context.module(code) }?.indirect_kernel("watch", IndirectAccess::DEVICE)?;
        let queue = context.queue()?;
        let mut addresses = context.device_buffer(1)?;
        let address = addresses.address();
        queue.fill(&mut addresses, address)?;
        queue.finish()?;
        let ceiling = limit.map_or(usize::MAX, |limit| limit + LIVE_BYTES);
        Ok(Self { policy, ceiling, context, queue, watch, addresses })
    }

    fn submit(&self, out: &mut DeviceBuffer<u8>, rounds: u32) -> Event {
        let launch = Launch::new(&self.watch, 1).arg(&self.addresses).arg(out).arg(rounds);
        // SAFETY: the one item follows an address in a live buffer, and writes the start of `out`.
        unsafe { self.queue.launch(launch) }.expect("a launch must succeed")
    }
}

impl Contender for Runtime {
    const NAME: &'static str = "runtime";
    type Block = DeviceBuffer<u8>;

    fn free_blocks(&self) -> bool {
        self.policy == Policy::Blocking
    }

    fn event_churner(&self, signal: bool) -> impl FnMut() + Send {
        let context = &self.context;
        move || {
            let event = context.user_event().expect("an event must be available");
            if signal {
                event.signal().expect("a signal must succeed");
            }
            black_box(&event);
        }
    }

    fn allocate(&mut self, bytes: usize) -> Self::Block {
        self.context.device_buffer(bytes).expect("an allocation must succeed")
    }

    fn free(&mut self, block: Self::Block) {
        drop(block);
    }

    fn launch(&mut self, out: &mut Self::Block, rounds: u32) {
        self.submit(out, rounds);
    }

    fn launch_and_wait(&mut self, out: &mut Self::Block, rounds: u32) {
        self.submit(out, rounds).wait().expect("a wait must succeed");
    }

    fn finish(&mut self) {
        self.queue.finish().expect("a wait must succeed");
        let peak = self.context.statistics().peak_bytes;
        assert!(peak <= self.ceiling, "{peak} bytes were held, past the limit of {}", self.ceiling);
    }
}
