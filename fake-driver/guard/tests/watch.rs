//! What a program can and cannot do with claimed bytes, asked through the kernel.

use std::iter::once;
use std::ops::Range;
use std::ptr;

use ze_guard::{Delivery, Home, Index, Limit, Role, Watch, pages};
use ze_validate::system::foreign;

/// A watch, and the start of `count` pages of zeroes.
fn watch_over(count: usize) -> (Watch<u32>, usize) {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping touches nothing that exists.
    let start = unsafe { libc::mmap(ptr::null_mut(), count * pages::size(), access, flags, -1, 0) };
    (Watch::new(Box::leak(Box::new(Index::new()))), start.expose_provenance())
}

fn claim(watch: &mut Watch<u32>, owner: u32, role: Role, bytes: Range<usize>) {
    watch.claim(owner, (role, Delivery::Late), once(bytes), None);
    watch.settle();
}

fn end(watch: &mut Watch<u32>, owner: u32) {
    watch.end(|claim| claim.owner == owner);
    watch.settle();
}

fn load(address: usize) -> Option<u8> {
    let mut byte = [0];
    foreign::read(address, &mut byte).then_some(byte[0])
}

fn store(address: usize, byte: u8) -> bool {
    foreign::write(address, &[byte])
}

#[test]
fn only_pages_that_are_claimed_from_end_to_end_are_guarded() {
    let (page, (mut watch, start)) = (pages::size(), watch_over(3));
    claim(&mut watch, 1, Role::Write, start + 8..start + 2 * page + 8);
    assert_eq!([0, 1, 2].map(|it| load(start + it * page)), [Some(0), None, Some(0)]);
    claim(&mut watch, 2, Role::Read, start..start + 8);
    assert!(load(start).is_some() && !store(start, 1));
    end(&mut watch, 1);
    assert!(store(start + 8, 1) && store(start + page, 1));
    end(&mut watch, 2);
    assert!(watch.take_changes().is_empty());
}

#[test]
fn the_bytes_after_an_allocation_do_not_keep_its_page_open() {
    let (mut watch, start) = watch_over(1);
    let home = Some(Home::Pages { end: start + 64 });
    watch.claim(1, (Role::Write, Delivery::Late), once(start..start + 63), home);
    watch.settle();
    assert_eq!(load(start), Some(0));
    watch.claim(2, (Role::Write, Delivery::Late), once(start + 63..start + 64), home);
    watch.settle();
    assert_eq!(load(start), None);
}

#[test]
fn a_change_is_found_among_idle_neighbours() {
    let (mut watch, start) = watch_over(1);
    claim(&mut watch, 1, Role::Read, start + 8..start + 16);
    claim(&mut watch, 2, Role::Read, start + 32..start + 48);
    assert!([7, 16, 40].into_iter().all(|offset| store(start + offset, 1)));
    end(&mut watch, 1);
    let changes =
        Vec::from_iter(watch.take_changes().into_iter().map(|it| (it.claim.owner, it.bytes)));
    assert_eq!(changes, [(2, start + 40..start + 41)]);
    assert!(watch.claims().is_empty());
}

#[test]
fn what_the_device_writes_shows_only_when_its_claim_ends() {
    let (mut watch, start) = watch_over(1);
    store(start, 1);
    for round in [2, 3] {
        watch.pin(0, start..start + 64);
        assert_eq!(load(start), Some(round - 1));
        store(start, round);
        watch.unpin(0);
        claim(&mut watch, 1, Role::Write, start..start + 4);
        assert_eq!(load(start), Some(1));
    }
    store(start + 4, 9);
    end(&mut watch, 1);
    assert_eq!((load(start), load(start + 4)), (Some(3), Some(9)));
    assert!(watch.take_changes().is_empty() && !watch.is_withholding());
}

#[test]
fn pinned_pages_stay_open() {
    let (mut watch, start) = watch_over(1);
    watch.pin(7, start..start + 1);
    claim(&mut watch, 1, Role::Write, start..start + pages::size());
    assert_eq!(load(start), Some(0));
    watch.unpin(7);
    watch.settle();
    assert_eq!(load(start), None);
}

#[test]
fn constant_memory_stays_constant() {
    let (mut watch, start) = watch_over(1);
    let page = start..start + pages::size();
    // SAFETY: the page is this test's.
    unsafe { pages::allow(page.clone(), pages::Allowed::Reading) };
    claim(&mut watch, 1, Role::Read, page);
    end(&mut watch, 1);
    assert!(!store(start, 1));
}

#[test]
fn too_many_claims_are_told_of() {
    let (mut watch, start) = watch_over(2);
    for offset in 0..4097 {
        assert_eq!(watch.take_limit(), None);
        watch.claim(
            0,
            (Role::Read, Delivery::Late),
            once(start + offset..start + offset + 1),
            None,
        );
    }
    assert_eq!(watch.take_limit(), Some(Limit::Room));
}

/// The device always sees the bytes of a plain array, and so does the host where nothing writes.
#[test]
fn a_correct_program_never_notices() {
    let (size, (mut watch, start)) = (4 * pages::size(), watch_over(4));
    let (mut random, mut model) = (fastrand::Rng::with_seed(1), vec![0; size]);
    for step in 0..3000 {
        let (offset, longest) = (random.usize(..size), [16, size][random.usize(..2)]);
        let length = random.usize(1..=longest.min(size - offset));
        let (range, value) = (start + offset..start + offset + length, random.u8(..));
        let claimed = watch.claims().iter().filter(|it| it.first_in(&range).is_some());
        let (strongest, mut seen) = (claimed.map(|it| it.role).max(), vec![0; length]);
        match random.u8(..5) {
            0 => claim(&mut watch, step, Role::Read, range),
            1 => {
                watch.pin(0, range.clone());
                assert!(foreign::read(range.start, &mut seen) && seen == model[offset..][..length]);
                model[offset..][..length].fill(value);
                assert!(foreign::write(range.start, &model[offset..][..length]));
                watch.unpin(0);
                claim(&mut watch, step, Role::Write, range);
            }
            2 if strongest.is_none() => {
                model[offset..][..length].fill(value);
                assert!(foreign::write(range.start, &model[offset..][..length]));
            }
            3 if strongest != Some(Role::Write) => {
                assert!(foreign::read(range.start, &mut seen) && seen == model[offset..][..length]);
            }
            _ => random
                .choice(Vec::from_iter(watch.claims().iter().map(|it| it.owner)))
                .into_iter()
                .for_each(|it| end(&mut watch, it)),
        }
        assert!(watch.take_changes().is_empty());
    }
}
