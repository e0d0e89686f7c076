//! The live objects, and a memory of the latest dead ones.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use ze_report::ObjectKind;

use super::kinds::{Body, Tracked};
use super::pages::{KINDS, Pages};
use crate::names::{Id, Site};
use crate::order::Uses;

/// Older dead objects are still known to be dead, but no longer where they lived and died.
const GRAVES: usize = 1 << 14;

#[derive(Debug)]
pub struct Object {
    /// The driver's own handle, or for memory its address.
    pub handle: usize,
    /// What has to outlive it: its pool, queue or module, or else its context.
    pub parent: Option<Id>,
    /// `None` for a context, and for a build log.
    pub context: Option<Id>,
    pub created: Site,
    /// The tick of its creation.
    pub born: u64,
    /// Filled by submissions, and emptied as the host sees them complete.
    pub(super) uses: Uses,
    /// The live objects whose parent it is.
    children: u64,
    /// The last of them to be made, which may be dead.
    newest_child: Option<Id>,
    /// Whether the driver still has a child of it, whose destruction was not passed on.
    pub(crate) has_withheld_child: bool,
    /// Whether a thread has gone to a real driver to destroy it, which may have reused its handle.
    pub(crate) is_ending: bool,
    body: Body,
}

impl Object {
    #[inline]
    pub fn body<T: Tracked>(&self) -> Option<&T> {
        T::of(&self.body)
    }

    pub(crate) fn children(&self) -> u64 {
        self.children
    }
}

/// An object of type `T` that was alive when it was looked up. It indexes [`Objects`].
///
/// It is not kept across a call of the driver, a wait or a destroy.
#[derive(Debug)]
pub struct Key<T> {
    pub id: Id,
    kind: PhantomData<fn() -> T>,
}

impl<T> Key<T> {
    #[inline]
    pub(crate) fn new(id: Id) -> Self {
        Self { id, kind: PhantomData }
    }
}

impl<T> Clone for Key<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Key<T> {}

/// Who made an object, alive or dead.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Provenance {
    ThisProcess,
    ParentProcess,
    Nobody,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Grave {
    id: Id,
    pub created: Site,
    pub destroyed: Site,
}

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    /// The last serial number given out.
    made: u64,
    /// Serial numbers up to this one belong to a parent process.
    inherited: u64,
    live: u64,
    peak: u64,
}

#[derive(Debug, Default)]
pub struct Objects {
    live: Pages<Object>,
    graves: VecDeque<Grave>,
    counts: [Counts; KINDS],
    /// The parent process's table, to say where an inherited object came from.
    of_parent: Option<Box<Self>>,
}

impl Objects {
    /// The empty table of a child process, whose serial numbers go on from its parent's.
    pub(super) fn child_of(parent: Self) -> Self {
        let inherit = |Counts { made, .. }| Counts { made, inherited: made, live: 0, peak: 0 };
        let (counts, of_parent) = (parent.counts.map(inherit), Some(Box::new(parent)));
        Self { counts, of_parent, ..Self::default() }
    }

    /// The table of the process that this one was forked from.
    pub(crate) fn of_parent(&self) -> Option<&Self> {
        self.of_parent.as_deref()
    }

    /// What the next object of a kind will be called.
    #[inline]
    pub fn next_id(&self, kind: ObjectKind) -> Id {
        Id::new(kind, self.counts[kind as usize].made + 1)
    }

    /// A name that no object will have, for something that the driver keeps to itself.
    pub(crate) fn reserve_id(&mut self, kind: ObjectKind) -> Id {
        let id = self.next_id(kind);
        self.counts[kind as usize].made += 1;
        id
    }

    #[inline]
    pub(crate) fn provenance(&self, id: Id) -> Provenance {
        let Counts { made, inherited, .. } = self.counts[id.kind_index()];
        match id.serial() {
            serial if serial == 0 || serial > made => Provenance::Nobody,
            serial if serial <= inherited => Provenance::ParentProcess,
            _ => Provenance::ThisProcess,
        }
    }

