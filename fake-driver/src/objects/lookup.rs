//! From a handle to a live object, or to the finding that says why not.

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use super::id::tag_noun;
use super::table::Counts;
use super::{Id, Key, Tracked};
use crate::call::Outcome;
use crate::findings::{Draft, Site, a};
use crate::state::State;

/// What Intel's validation layer returns for any handle that it does not know.
const BAD_HANDLE: ze_result_t = ZE_RESULT_ERROR_INVALID_NULL_HANDLE;

/// The labels for where an object began and ended.
pub(super) fn labels(id: Id) -> (&'static str, &'static str) {
    match id.kind() {
        Some(ObjectKind::Memory) => ("allocated at", "freed at"),
        _ => ("created at", "destroyed at"),
    }
}

impl State {
    /// The object that a call is about to use.
    pub(crate) fn find<T: Tracked>(&mut self, handle: impl Handle) -> Outcome<Key<T>> {
        self.find_id(handle, T::KIND).map(Key::new)
    }

    /// Like [`Self::find`], for when only the kind matters.
    pub(crate) fn find_id(&mut self, handle: impl Handle, kind: ObjectKind) -> Outcome<Id> {
        let id = self.identify(handle, kind as usize)?;
        if self.check_usable(id) { Ok(id) } else { Err(BAD_HANDLE) }
    }

    /// Like [`Self::find`], for a handle that may be null.
    pub(crate) fn find_optional<T: Tracked>(
        &mut self,
        handle: impl Handle,
    ) -> Outcome<Option<Key<T>>> {
        (!handle.is_null()).then(|| self.find(handle)).transpose()
    }

    /// The object that a call is about to destroy. Its context may be gone.
    pub(crate) fn find_to_destroy<T: Tracked>(&mut self, handle: impl Handle) -> Outcome<Key<T>> {
        let id = self.identify(handle, T::KIND as usize)?;
        match self.objects.get(id) {
            Some(_) => Ok(Key::new(id)),
            None => Err(self.destroyed_twice(id, BAD_HANDLE)),
        }
    }

    pub(crate) fn destroyed_twice(&mut self, id: Id, result: ze_result_t) -> ze_result_t {
        let (verb, label) = match id.kind() {
            Some(ObjectKind::Memory) => ("freed", "freed again at"),
            _ => ("destroyed", "destroyed again at"),
        };
        let draft = Draft::new(Rule::DoubleDestroy, format!("{} was {verb} twice", a(id.noun())));
        let draft = draft.site(label, self.here()).help("give it one owner, who releases it once");
        self.refuse(self.with_life(draft, id), result)
    }

    /// Whether `id` is alive. It reports a dead object, and one whose context is gone.
    pub(crate) fn check_usable(&mut self, id: Id) -> bool {
        self.check_recorded(id, None)
    }

    /// Like [`Self::check_usable`], for what a command of a list names that was appended at a site.
    #[inline]
    pub(crate) fn check_recorded(&mut self, id: Id, appended: Option<Site>) -> bool {
        let object = self.objects.get(id);
        let is_alive = object.is_some();
        let dead_context =
            object.and_then(|it| it.context).filter(|&it| self.objects.get(it).is_none());
        if !is_alive || dead_context.is_some() {
            self.report_unusable(id, dead_context, appended);
        }
        is_alive
    }

    #[cold]
    fn report_unusable(&mut self, id: Id, dead_context: Option<Id>, appended: Option<Site>) {
        let after = match (dead_context, id.kind()) {
            (Some(_), _) => "its context was destroyed",
            (None, Some(ObjectKind::Memory)) => "it was freed",
            (None, _) => "it was destroyed",
        };
        let problem = format!("{} was used after {after}", a(id.noun()));
        let draft = self.misuse(Rule::UseAfterDestroy, problem).site("appended at", appended);
        let mut draft = self.with_life(draft, id).help("release it only after its last use");
        if let Some(context) = dead_context {
            let destroyed = self.objects.grave(context).map(|grave| grave.destroyed);
            draft = draft.object(context).site("context destroyed at", destroyed);
            draft = draft.help("destroy the context last");
        }
        self.report(draft);
    }

