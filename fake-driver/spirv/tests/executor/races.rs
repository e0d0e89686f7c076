//! Random kernels agree with a model of races that compares every access with every other.

use std::collections::HashMap;
use std::ops::Range;

use fastrand::Rng;
use ze_spirv::{Access, FaultKind};

use crate::random;
use crate::script::{BYTES, Kind, Place, Script, Shape, Step};
use crate::shared::Shared;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Clean,
    WithinSubGroup,
    Race,
}

/// For each space, how many steps of each work-item are known to have happened.
type Clocks = [Vec<usize>; 2];

struct Event {
    item: usize,
    step: usize,
    space: usize,
    bytes: Range<usize>,
    access: Access,
}

struct Model {
    shape: Shape,
    clocks: Vec<Clocks>,
    events: Vec<Event>,
    /// By space and offset, and by the group that it was released to, if not to all.
    released: HashMap<(usize, usize, Option<u32>), Clocks>,
    verdict: Verdict,
}

fn join(ours: &mut [usize], theirs: &[usize]) {
    ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours = *theirs.max(ours));
}

impl Model {
    fn judge(steps: &[Step], shape: Shape) -> Verdict {
        let items = (shape.groups * shape.lanes()) as usize;
        let clocks = vec![[vec![0; items], vec![0; items]]; items];
        let mut model = Self {
            shape,
            clocks,
            events: Vec::new(),
            released: HashMap::new(),
            verdict: Verdict::Clean,
        };
        for group in 0..shape.groups {
            model.events.retain(|event| event.space == 0);
            for (index, step) in steps.iter().enumerate() {
                let items =
                    (group * shape.lanes()) as usize..((group + 1) * shape.lanes()) as usize;
                items.clone().for_each(|item| {
                    model.clocks[item].iter_mut().for_each(|clock| clock[item] = index + 1);
                });
                match step.kind {
                    Kind::Barrier => model.barrier(items, shape.lanes(), step.flags),
                    Kind::SubGroupBarrier => model.barrier(items, shape.sub_group, step.flags),
                    _ => step
                        .lanes_in(group, shape)
                        .for_each(|lane| model.access(index, step, group, lane)),
                }
            }
        }
        model.verdict
    }

    fn barrier(&mut self, items: Range<usize>, team: u32, flags: u32) {
        for team in self.clocks[items].chunks_mut(team as usize) {
            for space in (0..2).filter(|space| flags >> space & 1 != 0) {
                let mut all = team[0][space].clone();
                team.iter().for_each(|clocks| join(&mut all, &clocks[space]));
                team.iter_mut().for_each(|clocks| clocks[space].clone_from(&all));
            }
        }
    }

    fn access(&mut self, index: usize, step: &Step, group: u32, lane: u32) {
        let (item, space) = ((group * self.shape.lanes() + lane) as usize, step.at.space as usize);
        let bytes = step.at.bytes(step.size, self.shape, group, lane);
        let audiences =
            [Some(group), None].into_iter().take(if step.flags == 1 && space == 0 { 2 } else { 1 });
        for key in audiences.map(|audience| (space, bytes.start, audience)) {
            if let (Kind::Acquire | Kind::AcquireRelease, Some(released)) =
                (step.kind, self.released.get(&key))
            {
                (0..2).for_each(|space| join(&mut self.clocks[item][space], &released[space]));
            }
        }
        let audiences =
            [Some(group), None].into_iter().take(if step.flags == 1 && space == 0 { 2 } else { 1 });
        for audience in
            audiences.filter(|_| matches!(step.kind, Kind::Release | Kind::AcquireRelease))
        {
            let released = self
                .released
                .entry((space, bytes.start, audience))
                .or_insert_with(|| self.clocks[item].clone());
            (0..2).for_each(|space| join(&mut released[space], &self.clocks[item][space]));
        }
        let access = match step.kind {
            Kind::Read => Access::Read,
            Kind::Write => Access::Write,
            Kind::AtomicRead => Access::AtomicRead,
            _ => Access::AtomicWrite,
        };
        let sub_group = |item: usize| {
            (
                item as u32 / self.shape.lanes(),
                item as u32 % self.shape.lanes() / self.shape.sub_group,
            )
        };
        for earlier in &self.events {
            let overlaps = earlier.space == space
                && earlier.bytes.start < bytes.end
                && bytes.start < earlier.bytes.end;
            if overlaps
                && earlier.access.conflicts_with(access)
                && self.clocks[item][space][earlier.item] <= earlier.step
            {
                let is_near = sub_group(earlier.item) == sub_group(item);
                self.verdict =
                    self.verdict.max(if is_near { Verdict::WithinSubGroup } else { Verdict::Race });
            }
        }
        self.events.push(Event { item, step: index, space, bytes, access });
    }
}

