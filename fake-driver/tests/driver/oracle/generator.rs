//! Random steps. The model throws out those that make no sense.

use fastrand::Rng;

use super::model::Model;
use super::program::*;

const FENCES: usize = 5;

/// The habits of one program. They differ from seed to seed, so that some programs dwell on what
/// is rare in the others.
pub(super) struct Generator {
    random: Rng,
    pub queues: Vec<QueueKind>,
    pub events: Vec<EventKind>,
    live_buffers: usize,
    /// From this list on, none has been tried on a queue.
    first_fresh_list: usize,
    /// How often each kind of step, and each kind of command, is tried.
    steps: [u32; 10],
    operations: [u32; 10],
}

impl Generator {
    pub(super) fn new(mut random: Rng) -> Self {
        use QueueKind::*;
        let kinds = [Regular, Regular, Regular, Ordinary, Ordinary, InOrder, InOrder, CopyEngine];
        let count = pick(&mut random, &[1, 2, 2, 3, 3, 4, 5, 20]);
        let mut queues = Vec::from_iter((0..count).map(|_| pick(&mut random, &kinds)));
        queues.extend((random.u8(..8) == 0).then_some(Synchronous));

        use EventKind::*;
        let kinds = [Plain, Plain, Plain, Scoped, Timestamped, CounterBased];
        let mut events =
            Vec::from_iter((0..random.usize(2..24)).map(|_| pick(&mut random, &kinds)));
        for queue in (0..queues.len()).filter(|&queue| queues[queue] == Regular) {
            events.extend([Fence { queue }; FENCES]);
        }
        let mut vary = |weight: u32| weight * pick(&mut random, &[0, 1, 2, 2, 4]);
        let mut steps = [30, 15, 30, 3, 8, 6, 3, 1, 1, 1].map(&mut vary);
        let mut operations = [4, 4, 2, 3, 1, 1, 2, 2, 2, 4].map(&mut vary);
        steps[..3].iter_mut().chain(&mut operations[..2]).for_each(|weight| *weight += 2);
        let live_buffers = random.usize(2..10);
        Self { random, live_buffers, first_fresh_list: 0, queues, events, steps, operations }
    }

    pub(super) fn step(&mut self, model: &Model) -> Option<Step> {
        if live_buffers(model).len() < self.live_buffers {
            return Some(Step::Allocate);
        }
        let queue = self.random.usize(..self.queues.len());
        let is_regular = self.queues[queue] == QueueKind::Regular;
        let event = self.random.usize(..self.events.len());
        if is_regular && self.first_fresh_list < model.lists.len() && self.random.bool() {
            let first = std::mem::replace(&mut self.first_fresh_list, model.lists.len());
            return self.execute(queue, Vec::from_iter(first..model.lists.len()));
        }
        Some(match weighted(&mut self.random, &self.steps) {
            0 if !is_regular => Step::Append { queue, command: self.command(model) },
            1 if is_regular => self.record(model, queue)?,
            2 if is_regular => {
                let (count, all) = (self.random.usize(1..3), 0..model.lists.len());
                let lists = (0..count).map(|_| self.random.choice(all.clone()));
                let lists = lists.collect::<Option<_>>()?;
                self.execute(queue, lists)?
            }
            3 => Step::Signal(event),
            4 => Step::Reset(event),
            5 => Step::Wait(event),
            6 => Step::Poll(event),
            7 => Step::Synchronize(queue),
            8 if self.random.u8(..4) == 0 => Step::SynchronizeDevice,
            9 => {
                use FreePolicy::*;
                let policy = pick(&mut self.random, &[AtOnce, Blocking, Blocking, Deferred]);
                Step::Free(self.random.choice(live_buffers(model))?, policy)
            }
            _ => return None,
        })
    }