    /// Adds `id` to a finding, with where it was destroyed and created.
    pub(crate) fn with_life(&self, draft: Draft, id: Id) -> Draft {
        let (begin, end) = labels(id);
        match self.objects.get(id) {
            Some(object) => draft.object(id).site(begin, object.created),
            None => {
                let grave = self.objects.grave(id);
                let draft = draft.object(id).site(end, grave.map(|grave| grave.destroyed));
                draft.site(begin, grave.map(|grave| grave.created))
            }
        }
    }

    /// Reports `id` unless it belongs to `context`. Intel's driver does not mind.
    pub(crate) fn check_context(&mut self, id: Id, context: Id) {
        let owner = self.objects.get(id).and_then(|object| object.context);
        let Some(owner) = owner.filter(|&it| it != context && self.objects.get(it).is_some())
        else {
            return;
        };
        let problem = format!("{} belongs to another context", a(id.noun()));
        let draft = self.misuse(Rule::WrongContext, problem);
        let draft = self.with_life(draft, id).note(format!("{id} is of {owner}, not of {context}"));
        self.report(draft.help("make every object of one operation in the same context"));
    }

    /// The object that `handle` names, dead or alive, if this instance made it with this tag.
    #[inline]
    pub(super) fn identify(&mut self, handle: impl Handle, tag: usize) -> Outcome<Id> {
        let Counts { made, inherited, .. } = self.objects.counts[tag];
        let is_own = |id: &Id| {
            (id.instance(), id.tag()) == (self.instance, tag)
                && (inherited + 1..=made).contains(&id.serial())
        };
        Id::decode(handle.addr()).filter(is_own).map_or_else(|| self.identify_odd(handle, tag), Ok)
    }

    /// [`Self::identify`] for a driver or a device, or for a handle with something wrong.
    fn identify_odd(&mut self, handle: impl Handle, tag: usize) -> Outcome<Id> {
        let wanted = tag_noun(tag);
        if handle.is_null() {
            return Err(self.invalid(BAD_HANDLE, format!("the {wanted} handle is null")));
        }
        let Some(id) = Id::decode(handle.addr()).filter(|id| id.instance() == self.instance) else {
            return Err(self.unknown_handle(tag));
        };
        if id.tag() != tag {
            let problem = format!("{} was given in place of {}", a(id.noun()), a(wanted));
            let draft = self.misuse(Rule::InvalidArgument, problem);
            return Err(self.refuse(self.with_life(draft, id), BAD_HANDLE));
        }
        let made = self.objects.counts[tag].made;
        let is_inherited = match id.kind() {
            None => self.objects.parent.is_some() && !self.is_initialized,
            Some(_) if (1..=made).contains(&id.serial()) => true,
            Some(_) => return Err(self.unknown_handle(tag)),
        };
        if is_inherited { Err(self.used_after_fork(id)) } else { Ok(id) }
    }

    pub(super) fn unknown_handle(&mut self, tag: usize) -> ze_result_t {
        let problem = format!("the {} handle is not one that this driver made", tag_noun(tag));
        self.invalid(BAD_HANDLE, problem)
    }

    pub(crate) fn used_after_fork(&mut self, id: Id) -> ze_result_t {
        let problem = format!("a child process used its parent's {}", id.noun());
        let created = self.objects.parent.as_ref().and_then(|parent| parent.created(id));
        let draft =
            self.misuse(Rule::UsedAfterFork, problem).object(id).site(labels(id).0, created);
        let help = "initialise Level Zero again in the child, or start the child with exec";
        self.refuse(draft.help(help), BAD_HANDLE)
    }
}
