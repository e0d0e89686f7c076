//! The threads that sleep on a checker's lock. Each is woken only by what it waits for.

use std::sync::{Arc, Condvar};

use rustc_hash::FxHashMap;

use crate::order::Trigger;

/// What wakes a sleeping thread.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Alarm {
    Order(Trigger),
    /// The device has made progress, or may go on.
    Device,
    /// Something that only the driver knows of.
    Driver(&'static str),
}

#[derive(Debug)]
struct Sleeper {
    condition: Arc<Condvar>,
    /// Whether it can do nothing, ever, until another thread acts.
    is_stuck: bool,
}

#[derive(Debug, Default)]
pub struct Sleepers {
    /// No list is empty.
    by_alarm: FxHashMap<Alarm, Vec<Sleeper>>,
    stuck: usize,
}

impl Sleepers {
    pub(super) fn add(&mut self, alarm: Alarm, is_stuck: bool) -> Arc<Condvar> {
        let condition = Arc::new(Condvar::new());
        self.stuck += usize::from(is_stuck);
        let sleeper = Sleeper { condition: Arc::clone(&condition), is_stuck };
        self.by_alarm.entry(alarm).or_default().push(sleeper);
        condition
    }

    /// Removes a thread that has woken, and says whether its alarm had rung.
    pub(super) fn remove(&mut self, alarm: Alarm, condition: &Arc<Condvar>) -> bool {
        let Some(sleepers) = self.by_alarm.get_mut(&alarm) else { return true };
        let found = sleepers.iter().position(|it| Arc::ptr_eq(&it.condition, condition));
        let Some(index) = found else { return true };
        self.stuck -= usize::from(sleepers.swap_remove(index).is_stuck);
        if sleepers.is_empty() {
            self.by_alarm.remove(&alarm);
        }
        false
    }

    #[inline]
    pub fn wake(&mut self, alarm: Alarm) {
        if !self.by_alarm.is_empty() {
            self.by_alarm.remove(&alarm).into_iter().flatten().for_each(|sleeper| {
                self.stuck -= usize::from(sleeper.is_stuck);
                sleeper.condition.notify_one();
            });
        }
    }

    pub fn wake_all(&mut self) {
        self.by_alarm.drain().flat_map(|(_, all)| all).for_each(|it| it.condition.notify_one());
        self.stuck = 0;
    }

    /// How many threads are stuck, with nothing having happened since that could free them.
    pub(crate) fn stuck(&self) -> usize {
        self.stuck
    }
}
