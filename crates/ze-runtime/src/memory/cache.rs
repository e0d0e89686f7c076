//! Dropped blocks, sorted by size class for reuse. One is *busy* while its commands are in flight.

use std::collections::VecDeque;

use super::block::Block;
use crate::raw::Place;

const SMALLEST_CLASS: usize = 256;
const LARGE_PAGE: usize = 2 << 20;

#[derive(Debug)]
pub(super) struct Cache<B> {
    places: Vec<(Place, Vec<Class<B>>)>,
    /// Blocks that will not be reused. They are the first to leave.
    unwanted: VecDeque<Block<B>>,
    bytes: usize,
    clock: u64,
}

#[derive(Debug)]
struct Class<B> {
    /// In the order of their drops, so the first is the likeliest to be idle.
    blocks: VecDeque<Block<B>>,
    last_filled: u64,
}

/// The class of `size` bytes, and its largest size. There are four to each power of two, so
/// rounding up wastes less than a fifth.
#[inline]
fn class_of(size: usize) -> (usize, usize) {
    let highest = size.max(SMALLEST_CLASS) - 1;
    let shift = highest.ilog2() - 2;
    let largest = (highest | ((1 << shift) - 1)).saturating_add(1);
    (shift as usize * 4 + (highest >> shift), largest)
}

/// The size of a new block for `size` bytes. A large one is rounded only to whole pages, since a
/// fifth of it may be what the next buffer needs.
#[inline]
pub(super) fn round_up(size: usize) -> usize {
    class_of(size)
        .1
        .min(size.checked_next_multiple_of(LARGE_PAGE).unwrap_or(size).max(SMALLEST_CLASS))
}

