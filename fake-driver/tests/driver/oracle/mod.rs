//! Random programs, played on the fake and on a model that works out happens-before the slow way.
//! The two have to agree on which commands race, and on which frees and destroys are early.

use std::collections::BTreeMap;

use fastrand::Rng;
use ze_fake::{Fake, Schedule};
use ze_report::{Finding, Rule};
use ze_validate::Options;

use crate::gpu::*;
use crate::layered::Layered;
use crate::places::place_of;
use generator::{Generator, live_buffers, pick};
use model::Model;
use player::Player;
use program::{FreePolicy, Step};

mod generator;
mod graph;
mod model;
mod player;
mod program;
mod races;

/// A program so far, on both sides.
struct Trial<'a> {
    model: Model,
    player: Player<'a>,
}

impl Trial<'_> {
    /// Takes a step if it makes sense and, unless it `may_race`, adds no race.
    fn attempt(&mut self, step: &Step, may_race: bool) {
        let (mut model, submitted) = (self.model.clone(), self.model.submissions.len());
        if model.take(step).is_some()
            && (may_race || races::races_from(&model, submitted).is_empty())
        {
            println!("{} {step:?}", self.model.appended.len());
            if self.player.play(step) {
                self.model = model;
            }
        }
    }
}

fn random_schedule(random: &mut Rng, seed: u64) -> Schedule {
    let schedules = [Schedule::Lazy, Schedule::Eager, Schedule::Manual, Schedule::Random(seed)];
    let schedule = pick(random, &schedules);
    // The harness shows this only if the test fails.
    println!("\nseed {seed}, {schedule:?}");
    schedule
}

/// Plays a random program to its end, and gives the model of it.
fn play(gpu: &Gpu, random: &mut Rng) -> Model {
    let mut generator = Generator::new(random.fork());
    let Generator { queues, events, .. } = &generator;
    println!("{queues:?}\n{events:?}");
    let mut trial =
        Trial { model: Model::new(queues, events), player: Player::new(gpu, queues, events) };

    // Where races are few, each one that is missed shows.
    let caution = pick(random, &[1, 10, 100, u32::MAX]);
    for _ in 0..random.usize(50..800) {
        if let Some(step) = generator.step(&trial.model).filter(|_| trial.model.has_room()) {
            trial.attempt(&step, random.u32(..caution) == 0);
        }
    }
    (0..generator.events.len()).for_each(|event| trial.attempt(&Step::Signal(event), true));
    for buffer in live_buffers(&trial.model) {
        trial.attempt(&Step::Free(buffer, FreePolicy::AtOnce), true);
    }
    trial.player.destroy_events_and_lists();

    trial.model
}

#[test]
fn the_fake_agrees_with_the_slow_model() {
    for_seeds(40, |seed| {
        let mut random = Rng::with_seed(seed);
        let schedule = random_schedule(&mut random, seed);
        let gpu = Gpu::new(settings().schedule(schedule).num_callers(32));
        let model = play(&gpu, &mut random);
        compare(&model, &gpu.fake.finish().findings, schedule == Schedule::Eager);
    });
}

#[test]
fn a_layer_over_any_driver_agrees_with_the_slow_model() {
    for_seeds(20, |seed| {
        let mut random = Rng::with_seed(seed);
        let below = settings().schedule(random_schedule(&mut random, seed));
        let options = Options { num_callers: 32, ..Options::default() };
        let gpu = Layered::with(below, Fake::table().clone(), options);
        let mut model = play(&gpu, &mut random);
        model.hides_kernels = true;
        compare(&model, &gpu.layer.finish().findings, true);
        gpu.assert_unharmed();
    });
}

fn compare(model: &Model, findings: &[Finding], is_eager: bool) {
    let of = |rule| Vec::from_iter(findings.iter().filter(|finding| finding.rule == rule));
    let expected = [Rule::DataRace, Rule::FreeInFlight, Rule::DestroyInFlight, Rule::Leak];
    assert_eq!(findings.iter().find(|finding| !expected.contains(&finding.rule)), None);
    races::compare(model, &of(Rule::DataRace), is_eager);
    compare_frees(model, &of(Rule::FreeInFlight));
    compare_destroys(model, &of(Rule::DestroyInFlight));
}

/// Exactly the early frees are reported, each with a command that the host had not seen finish.
fn compare_frees(model: &Model, findings: &[&Finding]) {
    let mut accused = BTreeMap::from_iter(findings.iter().map(|finding| {
        let user = place_of(finding, "appended at").or_else(|| place_of(finding, "submitted at"));
        (place_of(finding, "freed at").expect("a free has a site"), user)
    }));
    for (index, buffer) in model.buffers.iter().enumerate() {
        let (users, user) = (&buffer.freed_under, accused.remove(&index).flatten());
        let is_right = user.map_or(users.is_empty(), |user| users.contains(&user));
        assert!(is_right, "buffer {index} was freed under {users:?}, not {user:?}");
    }
}

/// Exactly those events, fences and regular lists are destroyed early whose uses the host has not
/// all seen end.
fn compare_destroys(model: &Model, findings: &[&Finding]) {
    let events = (0..model.events.len()).map(|event| model.is_event_idle(event));
    let lists = (0..model.lists.len()).map(|list| model.is_list_idle(list));
    let busy = events.chain(lists).enumerate().filter(|(_, is_idle)| !is_idle);
    let accused = findings.iter().map(|finding| place_of(finding, "destroyed at"));
    assert_eq!(Vec::from_iter(accused), Vec::from_iter(busy.map(|(place, _)| Some(place))));
}
