//! As many distinct call stacks as a test needs, so that findings are not merged and say which
//! call they are about.

use std::hint::black_box;

use ze_report::Finding;

/// Calls `body` through one frame for each binary digit of `place`.
#[inline(always)]
pub(crate) fn at_place(place: usize, body: &mut dyn FnMut()) {
    match place {
        0 => body(),
        _ if place.is_multiple_of(2) => digit_zero(place / 2, body),
        _ => digit_one(place / 2, body),
    }
}

#[inline(never)]
fn digit_zero(rest: usize, body: &mut dyn FnMut()) {
    at_place(rest, body);
    // This keeps the frame on the stack, and the two functions apart.
    black_box(0);
}

#[inline(never)]
fn digit_one(rest: usize, body: &mut dyn FnMut()) {
    at_place(rest, body);
    black_box(1);
}

/// The place that [`at_place`] had for the site with this label.
pub(crate) fn place_of(finding: &Finding, label: &str) -> Option<usize> {
    let site = finding.sites.iter().find(|site| site.label == label)?;
    let names = site.frames.iter().filter_map(|frame| frame.function.as_deref());
    let digits = names
        .filter_map(|name| ["digit_zero", "digit_one"].iter().position(|it| name.ends_with(it)));
    Some(digits.fold(0, |place, digit| 2 * place + digit))
}
