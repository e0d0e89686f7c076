//! The safe runtime, through its public API.

use std::hint::black_box;

use ze_runtime::{
    Code, Context, Device, DeviceBuffer, Event, FreePolicy, Graph, HostBuffer, IndirectAccess,
    Kernel, Launch, Queue,
};

use crate::contender::{Contender, MOST_READ, Policy};

pub(crate) struct Runtime {
    /// The most memory that the context may ever hold.
    ceiling: usize,
    context: Context,
    queue: Queue,
    watch: Kernel,
    /// Device memory with one address: its own.
    addresses: DeviceBuffer<u64>,
    /// The addresses of the blocks that a launch reads.
    table: HostBuffer<u64>,
    graph: Option<Graph>,
}

impl Runtime {
    /// With a `limit` on the bytes of dropped buffers, only a few small ones may be alive at once.
    pub(crate) fn new(device: &Device, policy: Policy, limit: Option<usize>) -> Self {
        Self::try_new(device, policy, limit).expect("the runtime must start")
    }

    fn try_new(device: &Device, policy: Policy, limit: Option<usize>) -> ze_runtime::Result<Self> {
        const LIVE_BYTES: usize = 32 << 10;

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
        let table = context.host_buffer(MOST_READ)?;
        Ok(Self { ceiling, context, queue, watch, addresses, table, graph: None })
    }

    /// Its one item follows an address in a live buffer, and writes the start of `out`.
    fn one_item<'a>(&'a self, out: &'a mut DeviceBuffer<u8>, rounds: u32) -> Launch<'a> {
        Launch::new(&self.watch, 1).arg(&self.addresses).arg(out).arg(rounds)
    }

    fn submit(&self, queue: &Queue, out: &mut DeviceBuffer<u8>, rounds: u32) -> Event {
        // SAFETY: see `one_item`.
        unsafe { queue.launch(self.one_item(out, rounds)) }.expect("a launch must succeed")
    }
}

impl Contender for Runtime {
    const NAME: &'static str = "runtime";
    type Block = DeviceBuffer<u8>;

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
        self.submit(&self.queue, out, rounds);
    }

    fn launch_detached(&mut self, out: &mut Self::Block, rounds: u32) {
        // SAFETY: see `one_item`.
        unsafe { self.queue.launch_detached(self.one_item(out, rounds)) }
            .expect("a launch must succeed");
    }

    fn launch_and_wait(&mut self, out: &mut Self::Block, rounds: u32) {
        self.submit(&self.queue, out, rounds).wait().expect("a wait must succeed");
    }

    fn launch_reading(&mut self, blocks: &[Self::Block], out: &mut Self::Block, rounds: u32) {
        let table = self.table.write().expect("the device is idle");
        table.iter_mut().zip(blocks).for_each(|(entry, block)| *entry = block.address());
        let launch = Launch::new(&self.watch, blocks.len()).group_size(1);
        let launch =
            blocks.iter().fold(launch, Launch::reads).arg(&self.table).arg(out).arg(rounds);
        // SAFETY: each item follows the address of a block, and writes its own word of `out`.
        unsafe { self.queue.launch(launch) }.expect("a launch must succeed");
    }

    fn record(&mut self, out: &mut Self::Block, launches: u32) {
        let graph = self.queue.record(|queue| {
            (0..launches).for_each(|_| drop(self.submit(queue, out, 1)));
            Ok(())
        });
        self.graph = Some(graph.expect("recording must succeed"));
    }

    fn replay(&mut self) {
        let graph = self.graph.as_ref().expect("it has been recorded");
        self.queue.replay(graph).expect("a replay must succeed");
    }

    fn finish(&mut self) {
        self.queue.finish().expect("a wait must succeed");
        let peak = self.context.statistics().peak_bytes;
        assert!(peak <= self.ceiling, "{peak} bytes were held, past the limit of {}", self.ceiling);
    }
}