fn random_step(random: &mut Rng, shape: Shape, kinds: &[Kind], usual_size: u32) -> Step {
    let (kind, space) = (kinds[random.usize(..kinds.len())], u32::from(random.u8(..3) == 0));
    let size = if random.u8(..5) == 0 { 2 << random.u32(..3) } else { usual_size };
    let step =
        |random: &mut Rng, size| Step::new(kind, size, Place::random(random, space, size, shape));
    match kind {
        Kind::Barrier | Kind::SubGroupBarrier => {
            Step { flags: random.u32(..6).min(3), ..step(random, size) }
        }
        Kind::Read | Kind::Write => step(random, size).guarded(random, shape),
        Kind::AtomicRead | Kind::AtomicUpdate => step(random, 4).guarded(random, shape),
        _ => {
            let flag = Place { space, first: 500 + random.u32(..2), strides: [0; 3], modulus: 512 };
            Step {
                flags: random.u32(..4).min(1),
                ..Step::new(kind, 4, flag).guarded(random, shape)
            }
        }
    }
}

/// Each kernel is free of races without one of its steps. Returns the verdicts, the model's first.
fn compare(kinds: &[Kind], rounds: usize) -> Vec<(Verdict, Verdict, String)> {
    let (mut random, script) = (random::generator(), Script::new());
    let round = |_| {
        let (shape, size, mut steps) =
            (Shape::random(&mut random), 2 << random.u32(..3), Vec::new());
        for left in (0..random.usize(2..14)).rev() {
            let at = random.usize(..=steps.len());
            steps.insert(at, random_step(&mut random, shape, kinds, size));
            if left > 0 && Model::judge(&steps, shape) != Verdict::Clean {
                steps.remove(at);
            }
        }
        let mut memory = Shared::default();
        let global = memory.put(&[0_u8; BYTES[0] as usize]);
        let faults = script.run(&steps, shape, 1, &mut memory, global).faults;
        let verdicts = faults.iter().map(|fault| match fault.kind {
            FaultKind::Race { within_sub_group: true, .. } => Verdict::WithinSubGroup,
            FaultKind::Race { other: Some(_), .. } => Verdict::Race,
            FaultKind::Uninitialized { .. } => Verdict::Clean,
            _ => panic!("{fault}"),
        });
        (
            Model::judge(&steps, shape),
            verdicts.max().unwrap_or(Verdict::Clean),
            format!("{shape:?} {steps:#?} {faults:#?}"),
        )
    };
    (0..random::rounds(rounds)).map(round).collect()
}

#[test]
fn under_barriers_exactly_the_races_of_the_model_are_found() {
    use Kind::{AtomicRead, AtomicUpdate, Barrier, Read, SubGroupBarrier, Write};
    let verdicts = compare(
        &[Read, Read, Write, Write, AtomicRead, AtomicUpdate, Barrier, SubGroupBarrier],
        250,
    );
    for (expected, found, kernel) in &verdicts {
        // Of several races on one byte, the one between sub-groups may be hidden by a nearer one.
        assert!(
            found <= expected && (*found == Verdict::Clean) == (*expected == Verdict::Clean),
            "{expected:?} {kernel}"
        );
    }
    for verdict in [Verdict::Clean, Verdict::WithinSubGroup, Verdict::Race] {
        assert!(verdicts.iter().any(|it| (it.0, it.1) == (verdict, verdict)));
    }
    assert!(verdicts.iter().filter(|it| it.0 != it.1).count() * 100 <= verdicts.len());
}

/// The shadow keeps two reads of a byte, and a release may order just those.
#[test]
fn with_acquire_and_release_nothing_else_is_found_and_next_to_nothing_is_missed() {
    use Kind::{Acquire, AcquireRelease, Barrier, Read, Release, SubGroupBarrier, Write};
    let verdicts = compare(
        &[
            Read,
            Read,
            Write,
            Write,
            Acquire,
            Release,
            AcquireRelease,
            AcquireRelease,
            Barrier,
            SubGroupBarrier,
        ],
        250,
    );
    for (expected, found, kernel) in &verdicts {
        assert!(found <= expected, "{expected:?} {kernel}");
    }
    let missed = verdicts.iter().filter(|it| it.0 != it.1).count();
    println!("{missed} of {} were missed", verdicts.len());
    assert!(missed * 100 <= verdicts.len());
}
