//! Capturing the commands of immediate lists, and running them as a graph.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use level_zero_sys::*;
use ze_report::{ObjectKind, Rule};

use crate::gpu::*;

type Instance = ze_executable_graph_handle_t;

fn capture(list: List, commands: impl FnOnce()) -> ze_graph_handle_t {
    ok!(zeCommandListBeginGraphCaptureExt(list, null()));
    commands();
    get!(zeCommandListEndGraphCaptureExt(list, null()))
}

fn instance(list: List, commands: impl FnOnce()) -> Instance {
    get!(zeGraphInstantiateExt(capture(list, commands), null()))
}

fn replay(list: List, graph: Instance, signal: Event) {
    ok!(zeCommandListAppendGraphExt(list, graph, null(), signal, 0, null_mut()));
}

#[test]
fn captured_commands_run_only_with_each_replay() {
    clean(|gpu| {
        let (list, other, total) = (gpu.in_order(), gpu.immediate(), gpu.memory());
        write(total, 0, 0_u32);
        let graph = instance(list, || launch(list, gpu.kernel(c"count", &[total]), 64));
        finish(list);
        assert_eq!(read::<u32>(total, 0), 0);
        let done = gpu.event();
        // The second run waits for the first, though it is on another list.
        replay(list, graph, NO_EVENT);
        replay(other, graph, done);
        wait(done);
        assert_eq!(read::<u32>(total, 0), 128);
        ok!(zeExecutableGraphDestroyExt(graph));
    });
}

#[test]
fn branches_run_side_by_side_between_their_fork_and_their_join() {
    twins(Rule::DataRace, |gpu, is_bug| {
        let (list, fork) = (gpu.in_order(), gpu.in_order());
        let [forked, joined] = [(); 2].map(|()| gpu.counter_event());
        let [first, second, third, beside] = [(); 4].map(|()| gpu.memory());
        let graph = instance(list, || {
            fill(list, first, forked, &[]);
            copy(fork, second, first, joined, &[forked]);
            assert_eq!(ze!(zeCommandListIsGraphCaptureEnabledExt(fork)), ZE_RESULT_QUERY_TRUE);
            fill(list, if is_bug { first } else { beside }, NO_EVENT, &[]);
            copy(list, third, second, NO_EVENT, &[joined]);
        });
        // The graph needs neither its internal events nor the lists that were forked.
        [forked, joined].into_iter().for_each(|event| ok!(zeEventDestroy(event)));
        ok!(zeCommandListDestroy(fork));
        (0..3).for_each(|_| replay(list, graph, NO_EVENT));
        finish(list);
        assert_eq!(last(third), 7);
    });
}

#[test]
fn external_events_bind_at_each_replay() {
    clean(|gpu| {
        let (list, outside) = (gpu.in_order(), gpu.in_order());
        let flags = ANY_LIST | ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL;
        let [input, output] = [(); 2].map(|()| gpu.counter_event_with(flags));
        let [from, middle, to] = [(); 3].map(|()| gpu.memory());
        let graph = instance(list, || copy(list, middle, from, output, &[input]));
        for _ in 0..2 {
            fill(outside, from, input, &[]);
            replay(list, graph, NO_EVENT);
            copy(outside, to, middle, NO_EVENT, &[output]);
        }
        finish(outside);
        assert_eq!(last(to), 7);
        finish(list);
    });
}

#[test]
fn a_graph_and_its_memory_live_while_it_runs() {
    twins(Rule::DestroyInFlight, |gpu, is_bug| {
        let list = gpu.in_order();
        let graph = instance(list, || fill(list, gpu.memory(), NO_EVENT, &[]));
        replay(list, graph, NO_EVENT);
        if !is_bug {
            finish(list);
        }
        ok!(zeExecutableGraphDestroyExt(graph));
        finish(list);
    });
    twins(Rule::UseAfterDestroy, |gpu, is_bug| {
        let (list, memory) = (gpu.in_order(), gpu.memory());
        let graph = instance(list, || fill(list, memory, NO_EVENT, &[]));
        gpu.free(if is_bug { memory } else { gpu.memory() });
        replay(list, graph, NO_EVENT);
        finish(list);
    });
    twins(Rule::ParentBeforeChild, |gpu, is_bug| {
        let source = capture(gpu.in_order(), || {});
        let graph: Instance = get!(zeGraphInstantiateExt(source, null()));
        if !is_bug {
            ok!(zeExecutableGraphDestroyExt(graph));
        }
        ok!(zeGraphDestroyExt(source));
        assert_eq!(gpu.fake.balance().live(ObjectKind::Graph), 0);
        assert_eq!(gpu.fake.balance().live(ObjectKind::ExecutableGraph), i64::from(is_bug));
    });
}

#[test]
fn what_a_capture_forbids_gets_the_result_of_the_specification() {
    type Mistake = fn(&Gpu, List, Event) -> ze_result_t;
    let mistakes: [(ze_result_t, Mistake); 7] = [
        (ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED, |_, list, _| {
            ze!(zeCommandListHostSynchronize(list, 0))
        }),
        (ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED, |_, _, event| {
            ze!(zeEventHostSynchronize(event, FOREVER))
        }),
        (ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING, |gpu, _, _| {
            ze!(zeCommandListEndGraphCaptureExt(gpu.in_order(), null(), null_mut()))
        }),
        (ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT, |gpu, _, mut event| {
            ze!(zeCommandListAppendWaitOnEvents(gpu.list(), 1, &mut event))
        }),
        (ZE_RESULT_ERROR_INVALID_GRAPH, |_, list, _| {
            ze!(zeGraphInstantiateExt(
                get!(zeCommandListGetGraphExt(list)),
                null(),
                &mut Instance::default()
            ))
        }),
        (ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT, |gpu, _, mut event| {
            let other = gpu.in_order();
            ok!(zeCommandListBeginGraphCaptureExt(other, null()));
            ze!(zeCommandListAppendWaitOnEvents(other, 1, &mut event))
        }),
        (ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS, |gpu, list, event| {
            fill(gpu.in_order(), gpu.memory(), NO_EVENT, &[event]);
            ze!(zeCommandListEndGraphCaptureExt(list, null(), null_mut()))
        }),
    ];
    for (result, mistake) in mistakes {
        let gpu = Gpu::default();
        let (list, event) = (gpu.in_order(), gpu.counter_event());
        ok!(zeCommandListBeginGraphCaptureExt(list, null()));
        barrier(list, event, &[]);
        assert_eq!(mistake(&gpu, list, event), result);
        assert_eq!(gpu.rules(), [Rule::ListState].into(), "{result:?}");
    }
}

#[test]
fn a_dump_has_each_command_and_edge() {
    let (gpu, folder) = (Gpu::default(), tempfile::tempdir().unwrap());
    let (list, path) = (gpu.in_order(), folder.path().join("graph.dot"));
    let graph = capture(list, || {
        barrier(list, NO_EVENT, &[]);
        launch(list, gpu.kernel(c"idle", &[]), 64);
    });
    assert_eq!(ze!(zeGraphIsEmptyExt(graph)), ZE_RESULT_QUERY_FALSE);
    let name = CString::new(path.to_str().unwrap()).unwrap();
    ok!(zeGraphDumpContentsExt(graph, name.as_ptr(), null()));
    let expected =
        "digraph {\n  n0 [label=\"a barrier\"];\n  n1 [label=\"kernel `idle`\"];\n  n0 -> n1;\n}\n";
    assert_eq!(std::fs::read_to_string(path).unwrap(), expected);
}