    fn execute(&mut self, queue: usize, lists: Vec<usize>) -> Option<Step> {
        let first = self.events.iter().position(|&it| it == EventKind::Fence { queue })?;
        let fence = (self.random.u8(..4) == 0).then(|| first + self.random.usize(..FENCES));
        Some(Step::Execute { queue, lists, fence })
    }

    /// A list that `queue` could execute after the other fresh ones. Few random lists can be.
    fn record(&mut self, model: &Model, queue: usize) -> Option<Step> {
        let (is_in_order, mut commands) = (self.random.bool(), Vec::new());
        let lists = Vec::from_iter(self.first_fresh_list..=model.lists.len());
        let execute = Step::Execute { queue, lists, fence: None };
        for _ in 0..self.random.usize(1..8) {
            commands.push(self.command(model));
            let (mut model, record) =
                (model.clone(), Step::Record { is_in_order, commands: commands.clone() });
            if model.take(&record).and_then(|()| model.take(&execute)).is_none() {
                commands.pop();
            }
        }
        (!commands.is_empty()).then_some(Step::Record { is_in_order, commands })
    }

    fn command(&mut self, model: &Model) -> Command {
        let mut buffers = live_buffers(model);
        self.random.shuffle(&mut buffers);
        let width = pick(&mut self.random, &[1, 2, 4, 8]);
        let height = self.random.usize(1..=SIZE / width / 2);
        let length = pick(&mut self.random, &[4, 16, 24, 64, SIZE]);
        let [to, from] = [0, 1].map(|index| self.rows(buffers[index], length, 1));
        let [to_rows, from_rows] = [0, 1].map(|index| self.rows(buffers[index], width, height));
        let operation = match weighted(&mut self.random, &self.operations) {
            0 => Operation::Fill(to),
            1 => Operation::Copy { to, from },
            2 => Operation::CopyRegion { to: to_rows, from: from_rows },
            3 if self.random.u8(..3) == 0 => Operation::Gather { to: to_rows, from: to_rows },
            3 => Operation::Gather { to: to_rows, from: from_rows },
            4 => Operation::Count(Rows { start: to.start / 64 * 64, width: 4, ..to }),
            5 => Operation::Timestamp(Rows { start: to.start / 8 * 8, width: 8, ..to }),
            6 => Operation::Barrier,
            7 => Operation::Signal,
            8 => Operation::Wait,
            _ => Operation::Reset(self.event()),
        };
        let (signals, waits) = match operation {
            Operation::Signal => (true, 0),
            Operation::Wait => (false, self.random.usize(1..3)),
            Operation::Reset(_) => (false, 0),
            _ => (self.random.bool(), pick(&mut self.random, &[0, 0, 0, 0, 1, 1, 2])),
        };
        let signal = signals.then(|| self.event());
        Command { operation, signal, waits: (0..waits).map(|_| self.event()).collect() }
    }

    fn rows(&mut self, buffer: usize, width: usize, height: usize) -> Rows {
        let pitch = width * self.random.usize(1..=(SIZE / width / height).min(4));
        let slack = SIZE - (height - 1) * pitch - width;
        // Rows that interleave or touch are the hard ones, and they start at a multiple of the width.
        let grain = pick(&mut self.random, &[1, width, width]);
        Rows { buffer, start: self.random.usize(..=slack) / grain * grain, width, height, pitch }
    }

    fn event(&mut self) -> usize {
        let is_event = |kind: &&EventKind| !matches!(kind, EventKind::Fence { .. });
        self.random.usize(..self.events.iter().take_while(is_event).count())
    }
}

pub(super) fn live_buffers(model: &Model) -> Vec<usize> {
    (0..model.buffers.len()).filter(|&buffer| !model.buffers[buffer].is_freed).collect()
}

pub(super) fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn weighted(random: &mut Rng, weights: &[u32]) -> usize {
    let mut left = random.u32(..weights.iter().sum::<u32>());
    let passed = weights.iter().map_while(|&weight| left.checked_sub(weight).map(|it| left = it));
    passed.count()
}
