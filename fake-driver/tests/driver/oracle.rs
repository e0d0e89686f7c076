//! The fake's clocks against happens-before worked out the slow way, as sets of commands.

use std::collections::BTreeSet;

use fastrand::Rng;
use level_zero_sys::*;
use ze_fake::Schedule;
use ze_report::Rule;

use crate::gpu::*;

const LISTS: usize = 3;
const BUFFERS: usize = 12;

type Set = BTreeSet<usize>;

struct Command {
    list: usize,
    /// The commands that have finished when it starts.
    before: Set,
    event: Event,
    reads: Option<usize>,
    writes: Option<usize>,
}

struct Model {
    lists: [(List, bool); LISTS],
    buffers: [Memory; BUFFERS],
    commands: Vec<Command>,
    seen: Set,
}

impl Model {
    fn of_list(&self, list: usize) -> impl Iterator<Item = usize> {
        (0..self.commands.len()).filter(move |&index| self.commands[index].list == list)
    }

    /// The commands that have finished once all of `ended` have.
    fn closure(&self, ended: impl IntoIterator<Item = usize>) -> Set {
        ended
            .into_iter()
            .flat_map(|it| self.commands[it].before.iter().copied().chain([it]))
            .collect()
    }

    fn with_event(&self, random: &mut Rng) -> Option<usize> {
        let recent = (0..self.commands.len()).rev().take(30);
        random.choice(Vec::from_iter(recent.filter(|&it| !self.commands[it].event.is_null())))
    }

    fn append(&mut self, gpu: &Gpu, random: &mut Rng) {
        let list = random.usize(..LISTS);
        let (handle, is_in_order) = self.lists[list];
        let awaited = Vec::from_iter(self.with_event(random).filter(|_| random.u8(..3) == 0));
        let waits = Vec::from_iter(awaited.iter().map(|&it| self.commands[it].event));
        let event = if random.bool() { gpu.event() } else { NO_EVENT };
        // Most copies write where nothing else does, so that some programs have no race.
        let (reads, writes) = match random.u8(..40) {
            0 => (None, Some(random.usize(..BUFFERS))),
            1..3 => (None, None),
            _ => (Some(random.usize(..BUFFERS).min(random.usize(..BUFFERS))), None),
        };
        match (reads, writes) {
            (Some(from), _) => copy(handle, gpu.memory(), self.buffers[from], event, &waits),
            (_, Some(to)) => fill(handle, self.buffers[to], event, &waits),
            _ => barrier(handle, event, &waits),
        }
        let is_full_barrier = reads.or(writes).is_none() && waits.is_empty();
        let earlier = self.of_list(list).filter(|_| is_in_order || is_full_barrier);
        let mut before = self.closure(earlier.chain(awaited));
        before.extend(&self.seen);
        before.extend(self.of_list(list).last().iter().flat_map(|&it| &self.commands[it].before));
        self.commands.push(Command { list, before, event, reads, writes });
    }

    fn wait(&mut self, random: &mut Rng) {
        let list = random.usize(..LISTS);
        let ended = match self.with_event(random).filter(|_| random.u8(..8) > 0) {
            Some(command) => (wait(self.commands[command].event), vec![command]),
            None => (finish(self.lists[list].0), self.of_list(list).collect()),
        };
        self.seen.extend(self.closure(ended.1));
    }

    fn has_race(&self) -> bool {
        let clobbers = |a: &Command, b: &Command| {
            a.writes.is_some() && [b.reads, b.writes].contains(&a.writes)
        };
        self.commands.iter().enumerate().any(|(index, later)| {
            let mut unordered =
                (0..index).filter(|it| !later.before.contains(it)).map(|it| &self.commands[it]);
            unordered.any(|earlier| clobbers(earlier, later) || clobbers(later, earlier))
        })
    }

    fn is_in_flight(&self, buffer: usize) -> bool {
        let mut unseen = self.commands.iter().enumerate().filter(|(it, _)| !self.seen.contains(it));
        unseen.any(|(_, command)| [command.reads, command.writes].contains(&Some(buffer)))
    }
}

#[test]
fn races_and_early_frees_are_exactly_those_of_the_slow_model() {
    for_seeds(60, |seed| {
        let random = &mut Rng::with_seed(seed);
        let schedule = [Schedule::Lazy, Schedule::Eager, Schedule::Random(seed)][random.usize(..3)];
        let gpu = Gpu::new(settings().schedule(schedule));
        let list =
            |is_in_order| (if is_in_order { gpu.in_order() } else { gpu.immediate() }, is_in_order);
        let (lists, buffers) =
            ([random.bool(), false, false].map(list), [(); BUFFERS].map(|()| gpu.memory()));
        let mut model = Model { lists, buffers, commands: Vec::new(), seen: Set::new() };
        let patience = random.u8(2..30);
        for _ in 0..random.usize(20..200) {
            if random.u8(..patience) == 0 { model.wait(random) } else { model.append(&gpu, random) }
        }
        (0..random.u8(..4)).for_each(|_| model.wait(random));

        let early_frees = || {
            let findings = gpu.fake.findings().into_iter();
            findings.filter(|it| it.rule == Rule::FreeInFlight).map(|it| it.count).sum::<u64>()
        };
        for (index, buffer) in buffers.into_iter().enumerate() {
            let before = early_frees();
            gpu.free(buffer);
            assert_eq!(early_frees() > before, model.is_in_flight(index), "buffer {index}");
        }
        assert_eq!(gpu.rules().contains(&Rule::DataRace), model.has_race());
    });
}
