//! The live objects of an instance, and a memory of the latest dead ones.

use std::any::Any;
use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use ze_report::ObjectKind;

use super::id::TAGS;
use super::pages::Pages;
use super::{Id, Key};
use crate::engine::Uses;
use crate::findings::Site;
use crate::state::State;

/// Older dead handles are still known to be dead, but no longer where they lived and died.
const GRAVES: usize = 1 << 14;

/// The part of an object that depends on its kind.
pub(crate) trait Tracked: Any + Send {
    const KIND: ObjectKind;
}

pub(crate) struct Object {
    /// What has to outlive it: its pool, queue or module, or else its context.
    pub parent: Option<Id>,
    /// `None` for a context, and for a build log.
    pub context: Option<Id>,
    pub created: Site,
    /// The tick of its creation.
    pub born: u64,
    /// Filled by submissions, and emptied as the host sees them complete.
    pub uses: Uses,
    /// The live objects whose parent it is.
    pub(super) children: u64,
    /// The last that was made, which may be dead.
    pub(super) newest_child: Option<Id>,
    pub(super) body: Box<dyn Any + Send>,
}

impl Object {
    pub(crate) fn body<T: Tracked>(&self) -> Option<&T> {
        self.body.downcast_ref()
    }

    pub(crate) fn into_body<T: Tracked>(self) -> Option<T> {
        self.body.downcast().ok().map(|body| *body)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Grave {
    pub id: Id,
    pub created: Site,
    pub destroyed: Site,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    /// The last serial number given out.
    pub made: u64,
    /// Serial numbers up to this one belong to a parent process.
    pub inherited: u64,
    pub live: u64,
    pub peak: u64,
}

#[derive(Default)]
pub(crate) struct Objects {
    live: Pages<Object>,
    graves: VecDeque<Grave>,
    pub(super) counts: [Counts; TAGS],

    /// The parent process's table, to say where an inherited object came from.
    pub(super) parent: Option<Box<Self>>,
}

impl Objects {
    /// The empty table of a child process, whose serial numbers go on from its parent's.
    pub(crate) fn child_of(parent: Self) -> Self {
        let inherit = |Counts { made, .. }| Counts { made, inherited: made, live: 0, peak: 0 };
        Self {
            counts: parent.counts.map(inherit),
            parent: Some(Box::new(parent)),
            ..Self::default()
        }
    }

    pub(super) fn insert(&mut self, instance: u32, kind: ObjectKind, object: Box<Object>) -> Id {
        let counts = &mut self.counts[kind as usize];
        counts.made += 1;
        counts.live += 1;
        counts.peak = counts.peak.max(counts.live);
        let id = Id::new(instance, kind as usize, counts.made);
        if let Some(parent) = object.parent.and_then(|parent| self.get_mut(parent)) {
            parent.children += 1;
            parent.newest_child = Some(id);
        }
        self.live.insert(id, object);
        id
    }

    pub(super) fn remove(&mut self, id: Id, destroyed: Site) -> Option<Box<Object>> {
        let object = self.live.remove(id)?;
        self.counts[id.tag()].live -= 1;
        if let Some(parent) = object.parent.and_then(|parent| self.get_mut(parent)) {
            parent.children -= 1;
        }
        if self.graves.len() == GRAVES {
            self.graves.pop_front();
        }
        self.graves.push_back(Grave { id, created: object.created, destroyed });
        Some(object)
    }

    #[inline]
    pub(crate) fn get(&self, id: Id) -> Option<&Object> {
        self.live.get(id)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: Id) -> Option<&mut Object> {
        self.live.get_mut(id)
    }

    /// The key of `id`, if it is alive and a `T`.
    pub(crate) fn key<T: Tracked>(&self, id: Id) -> Option<Key<T>> {
        self.get(id)?.body::<T>().map(|_| Key::new(id))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Id, &Object)> {
        self.live.iter()
    }

    pub(super) fn grave(&self, id: Id) -> Option<Grave> {
        self.graves.iter().rfind(|grave| grave.id == id).copied()
    }

    /// Where `id` was created, be it alive or lately dead.
    pub(crate) fn created(&self, id: Id) -> Option<Site> {
        self.get(id).map(|object| object.created).or_else(|| Some(self.grave(id)?.created))
    }

    pub(crate) fn live(&self, kind: ObjectKind) -> u64 {
        self.counts[kind as usize].live
    }

    pub(crate) fn peak(&self, kind: ObjectKind) -> u64 {
        self.counts[kind as usize].peak
    }
}

const KEPT_ALIVE: &str = "a key is not kept across a wait or a destroy";

impl<T: Tracked> Index<Key<T>> for State {
    type Output = T;

    fn index(&self, key: Key<T>) -> &T {
        self.objects.get(key.id).and_then(Object::body).expect(KEPT_ALIVE)
    }
}

impl<T: Tracked> IndexMut<Key<T>> for State {
    fn index_mut(&mut self, key: Key<T>) -> &mut T {
        self.objects.get_mut(key.id).and_then(|it| it.body.downcast_mut()).expect(KEPT_ALIVE)
    }
}

impl State {
    /// The part of a live object that every kind has.
    pub(crate) fn object<T>(&self, key: Key<T>) -> &Object {
        self.objects.get(key.id).expect(KEPT_ALIVE)
    }
}
