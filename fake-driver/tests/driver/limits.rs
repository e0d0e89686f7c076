//! Large programs are checked like small ones, or the report says what was left out.

use std::ptr::{from_ref, null_mut};

use ze_fake::{Schedule, Settings};
use ze_report::Rule;

use crate::gpu::*;
use crate::places::{at_place, place_of};
use crate::process::alone;

/// More separate runs of bytes than could each have a record.
const RUNS: usize = 1 << 18;

/// Appends something that writes the words 0, 2, 4 and so on from `first`, [`RUNS`] of them.
type Strided = fn(&Gpu, List, Memory);

const STRIDED: [Strided; 2] = [
    |gpu, list, first| {
        let kernel = kernel_in(gpu.module(WORK), c"strided", &[first]);
        set_argument(kernel, 1, &2_u32);
        launch(list, kernel, RUNS);
    },
    |gpu, list, first| {
        copy_rows(list, (first, 8), (gpu.shared(4 * RUNS), 4), (4, RUNS), NO_EVENT, &[]);
    },
];

fn fill_word(list: List, memory: Memory, index: usize, signal: Event) {
    let (to, seven) = (memory.wrapping_byte_add(4 * index), from_ref(&7_u32).cast());
    ok!(zeCommandListAppendMemoryFill(list, to, seven, 4, 4, signal, 0, null_mut()));
}

/// The bytes of each race, or the rule of any other finding but `leak`.
fn races(gpu: &Gpu) -> Vec<String> {
    let findings = gpu.fake.finish().findings.into_iter().filter(|it| it.rule != Rule::Leak);
    let bytes =
        |note: &String| Some(note.strip_prefix("both touch bytes ")?.split(' ').next()?.into());
    findings.map(|it| it.notes.iter().find_map(bytes).unwrap_or(it.rule.to_string())).collect()
}

#[test]
fn strided_bytes_are_remembered_exactly_and_switch_nothing_off() {
    for write_strided in STRIDED {
        let gpu = Gpu::new(Settings::default().schedule(Schedule::Eager));
        let (structures, other) = (gpu.shared(8 * RUNS + 8), gpu.memory());
        write_strided(&gpu, gpu.in_order(), structures);
        // The first is a gap, the second is past the end, and the third is the last word written.
        for word in [RUNS + 1, 2 * RUNS, 2 * RUNS - 2] {
            fill_word(gpu.in_order(), structures, word, NO_EVENT);
        }
        fill_word(gpu.in_order(), other, 1, NO_EVENT);
        fill_word(gpu.in_order(), other, 1, NO_EVENT);
        let mut found = races(&gpu);
        found.sort();
        assert_eq!(found, [format!("{}..{}", 8 * RUNS - 8, 8 * RUNS - 4), "4..8".to_owned()]);
    }
}

#[test]
fn two_fields_of_many_structures_do_not_race() {
    for (offset, rules) in [(4, &[][..]), (8 * RUNS - 8, &[Rule::DataRace])] {
        let gpu = Gpu::default();
        let structures = gpu.shared(16 * RUNS);
        STRIDED[0](&gpu, gpu.in_order(), structures);
        STRIDED[1](&gpu, gpu.in_order(), structures.wrapping_byte_add(offset));
        assert_eq!(Vec::from_iter(gpu.rules()), rules);
    }
}

#[test]
fn bytes_in_no_pattern_are_checked_or_the_report_says_so() {
    let gpu = Gpu::default();
    let (list, done, words) = (gpu.in_order(), gpu.event(), gpu.shared(64 * RUNS));
    let kernel = kernel_in(gpu.module(WORK), c"scattered", &[words]);
    set_argument(kernel, 1, &(16 * RUNS as u32 - 1));
    launch(list, kernel, 2 * RUNS);
    barrier(list, done, &[]);
    while gpu.fake.step() {}
    let written = (0..16 * RUNS).rfind(|&word| read::<u32>(words, word) == 1).unwrap();
    fill_word(gpu.in_order(), words, written, NO_EVENT);
    assert!(gpu.rules().contains(&Rule::DataRace) || gpu.rules() == [Rule::Incomplete].into());

    // What the host has seen makes room again.
    ok!(zeDeviceSynchronize(gpu.device));
    let other = gpu.memory();
    fill_word(gpu.in_order(), other, 1, NO_EVENT);
    copy(gpu.in_order(), gpu.memory(), other, NO_EVENT, &[]);
    assert!(races(&gpu).contains(&"4..8".to_owned()));
}

