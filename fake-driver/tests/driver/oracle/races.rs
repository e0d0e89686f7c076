//! The races of the model, and what can be demanded of the fake's.
//!
//! Every `data-race` has to name two commands that race, and bytes that they race on.
//!
//! Not every race is reported. The fake checks commands in some order that agrees with
//! happens-before, reports at most one race for each, and lets a write take the place of the
//! earlier accesses to its bytes. Say that A and B race on a byte, and that B is checked second
//! and finds nothing. Then a write W to that byte has taken A's place, and W happens before B.
//! A does not happen before W, or it would before B, so W races with A. Call such a W a *cover* of
//! B. The demand follows:
//!
//! - Of two commands that race on a byte where neither has a cover, one is in a finding.
//! - Where it is known that B was checked second, and B has no cover, B is in a finding.
//!
//! The first race on each byte has no cover. So no byte with a race goes without a finding about a
//! command that races on it, and two commands that race only with each other are reported as a pair.

use std::collections::BTreeSet;

use ze_report::Finding;

use super::model::{Model, Submission};
use super::program::{Access, SIZE};
use crate::places::place_of;

/// Two submissions, the earlier first, that nothing orders and that conflict on these bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Race {
    pair: [Submission; 2],
    buffer: usize,
    bytes: u128,
}

/// The races whose later submission is number `first` or above.
pub(super) fn races_from(model: &Model, first: usize) -> Vec<Race> {
    let mut races = Vec::new();
    for (index, &later) in model.submissions.iter().enumerate().skip(first) {
        for (access, rows) in model.known_accesses(later) {
            let earlier = model.submissions[..index].iter();
            for &earlier in earlier.filter(|&&earlier| is_unordered(model, earlier, later)) {
                let conflicts = |other| access != other || other == Access::Write;
                let bytes = rows.bytes() & touched(model, earlier, rows.buffer, conflicts);
                if bytes != 0 {
                    races.push(Race { pair: [earlier, later], buffer: rows.buffer, bytes });
                }
            }
        }
    }
    races
}

fn is_unordered(model: &Model, one: Submission, other: Submission) -> bool {
    !model.precedes(one, other) && !model.precedes(other, one)
}

fn touched(model: &Model, by: Submission, buffer: usize, counts: impl Fn(Access) -> bool) -> u128 {
    let accesses = model.known_accesses(by).into_iter();
    let accesses = accesses.filter(|&(access, rows)| rows.buffer == buffer && counts(access));
    accesses.fold(0, |bytes, (_, rows)| bytes | rows.bytes())
}

/// The bytes of `buffer` where `later` has a cover against `rival`.
fn covered(model: &Model, buffer: usize, later: Submission, rival: Submission) -> u128 {
    let covers = (model.submissions.iter())
        .filter(|&&cover| model.precedes(cover, later) && is_unordered(model, cover, rival));
    covers.fold(0, |bytes, &it| bytes | touched(model, it, buffer, |it| it == Access::Write))
}

/// `is_eager` says that commands were checked as soon as nothing blocked them.
pub(super) fn compare(model: &Model, findings: &[&Finding], is_eager: bool) {
    let mut races = races_from(model, 0);
    races.retain(|race| !race.pair.iter().any(|&it| model.is_blocked(it)));

    let mut accused = BTreeSet::new();
    for finding in findings {
        let (pair, buffer, bytes) = read(finding).expect("a race has two sites and its bytes");
        let is_it = |race: &Race| {
            let appended = race.pair.map(|it| it.appended);
            appended == pair && race.buffer == buffer && bytes != 0 && bytes & !race.bytes == 0
        };
        assert!(races.iter().any(is_it), "commands {pair:?} have no such race: {finding:?}");
        accused.extend(pair);
    }

    for race @ Race { pair: [first, second], buffer, bytes } in races {
        if accused.contains(&second.appended) {
            continue;
        }
        let mut bare = bytes & !covered(model, buffer, second, first);
        if !(is_eager && first.was_unblocked) {
            bare &= !covered(model, buffer, first, second);
            bare *= u128::from(!accused.contains(&first.appended));
        }
        assert!(bare == 0, "no finding for {race:x?}");
    }
}

/// The two commands of a finding, its buffer and its bytes.
fn read(finding: &Finding) -> Option<([usize; 2], usize, u128)> {
    let pair = [place_of(finding, "first appended at")?, place_of(finding, "second appended at")?];
    let note = finding.notes.iter().find_map(|note| note.strip_prefix("both touch bytes "))?;
    let (start, end) = note.split(' ').next()?.split_once("..")?;
    let range = start.parse::<usize>().ok()?..end.parse().ok().filter(|&end| end <= SIZE)?;
    Some((pair, place_of(finding, "allocated at")?, range.map(|byte| 1 << byte).sum()))
}
