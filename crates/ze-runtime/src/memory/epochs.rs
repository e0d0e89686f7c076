//! When a dropped block is out of reach of kernels with indirect access.
//!
//! Such a kernel may touch any block that was in use at its launch. Garbage goes into the newest
//! epoch, and an epoch ends when its launches and all earlier ones have retired. Neither a launch
//! nor a drop costs more with more blocks or launches.

use std::collections::VecDeque;

#[derive(Debug)]
pub(super) struct Epochs<T> {
    /// Oldest first. The oldest always has a launch in flight.
    open: VecDeque<Epoch<T>>,
    /// The number of the oldest.
    first: u64,
}

#[derive(Debug)]
struct Epoch<T> {
    launches: usize,
    /// Dropped after this epoch's launches.
    garbage: Vec<T>,
}

impl<T> Epochs<T> {
    pub(super) fn new() -> Self {
        Self { open: VecDeque::new(), first: 0 }
    }

    /// Counts a launch, and gives its epoch's number.
    pub(super) fn begin_launch(&mut self) -> u64 {
        match self.open.back_mut() {
            // Joining an epoch with garbage would hold that garbage for as long as launches come.
            Some(newest) if newest.garbage.is_empty() => newest.launches += 1,
            _ => self.open.push_back(Epoch { launches: 1, garbage: Vec::new() }),
        }
        self.first + self.open.len() as u64 - 1
    }

    /// Launches of `epoch` have retired. `reclaim` gets what nothing can reach any more.
    pub(super) fn end_launches(&mut self, epoch: u64, count: usize, mut reclaim: impl FnMut(T)) {
        self.open[(epoch - self.first) as usize].launches -= count;
        while let Some(ended) = self.open.pop_front_if(|oldest| oldest.launches == 0) {
            self.first += 1;
            ended.garbage.into_iter().for_each(&mut reclaim);
        }
    }

    /// Keeps `garbage` for the launches in flight, or gives it straight back if there are none.
    #[inline]
    pub(super) fn defer(&mut self, garbage: T) -> Option<T> {
        let Some(newest) = self.open.back_mut() else { return Some(garbage) };
        newest.garbage.push(garbage);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end(epochs: &mut Epochs<char>, epoch: u64) -> String {
        let mut reclaimed = String::new();
        epochs.end_launches(epoch, 1, |garbage| reclaimed.push(garbage));
        reclaimed
    }

    #[test]
    fn without_launches_nothing_waits() {
        assert_eq!(Epochs::new().defer('a'), Some('a'));
    }

    #[test]
    fn garbage_waits_for_every_earlier_launch_in_any_order() {
        let mut epochs = Epochs::new();
        let (first, second) = (epochs.begin_launch(), epochs.begin_launch());
        assert_eq!(first, second, "launches with no drop between them share an epoch");
        assert_eq!(epochs.defer('a'), None);
        let third = epochs.begin_launch();
        assert_eq!(epochs.defer('b'), None);
        assert_eq!(end(&mut epochs, third), "");
        assert_eq!(end(&mut epochs, second), "");
        assert_eq!(end(&mut epochs, first), "ab");
        assert_eq!(epochs.defer('c'), Some('c'));
    }

    #[test]
    fn garbage_does_not_wait_for_later_launches() {
        let mut epochs = Epochs::new();
        let mut running = epochs.begin_launch();
        for garbage in 'a'..='z' {
            assert_eq!(epochs.defer(garbage), None);
            let next = epochs.begin_launch();
            assert_eq!(end(&mut epochs, running), garbage.to_string());
            running = next;
        }
    }
}