#[test]
fn each_of_thousands_of_fences_is_done_with_its_own_commands() {
    const FENCES: usize = 5000;
    for unseen in [None, Some(2)] {
        let gpu = Gpu::default();
        let (queue, pool, words) = (gpu.queue(), gpu.pool(FENCES as u32), gpu.shared(4 * FENCES));
        let submissions = Vec::from_iter((0..FENCES).map(|index| {
            let (list, done, fence) = (gpu.list(), event_in(pool, index as u32), fence(queue));
            fill_word(list, words, index, done);
            submit_with(queue, list, fence);
            (done, fence)
        }));
        for (index, &(done, fence)) in submissions.iter().enumerate() {
            if unseen != Some(index) {
                wait(done);
            }
            ok!(zeFenceReset(fence));
        }
        let findings = gpu.fake.findings();
        let found = Vec::from_iter(findings.iter().map(|it| (it.rule, it.count)));
        assert_eq!(found, Vec::from_iter(unseen.map(|_| (Rule::ResetInFlight, 1))));
    }
}

#[test]
fn of_many_generations_that_it_has_not_seen_the_host_learns_only_the_first() {
    let gpu = Gpu::default();
    let (list, event, memory) = (gpu.in_order(), gpu.event(), [(); 100].map(|()| gpu.memory()));
    for memory in memory {
        fill(list, memory, event, &[]);
        ok!(zeCommandListAppendEventReset(list, event));
    }
    wait(event);
    gpu.free(memory[0]);
    assert_eq!(gpu.fake.findings(), []);
    gpu.free(memory[1]);
    assert_eq!(gpu.rules(), [Rule::FreeInFlight].into());
}

#[test]
fn every_place_keeps_its_own_finding_and_its_own_leak() {
    const PLACES: usize = 1200;
    let gpu = Gpu::new(Settings::default().num_callers(40));
    for place in 0..PLACES {
        at_place(place, &mut || _ = (gpu.try_allocate(0, 0), gpu.list()));
    }
    let findings = gpu.fake.finish().findings;
    for (rule, label) in [(Rule::InvalidArgument, "called at"), (Rule::Leak, "created at")] {
        let findings = findings.iter().filter(|finding| finding.rule == rule);
        let mut places = Vec::from_iter(findings.filter_map(|finding| place_of(finding, label)));
        places.sort_unstable();
        // The context leaks too, from no place.
        places.dedup();
        assert_eq!(places, Vec::from_iter(0..PLACES), "{rule}");
    }
}

#[test]
fn running_out_of_room_for_backtraces_is_in_the_report() {
    let gpu = Gpu::new(Settings::default());
    let pool = gpu.pool(1);
    for place in 0..70_000 {
        at_place(place, &mut || ok!(zeEventDestroy(event_in(pool, 0))));
        if place == 60_000 {
            assert_eq!(gpu.fake.findings(), []);
        }
    }
    at_place(1, &mut || _ = gpu.try_allocate(0, 0));
    let findings = gpu.fake.findings();
    let has_place = findings.iter().any(|finding| place_of(finding, "called at") == Some(1));
    assert!(has_place || findings.iter().any(|finding| finding.rule == Rule::Incomplete));
}

#[test]
fn a_limit_on_the_size_of_files_does_not_stop_an_allocation() {
    const SIZE: usize = 1 << 20;
    alone(|| {
        let limit = libc::rlimit { rlim_cur: SIZE as u64 / 2, rlim_max: SIZE as u64 / 2 };
        // SAFETY: it only reads `limit`.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &raw const limit) }, 0);
        let gpu = Gpu::default();
        assert_eq!(read::<u8>(gpu.shared(SIZE), SIZE - 1), 0xcd);
    });
}

#[test]
fn an_allocation_that_nobody_touches_is_not_resident() {
    const SIZE: usize = 16 << 20;
    fn resident_pages() -> usize {
        let sizes = std::fs::read_to_string("/proc/self/statm").unwrap();
        sizes.split(' ').nth(1).unwrap().parse().unwrap()
    }
    alone(|| {
        let gpu = Gpu::default();
        let (context, device, before) = (gpu.context, gpu.device, resident_pages());
        let allocate = |size| -> [Memory; 3] {
            let on_device = get!(zeMemAllocDevice(context, &Default::default(), size, 0, device));
            let on_host = get!(zeMemAllocHost(context, &Default::default(), size, 0));
            [on_device, on_host, gpu.shared(size)]
        };
        let allocations = [SIZE, SIZE / 16, SIZE + 1].map(|size| [size; 10].map(allocate));
        assert!((resident_pages() - before) * 4096 < SIZE);

        // Its bytes still show that nothing wrote them, and a write shows nowhere else.
        let ([first, second, ..], list, out) = (allocations[0], gpu.in_order(), gpu.memory());
        for (written, untouched) in first.into_iter().zip(second) {
            let [written, untouched] =
                [written, untouched].map(|it| it.wrapping_byte_add(SIZE - BYTES));
            fill(list, written, NO_EVENT, &[]);
            for (from, word) in [(written, 7), (untouched, 0xcdcd_cdcd)] {
                copy(list, out, from, NO_EVENT, &[]);
                finish(list);
                assert_eq!(last(out), word);
            }
        }
    });
}
