//! The rules, one file for each family.
//!
//! The layer describes each thing that the program is about to do as a `Step`. Every family looks
//! at it beside the tracker, and objects if it is a mistake. No family changes the tracker or knows
//! of another, so a new rule is a new file and a line in `judge`.

mod argument_types;
mod arguments;
mod blocks;
mod bounds;
mod deadlock;
mod events;
mod frees;
mod graphs;
mod host_access;
mod host_race;
mod in_flight;
mod leaks;
mod lifetime;
mod lists;
mod mutations;
mod ownership;
mod races;
mod scene;
mod scopes;
mod step;
mod threads;
pub mod wording;

pub(crate) use scene::{Objection, Scene};
pub use scene::{Then, Validation};
pub use step::{Act, HostAccess, HostStep, Outside, Staleness};
pub(crate) use step::{Release, Step};

/// Shows `step` to every family. Once this is inlined, only those that care are left.
#[inline(always)]
pub(crate) fn judge(step: &Step, scene: &mut Scene) {
    lifetime::check(step, scene);
    lists::check(step, scene);
    mutations::check(step, scene);
    graphs::check(step, scene);
    bounds::check(step, scene);
    blocks::check(step, scene);
    frees::check(step, scene);
    in_flight::check(step, scene);
    ownership::check(step, scene);
    arguments::check(step, scene);
    argument_types::check(step, scene);
    events::check(step, scene);
    races::check(step, scene);
    host_race::check(step, scene);
    host_access::check(step, scene);
    scopes::check(step, scene);
    deadlock::check(step, scene);
    threads::check(step, scene);
    leaks::check(step, scene);
}
