//! What each way of using a GPU must offer, so that every group gives all of them the same work.

/// How memory that a running kernel may use is freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Policy {
    /// Without waiting.
    Deferred,
    Blocking,
}

/// The most blocks that one launch reads.
pub(crate) const MOST_READ: usize = 1000;

pub(crate) trait Contender: Sized {
    /// The second part of each benchmark's name.
    const NAME: &str;

    /// Device memory.
    type Block;

    /// A function for one thread, which takes an event and gives it back. With `signal`, the host
    /// signals it in between, so that a pool must reset it.
    fn event_churner(&self, signal: bool) -> impl FnMut() + Send;

    /// Allocates without zeroing.
    fn allocate(&mut self, bytes: usize) -> Self::Block;

    /// Frees a block that submitted kernels may use.
    fn free(&mut self, block: Self::Block);

    /// Frees a block while the device is idle.
    fn free_idle(&mut self, block: Self::Block) {
        self.free(block);
    }

    /// Sets the arguments of `watch`, which has indirect access, and launches one item of it with an
    /// event that tells when it is done. It reads a word `rounds` times and writes the sum to `out`.
    fn launch(&mut self, out: &mut Self::Block, rounds: u32);

    /// The same with no event.
    fn launch_detached(&mut self, out: &mut Self::Block, rounds: u32);

    /// Launches, waits for that launch's event and recycles the event.
    fn launch_and_wait(&mut self, out: &mut Self::Block, rounds: u32);

    /// Like `launch`, with one item for each of `blocks`, which reads that block. The device must be
    /// idle.
    fn launch_reading(&mut self, blocks: &[Self::Block], out: &mut Self::Block, rounds: u32);

    /// Records so many short launches, each after the one before.
    fn record(&mut self, out: &mut Self::Block, launches: u32);

    /// Runs what was recorded, with one event at its end.
    fn replay(&mut self);

    /// Waits for every launch, and cleans up after them.
    fn finish(&mut self);
}
