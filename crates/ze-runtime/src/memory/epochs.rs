//! When a dropped block is out of reach of kernels with indirect access.
//!
//! Such a kernel may touch any block that was in use at its launch. Garbage goes into the newest
//! epoch, and an epoch ends when its launches and all earlier ones have retired. Neither a launch
//! nor a drop costs more with more blocks or launches.

use std::collections::VecDeque;

#[derive(Debug)]
pub(super) struct Epochs<T> {
    /// The launches in flight of each epoch, oldest first. The oldest always has one.
    launches: VecDeque<usize>,
    /// The number of the oldest.
    first: u64,
    /// Each with the epoch after whose launches it was dropped, oldest first.
    garbage: VecDeque<(u64, T)>,
}

impl<T> Epochs<T> {
    pub(super) fn new() -> Self {
        Self { launches: VecDeque::new(), first: 0, garbage: VecDeque::new() }
    }

    fn newest(&self) -> Option<u64> {
        Some(self.first + self.launches.len().checked_sub(1)? as u64)
    }

    /// Counts a launch, and gives its epoch's number.
    pub(super) fn begin_launch(&mut self) -> u64 {
        // Joining an epoch with garbage would hold that garbage for as long as launches come.
        let has_garbage = self.garbage.back().map(|&(epoch, _)| epoch) == self.newest();
        match self.launches.back_mut() {
            Some(launches) if !has_garbage => *launches += 1,
            _ => self.launches.push_back(1),
        }
        self.first + self.launches.len() as u64 - 1
    }

    /// A launch of `epoch` has retired. `reclaim` gets what nothing can reach any more.
    pub(super) fn end_launch(&mut self, epoch: u64, mut reclaim: impl FnMut(T)) {
        self.launches[(epoch - self.first) as usize] -= 1;
        while self.launches.pop_front_if(|launches| *launches == 0).is_some() {
            self.first += 1;
        }
        while let Some((_, garbage)) = self.garbage.pop_front_if(|(epoch, _)| *epoch < self.first) {
            reclaim(garbage);
        }
    }

    /// Keeps `garbage` for the launches in flight, or gives it straight back if there are none.
    #[inline]
    pub(super) fn defer(&mut self, garbage: T) -> Option<T> {
        let Some(newest) = self.newest() else { return Some(garbage) };
        self.garbage.push_back((newest, garbage));
        None
    }

    /// Takes garbage out early. The caller must order its next use after the launches in flight.
    pub(super) fn take(&mut self, wanted: impl Fn(&T) -> bool) -> Option<T> {
        let index = self.garbage.iter().position(|(_, garbage)| wanted(garbage))?;
        self.garbage.remove(index).map(|(_, garbage)| garbage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end(epochs: &mut Epochs<char>, epoch: u64) -> String {
        let mut reclaimed = String::new();
        epochs.end_launch(epoch, |garbage| reclaimed.push(garbage));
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

    #[test]
    fn garbage_waits_for_the_newest_launch_when_an_older_one_retires() {
        let mut epochs = Epochs::new();
        let older = epochs.begin_launch();
        assert_eq!(epochs.defer('a'), None);
        let newer = epochs.begin_launch();
        assert_eq!(epochs.defer('b'), None);
        assert_eq!([older, newer].map(|epoch| end(&mut epochs, epoch)), ["a", "b"]);
    }
}
