//! Making events, in as few of the driver's pools as possible.

use std::sync::{Arc, Weak};

use crate::Result;
use crate::ledger::Origin;
use crate::raw::{Flavor, RawContext, RawEvent, RawEventPool};

/// Where new events come from.
#[cfg_attr(test, mockall::automock(type Pool = u32; type Event = u32;))]
pub(super) trait PoolSource {
    type Pool;
    type Event;

    fn create_pool(&self, origin: Origin) -> Result<Arc<Self::Pool>>;

    /// None if the pool is full.
    fn create_event(&self, pool: &Arc<Self::Pool>, origin: Origin) -> Result<Option<Self::Event>>;
}

#[derive(Debug)]
pub(super) struct Pools {
    context: Arc<RawContext>,
    flavor: Flavor,
    size: u32,
}

/// Fills the pools that exist before it makes another. Only events keep a pool alive.
#[derive(Debug)]
pub(super) struct PoolAllocator<S: PoolSource> {
    source: S,
    /// The one that last had room comes last.
    pools: Vec<Weak<S::Pool>>,
}

impl PoolSource for Pools {
    type Pool = RawEventPool;
    type Event = RawEvent;

    fn create_pool(&self, origin: Origin) -> Result<Arc<RawEventPool>> {
        RawEventPool::create(&self.context, self.flavor, self.size, origin)
    }

    fn create_event(&self, pool: &Arc<RawEventPool>, origin: Origin) -> Result<Option<RawEvent>> {
        pool.create_event(origin)
    }
}

impl PoolAllocator<Pools> {
    pub(super) fn new(context: &Arc<RawContext>, flavor: Flavor, size: u32) -> Self {
        Self { source: Pools { context: Arc::clone(context), flavor, size }, pools: Vec::new() }
    }
}

impl<S: PoolSource> PoolAllocator<S> {
    pub(super) fn create_event(&mut self, origin: Origin) -> Result<S::Event> {
        loop {
            for index in (0..self.pools.len()).rev() {
                let Some(pool) = self.pools[index].upgrade() else { continue };
                if let Some(event) = self.source.create_event(&pool, origin)? {
                    self.pools[index..].rotate_left(1);
                    return Ok(event);
                }
            }
            self.pools.retain(|pool| pool.strong_count() > 0);
            let pool = self.source.create_pool(origin)?;
            self.pools.push(Arc::downgrade(&pool));
            if let Some(event) = self.source.create_event(&pool, origin)? {
                return Ok(event);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::panic::Location;

    use super::*;
    use crate::Error;

    /// An allocator whose pools are numbers. `room` says which of them accept an event.
    fn allocator(pools: &[Arc<u32>], room: fn(u32) -> bool) -> PoolAllocator<MockPoolSource> {
        let mut source = MockPoolSource::new();
        source.expect_create_event().returning(move |pool, _| Ok(room(**pool).then_some(**pool)));
        PoolAllocator { source, pools: pools.iter().map(Arc::downgrade).collect() }
    }

    #[test]
    fn a_vacancy_in_an_old_pool_is_filled_before_a_pool_is_made() {
        let pools = [1, 2, 3].map(Arc::new);
        let mut allocator = allocator(&pools, |pool| pool == 1);
        allocator.source.expect_create_pool().never();
        assert_eq!(allocator.create_event(Location::caller()).unwrap(), 1);
        assert_eq!(allocator.pools.last().unwrap().upgrade().as_deref(), Some(&1));
    }

    #[test]
    fn a_pool_is_made_when_all_are_full_and_dead_ones_are_forgotten() {
        let mut pools = vec![Arc::new(1), Arc::new(2)];
        let mut allocator = allocator(&pools, |pool| pool == 3);
        pools.pop();
        allocator.source.expect_create_pool().once().returning(|_| Ok(Arc::new(3)));
        assert_eq!(allocator.create_event(Location::caller()).unwrap(), 3);
        assert_eq!(Vec::from_iter(allocator.pools.iter().map(Weak::strong_count)), [1, 0]);
    }

    #[test]
    fn a_pool_that_cannot_be_made_leaves_no_trace() {
        let mut allocator = allocator(&[], |_| true);
        allocator.source.expect_create_pool().once().returning(|_| Err(Error::closed()));
        assert!(allocator.create_event(Location::caller()).is_err());
        assert!(allocator.pools.is_empty());
    }
}
