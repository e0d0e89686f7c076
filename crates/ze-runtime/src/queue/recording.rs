//! Collecting commands as owned values, in place of running them.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use super::{Dependencies, KeptWork, Use, Work};
use crate::event::Signaller;
use crate::memory::Storage;
use crate::progress::{Access, Hazards, Held, Span};
use crate::raw::Flavor;
use crate::sync::Mutex;
use crate::{Context, Error, Event, Result};

#[derive(Debug, Default)]
pub(super) struct Recording(Mutex<Commands>);

/// Commands, with all that they use.
#[derive(Debug, Default)]
pub(super) struct Commands {
    pub(super) work: Vec<KeptWork>,
    /// For each block and kind of access, one span that covers them all.
    pub(super) memory: Vec<(Storage, Span)>,
    /// From the address of a block's hazards to its place in `memory`.
    index: HashMap<(usize, Access), usize>,
    pub(super) images: Vec<(Arc<Hazards>, Access)>,
    pub(super) held: Vec<Held>,
    pub(super) is_indirect: bool,
    pub(super) flushes: bool,
}

impl Recording {
    pub(super) fn add(
        &self,
        context: &Context,
        deps: Dependencies<'_>,
        work: &impl Work,
    ) -> Result<Event> {
        context.shared.check_open()?;
        deps.check(context)?;
        if deps.after.iter().any(|event| !matches!(event.signaller, Signaller::Recorded)) {
            return Err(Error::misuse(
                "a graph cannot wait for an event from outside; wait for it before the replay",
            ));
        }
        let lease = context.shared.events(Flavor::Plain).take(deps.origin)?;
        self.0.lock().add(deps, work.keep());
        Ok(Event { lease, signaller: Signaller::Recorded })
    }

    pub(super) fn take(&self) -> Commands {
        mem::take(&mut *self.0.lock())
    }
}

impl Commands {
    fn add(&mut self, deps: Dependencies<'_>, work: KeptWork) {
        self.work.push(work);
        self.is_indirect |= deps.is_indirect;
        self.flushes |= deps.flushes;
        for used in deps.uses {
            match *used {
                Use::Memory(storage, span) => self.add_memory(storage, span),
                Use::Object(object) if self.held.iter().any(|held| object.is_kept_by(held)) => {}
                Use::Object(object) => self.held.push(object.hold()),
                Use::Order(hazards, access) => {
                    hazards.alias();
                    self.images.push((Arc::clone(hazards), access));
                }
            }
        }
    }

    fn add_memory(&mut self, storage: &Storage, span: Span) {
        let key = (std::ptr::from_ref(storage.hazards()).addr(), span.access);
        let index = *self.index.entry(key).or_insert_with(|| {
            self.memory.push((storage.alias(), span));
            self.memory.len() - 1
        });
        let (_, covering) = &mut self.memory[index];
        (covering.start, covering.end) =
            (covering.start.min(span.start), covering.end.max(span.end));
    }
}
