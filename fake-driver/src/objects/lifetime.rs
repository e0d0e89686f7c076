//! Creating, resetting and destroying objects, and the rules that say when that is too early.

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use super::{Id, Key, Object, Tracked};
use crate::call::{Layer, Outcome};
use crate::engine::{Use, Uses};
use crate::findings::{Draft, a};
use crate::functions::FunctionId;
use crate::state::State;

impl State {
    /// Makes an object that `parent` has to outlive, and counts the current call in the balance.
    pub(crate) fn create<T: Tracked>(&mut self, parent: impl Into<Id>, body: T) -> Outcome<Key<T>> {
        self.create_counted(Some(parent.into()), self.current.function, body)
    }

    /// Like [`Self::create`], with no parent or under another name in the balance.
    pub(crate) fn create_counted<T: Tracked>(
        &mut self,
        parent: Option<Id>,
        function: FunctionId,
        body: T,
    ) -> Outcome<Key<T>> {
        if let Some(&cap) = self.settings.caps.get(&T::KIND)
            && self.objects.live(T::KIND) >= cap
        {
            let cause = format!("the cap of {cap} live objects of kind {} is reached", T::KIND);
            return Err(self.fail(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, &cause));
        }
        self.functions[function].in_balance += 1;
        Ok(self.create_uncounted(parent, body))
    }

    /// Makes an object that is the driver's own.
    pub(crate) fn create_uncounted<T: Tracked>(&mut self, parent: Option<Id>, body: T) -> Key<T> {
        let context = parent.map(|id| self.objects.get(id).and_then(|it| it.context).unwrap_or(id));
        let (created, born) = (self.here(), self.next_tick());
        let (uses, body) = (Uses::default(), Box::new(body));
        let object =
            Object { parent, context, created, born, uses, children: 0, newest_child: None, body };
        Key::new(self.objects.insert(self.instance, T::KIND, Box::new(object)))
    }

    /// Destroys what `handle` names, with every check, and returns what is left of it.
    pub(crate) fn destroy<T: Tracked>(&mut self, handle: impl Handle) -> Outcome<Box<Object>> {
        let id = self.find_to_destroy::<T>(handle)?.id;
        if self.objects.get(id).is_some_and(|object| object.children > 0) {
            self.report_children(id)?;
        }
        self.check_idle(id, Rule::DestroyInFlight);
        if matches!(T::KIND, ObjectKind::Queue | ObjectKind::CommandList) {
            self.close_stream(id);
        }
        self.remove(id)
    }

    /// Destroys a live object with no check, and counts the current call in the balance.
    pub(crate) fn remove(&mut self, id: Id) -> Outcome<Box<Object>> {
        let site = self.here();
        self.functions[self.current.function].in_balance += 1;
        self.objects.remove(id, site).ok_or(ZE_RESULT_ERROR_INVALID_NULL_HANDLE)
    }

    /// The latest use of `id` that the host has not seen complete.
    pub(crate) fn unseen_use(&mut self, id: Id) -> Option<Use> {
        self.objects.get_mut(id)?.uses.latest_unseen(self.engine.host()).cloned()
    }

    /// Reports under `rule`, which is about destroying or resetting, if `id` may still be in use.
    pub(crate) fn check_idle(&mut self, id: Id, rule: Rule) {
        let user = match id.kind() {
            Some(ObjectKind::Context) => self.engine.unseen_use_in(id),
            _ => self.unseen_use(id),
        };
        if let Some(user) = user {
            self.report_busy(id, rule, &user);
        }
    }

    #[cold]
    fn report_busy(&mut self, id: Id, rule: Rule, user: &Use) {
        let (verb, label) = match rule {
            Rule::ResetInFlight => ("reset", "reset at"),
            _ => ("destroyed", "destroyed at"),
        };
        let what = &user.work.what;
        let message = format!("{} was {verb} while {what} may still use it", a(id.noun()));
        let draft = Draft::new(rule, message).site(label, self.here());
        let help = format!("wait for {} first", user.work.stream);
        self.report_in_flight(self.with_life(draft, id).help(help), user);
    }

    /// Reports `draft` with the story of `user`, unless a failed wait has left no way to see it end.
    pub(crate) fn report_in_flight(&mut self, draft: Draft, user: &Use) {
        if user.work.submitted > self.abandoned_until {
            self.report(user.work.with_origin(draft).note(user.to_string()));
        }
    }

    #[cold]
    fn report_children(&mut self, id: Id) -> Outcome {
        let is_memory = |child: &Id| child.kind() == Some(ObjectKind::Memory);
        let Some(&Object { children, newest_child, .. }) = self.objects.get(id) else {
            return Ok(());
        };
        // Memory comes last, since Intel's layer lets only that outlive its context.
        let search = || {
            let children = self.objects.iter().filter(|(_, object)| object.parent == Some(id));
            children.map(|(child, _)| child).min_by_key(|child| (is_memory(child), *child))
        };
        let at_hand =
            newest_child.filter(|child| !is_memory(child) && self.objects.get(*child).is_some());
        let Some(child) = at_hand.or_else(search) else { return Ok(()) };
        let rule = match id.kind() {
            Some(ObjectKind::Context) => Rule::ContextBeforeChild,
            _ => Rule::ParentBeforeChild,
        };
        let message = format!("{} was destroyed before {} of it", a(id.noun()), a(child.noun()));
        let draft = Draft::new(rule, message).site("destroyed at", self.here());
        let draft = self.with_life(draft, id).object(child);
        let draft = draft
            .site("child created at", self.objects.created(child))
            .note(format!("{child} is alive; {id} has {children} live in all"))
            .help(format!("destroy everything in {id} first"));
        if is_memory(&child) {
            self.report(draft);
            return Ok(());
        }
        self.tolerate(draft, Layer::HandleLifetime, ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE)
    }
}