impl<B> Cache<B> {
    pub(super) fn new() -> Self {
        Self { places: Vec::new(), unwanted: VecDeque::new(), bytes: 0, clock: 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn has_unwanted(&self) -> bool {
        !self.unwanted.is_empty()
    }

    #[inline]
    pub(super) fn put(&mut self, block: Block<B>) {
        self.bytes += block.size;
        let Some(place) = block.reuse else { return self.unwanted.push_back(block) };
        let known = self.places.iter().position(|(known, _)| *known == place);
        let index = known.unwrap_or_else(|| {
            self.places.push((place, Vec::new()));
            self.places.len() - 1
        });
        let (classes, (class, _)) = (&mut self.places[index].1, class_of(block.size));
        if classes.len() <= class {
            classes.resize_with(class + 1, || Class { blocks: VecDeque::new(), last_filled: 0 });
        }
        self.clock += 1;
        classes[class].last_filled = self.clock;
        classes[class].blocks.push_back(block);
    }

    /// A block of at least `size` bytes that is `wanted`: the newest, or one of the `depth` oldest.
    #[inline]
    pub(super) fn take(
        &mut self,
        place: Place,
        size: usize,
        depth: usize,
        mut wanted: impl FnMut(&mut Block<B>) -> bool,
    ) -> Option<Block<B>> {
        let (_, classes) = self.places.iter_mut().find(|(known, _)| *known == place)?;
        let blocks = &mut classes.get_mut(class_of(size).0)?.blocks;
        let mut fits = |block: &mut Block<B>| block.size >= size && wanted(block);
        let block = blocks.pop_back_if(&mut fits).or_else(|| {
            let index = blocks.iter_mut().take(depth).position(fits)?;
            blocks.remove(index)
        })?;
        self.bytes -= block.size;
        Some(block)
    }

    /// An idle block that will not be reused, among the `depth` oldest.
    pub(super) fn evict_unwanted(&mut self, depth: usize) -> Option<Block<B>> {
        let index = self.unwanted.iter_mut().take(depth).position(Block::is_idle)?;
        self.unwanted.remove(index).inspect(|block| self.bytes -= block.size)
    }

    /// The idle block that will be missed least: an unwanted one, or one of the stalest class. Only
    /// the `depth` oldest of each class are considered.
    pub(super) fn evict(&mut self, depth: usize) -> Option<Block<B>> {
        self.evict_unwanted(depth).or_else(|| {
            let classes = self.places.iter_mut().flat_map(|(_, classes)| classes);
            let candidates = classes.filter_map(|class| {
                Some((class.blocks.iter_mut().take(depth).position(Block::is_idle)?, class))
            });
            let (index, class) = candidates.min_by_key(|(_, class)| class.last_filled)?;
            class.blocks.remove(index).inspect(|block| self.bytes -= block.size)
        })
    }

    pub(super) fn busy_bytes(&mut self) -> usize {
        let classes = self.places.iter_mut().flat_map(|(_, classes)| classes);
        let blocks = classes.flat_map(|class| &mut class.blocks).chain(&mut self.unwanted);
        blocks.map(|block| if block.is_idle() { 0 } else { block.size }).sum()
    }
}

/// Whether `block` may serve a request for `size` bytes in `place`.
pub(super) fn serves<B>(block: &Block<B>, place: Place, size: usize) -> bool {
    block.reuse == Some(place) && (size..=class_of(size).1).contains(&block.size)
}

#[cfg(test)]
pub(super) mod tests {
    use level_zero_sys::Handle;

    use super::*;
    use crate::raw::MemoryKind;

    pub(in crate::memory) const HOST: Place =
        Place { kind: MemoryKind::Host, device: Handle::NULL };
    const SHARED: Place = Place { kind: MemoryKind::Shared, ..HOST };

    fn block(raw: char, size: usize) -> Block<char> {
        Block::new(raw, size, Some(HOST))
    }

    fn take(cache: &mut Cache<char>, place: Place, size: usize) -> Option<char> {
        cache.take(place, size, 1, Block::is_idle).map(|block| block.raw)
    }

    #[test]
    fn sizes_round_up_to_a_quarter_of_a_power_of_two() {
        let sizes = [0, 1, 256, 257, 320, 321, 4096, 4097, usize::MAX];
        assert_eq!(sizes.map(round_up), [256, 256, 256, 320, 320, 384, 4096, 5120, usize::MAX]);
        assert_eq!(round_up((1 << 30) + 1), (1 << 30) + LARGE_PAGE);
    }

    #[test]
    fn each_rounded_size_has_a_class_of_its_own() {
        for size in 256..100_000 {
            let ((class, largest), (next, _)) = (class_of(size), class_of(size + 1));
            assert_eq!(next, class + usize::from(size == largest), "{size}");
        }
    }

    #[test]
    fn a_block_serves_only_its_own_place_and_class() {
        let mut cache = Cache::new();
        cache.put(block('b', 2048));
        cache.put(block('a', 1000));
        assert_eq!(take(&mut cache, SHARED, 1000), None);
        assert_eq!(take(&mut cache, HOST, 1001), None);
        assert_eq!(take(&mut cache, HOST, 896), None);
        assert_eq!(take(&mut cache, HOST, 999), Some('a'));
        assert_eq!(cache.bytes(), 2048);

        let requests = [(SHARED, 1000), (HOST, 1001), (HOST, 896), (HOST, 999)];
        let served = requests.map(|(place, size)| serves(&block('a', 1000), place, size));
        assert_eq!(served, [false, false, false, true]);
    }

    #[test]
    fn unwanted_blocks_leave_first_and_then_the_stalest_class() {
        let mut cache = Cache::new();
        [block('a', 4096), block('b', 256), block('c', 8192)]
            .into_iter()
            .for_each(|it| cache.put(it));
        cache.put(Block::new('u', 512, None));
        assert_eq!(take(&mut cache, HOST, 512), None);
        let order = String::from_iter(std::iter::from_fn(|| cache.evict(1)).map(|it| it.raw));
        assert_eq!((order.as_str(), cache.bytes()), ("uabc", 0));
    }
}