    /// Adds the object of [`Self::next_id`], which was made at a place and a tick.
    #[inline]
    pub(crate) fn insert<T: Tracked>(
        &mut self,
        handle: usize,
        parent: Option<Id>,
        (created, born): (Site, u64),
        body: T,
    ) -> Key<T> {
        let id = self.next_id(T::KIND);
        let counts = &mut self.counts[T::KIND as usize];
        counts.made += 1;
        counts.live += 1;
        counts.peak = counts.peak.max(counts.live);
        let mut context = parent;
        if let Some(parent) = parent.and_then(|parent| self.get_mut(parent)) {
            parent.children += 1;
            parent.newest_child = Some(id);
            context = parent.context.or(context);
        }
        let object = Object {
            handle,
            parent,
            context,
            created,
            born,
            uses: Uses::default(),
            children: 0,
            newest_child: None,
            has_withheld_child: false,
            is_ending: false,
            body: body.into_body(),
        };
        self.live.insert(id, Box::new(object));
        Key::new(id)
    }

    #[inline]
    pub(crate) fn remove(&mut self, id: Id, destroyed: Site) -> Option<Box<Object>> {
        let object = self.live.remove(id)?;
        self.counts[id.kind_index()].live -= 1;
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
    pub fn get(&self, id: Id) -> Option<&Object> {
        self.live.get(id)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: Id) -> Option<&mut Object> {
        self.live.get_mut(id)
    }

    /// The body of `id`, if it is alive and a `T`.
    #[inline]
    pub fn body<T: Tracked>(&self, id: Id) -> Option<&T> {
        self.get(id)?.body()
    }

    #[inline]
    pub fn body_mut<T: Tracked>(&mut self, id: Id) -> Option<&mut T> {
        T::of_mut(&mut self.get_mut(id)?.body)
    }

    /// The key of `id`, if it is alive and a `T`.
    #[inline]
    pub fn key<T: Tracked>(&self, id: Id) -> Option<Key<T>> {
        self.body::<T>(id).map(|_| Key::new(id))
    }

    /// The part of a live object that every kind has.
    #[inline]
    pub fn object<T>(&self, key: Key<T>) -> &Object {
        self.get(key.id).expect(KEPT_ALIVE)
    }

    /// Whether `id` is alive, and so is its context.
    #[inline]
    pub(crate) fn is_usable(&self, id: Id) -> bool {
        self.get(id).is_some_and(|it| it.context.is_none_or(|context| self.get(context).is_some()))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Id, &Object)> {
        self.live.iter()
    }

    /// A live child of `id`, which is memory only if no other is left.
    pub(crate) fn a_child_of(&self, id: Id) -> Option<Id> {
        let is_memory = |child: &Id| child.kind() == ObjectKind::Memory;
        let parent = self.get(id).filter(|parent| parent.children > 0)?;
        let newest = parent.newest_child.filter(|it| !is_memory(it) && self.get(*it).is_some());
        newest.or_else(|| {
            let children = self.iter().filter(|(_, object)| object.parent == Some(id));
            children.map(|(child, _)| child).min_by_key(|child| (is_memory(child), *child))
        })
    }

    pub(crate) fn grave(&self, id: Id) -> Option<Grave> {
        self.graves.iter().rfind(|grave| grave.id == id).copied()
    }

    /// Where `id` was created, be it alive or lately dead.
    pub(crate) fn created(&self, id: Id) -> Option<Site> {
        self.get(id).map(|object| object.created).or_else(|| Some(self.grave(id)?.created))
    }

    #[inline]
    pub(crate) fn live(&self, kind: ObjectKind) -> u64 {
        self.counts[kind as usize].live
    }

    pub(crate) fn peak(&self, kind: ObjectKind) -> u64 {
        self.counts[kind as usize].peak
    }
}

const KEPT_ALIVE: &str = "a key is not kept across a call of the driver, a wait or a destroy";

impl<T: Tracked> Index<Key<T>> for Objects {
    type Output = T;

    #[inline]
    fn index(&self, key: Key<T>) -> &T {
        self.body(key.id).expect(KEPT_ALIVE)
    }
}

impl<T: Tracked> IndexMut<Key<T>> for Objects {
    #[inline]
    fn index_mut(&mut self, key: Key<T>) -> &mut T {
        self.body_mut(key.id).expect(KEPT_ALIVE)
    }
}
