//! Finds the origin of each leaked object.
//!
//! The checker only tells how many objects of each backtrace are alive since a checkpoint. The
//! difference between two checkpoints is what was created between them. So halving the list of
//! marks, wherever that difference is not zero, ends at the mark of each object.

use std::collections::HashMap;

use ze_report::{Finding, ObjectKind, Site};

use crate::origin::{self, Mark, Origin};
use crate::suppressions;

/// Past this many questions to the checker, the remaining leaks get no finer origin.
const MOST_QUESTIONS: usize = 2000;

type Place = (Option<ObjectKind>, Vec<Site>);

/// What is alive since `checkpoint`: first the leaks that fail a run, and then the suppressed ones.
pub(crate) fn since(
    checkpoint: u64,
    alive_since: &dyn Fn(u64) -> Vec<Finding>,
) -> (Vec<Finding>, Vec<Finding>) {
    let all = alive_since(0);
    let excuses = suppressions::get().judge(all.iter());
    let mut places = HashMap::new();
    for (leak, _) in all.iter().zip(excuses).filter(|(_, excuse)| excuse.is_none()) {
        let next = places.len();
        places.entry(place(leak)).or_insert(next);
    }
    let alive = if checkpoint == 0 { all } else { alive_since(checkpoint) };
    let (failing, excused): (Vec<_>, _) =
        alive.into_iter().partition(|leak| places.contains_key(&place(leak)));
    match &origin::marks_since(checkpoint)[..] {
        [(_, only)] => (failing.into_iter().map(|leak| only.stamp(leak)).collect(), excused),
        marks => {
            let mut search = Search { alive_since, places, questions: 0, found: Vec::new() };
            search.between(marks, &search.by_place(failing), &search.by_place(Vec::new()));
            (search.found, excused)
        }
    }
}

fn place(leak: &Finding) -> Place {
    (leak.kind, leak.sites.clone())
}

struct Search<'a> {
    alive_since: &'a dyn Fn(u64) -> Vec<Finding>,
    /// The places to look for, numbered.
    places: HashMap<Place, usize>,
    questions: usize,
    found: Vec<Finding>,
}

/// What is alive of each place.
type Alive = Vec<Option<Finding>>;

impl Search<'_> {
    fn by_place(&self, leaks: Vec<Finding>) -> Alive {
        let mut alive: Alive = vec![None; self.places.len()];
        for leak in leaks {
            match self.places.get(&place(&leak)).map(|&number| &mut alive[number]) {
                Some(Some(first)) => first.count += leak.count,
                Some(vacant) => *vacant = Some(leak),
                None => {}
            }
        }
        alive
    }

    /// `start` is alive since the first of `marks`, and `end` since the end of the last.
    fn between(&mut self, marks: &[Mark], start: &Alive, end: &Alive) {
        let mut made = start
            .iter()
            .zip(end)
            .filter_map(|(start, end)| {
                let (leak, later) = (start.as_ref()?, end.as_ref().map_or(0, |later| later.count));
                (leak.count > later).then_some((leak, later))
            })
            .peekable();
        if made.peek().is_none() {
            return;
        }
        if marks.len() > 1 && self.questions < MOST_QUESTIONS {
            self.questions += 1;
            let (first, second) = marks.split_at(marks.len() / 2);
            let middle = self.by_place((self.alive_since)(second[0].0));
            self.between(first, start, &middle);
            return self.between(second, &middle, end);
        }
        let origin = shared_origin(marks);
        self.found.extend(made.map(|(leak, later)| {
            let mut leak = origin.stamp(leak.clone());
            leak.count -= later;
            // The notes are about all of them.
            leak.notes.retain(|_| later == 0);
            leak
        }));
    }
}

fn shared_origin(marks: &[Mark]) -> Origin {
    let mut origin = Origin::clone(&marks[0].1);
    origin.script.retain(|_| marks.len() == 1);
    origin.test.take_if(|test| marks.iter().any(|(_, other)| other.test.as_ref() != Some(test)));
    origin
}
