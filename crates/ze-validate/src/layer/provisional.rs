//! Findings of a command that is still running. A process that is killed says nothing more, so the
//! observer hears of them in advance, and they count if the run is cut short.

use std::time::Duration;

use crate::checker::State;
use crate::diagnostics::FindingBuilder;
use crate::system::with_large_stack;

/// Unlike a wait, a mistake that has been made holds for as long as any run lasts.
const VALIDITY: Duration = Duration::from_secs(u32::MAX as u64);

/// The serial numbers of those that the observer has been told of.
#[derive(Debug, Default)]
pub struct Provisional(Vec<u64>);

impl Provisional {
    /// Tells of `findings`, and withdraws the earlier ones.
    pub fn replace<D>(&mut self, state: &mut State<D>, findings: Vec<FindingBuilder>) {
        let State { log, stalls, .. } = state;
        let Some(observer) = log.observer().filter(|observer| observer.wants_stalls()) else {
            return;
        };
        let tell = |finding| {
            let serial = stalls.next_serial();
            with_large_stack(|| observer.stalled(serial, &log.render(finding), VALIDITY));
            serial
        };
        let earlier = std::mem::replace(&mut self.0, findings.iter().map(tell).collect());
        earlier.into_iter().for_each(|serial| observer.resumed(serial));
    }

    /// The command has ended, and has made its findings for good.
    pub fn withdraw<D>(mut self, state: &mut State<D>) {
        self.replace(state, Vec::new());
    }
}
