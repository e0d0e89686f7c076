//! Programs that must not compile. Each follows its twin, which does, and differs from it in the
//! marked line alone; so it fails for that reason and no other.

/// Defines a pair of doc tests.
macro_rules! refused {
    ($name:ident, $($before:literal,)* ok: $ok:literal, bad: $bad:literal $(, $after:literal)* $(,)?) => {
        refused!(@test $name, "no_run", [$($before),*], $ok, [$($after),*]);
        mod $name {
            refused!(@test twin, "compile_fail", [$($before),*], $bad, [$($after),*]);
        }
    };
    (@test $name:ident, $kind:literal, [$($before:literal),*], $line:literal, [$($after:literal),*]) => {
        #[doc = concat!(
            "```", $kind, "\nuse ze_runtime::*;\n",
            "fn test(context: &Context, queue: &Queue, kernel: &Kernel) -> Result<()> {\n",
            "let mut host = context.host_buffer::<u32>(4)?;\n",
            "let mut device = context.device_buffer::<u32>(4)?;\n",
            $($before, "\n",)* $line, "\n", $($after, "\n",)* "Ok(()) }\n```",
        )]
        fn $name() {}
    };
}

refused! {
    a_command_writes_while_the_host_reads,
    "let seen = host.read()?;",
    ok: "queue.copy(&host, &mut device)?;",
    bad: "queue.copy(&device, &mut host)?;",
    "assert_eq!(seen[0], 0);",
}

refused! {
    a_command_reads_during_an_exclusive_read,
    "let seen = host.read_exclusive()?;",
    ok: "queue.fill(&mut device, 0)?;",
    bad: "queue.copy(&host, &mut device)?;",
    "assert_eq!(seen[0], 0);",
}

refused! {
    a_command_reads_while_the_host_writes,
    "let written = host.write()?;",
    ok: "queue.fill(&mut device, 0)?;",
    bad: "queue.copy(&host, &mut device)?;",
    "written[0] = 1;",
}

refused! {
    a_host_view_outlives_its_buffer,
    "let seen = host.read()?;",
    ok: "drop(device);",
    bad: "drop(host);",
    "assert_eq!(seen[0], 0);",
}

refused! {
    a_command_writes_through_a_shared_borrow,
    ok: "queue.fill(device.slice_mut(..)?, 0)?;",
    bad: "queue.fill(device.slice(..)?, 0)?;",
}

refused! {
    a_buffer_is_used_while_it_is_split,
    "let (left, right) = device.split_at_mut(2)?;",
    ok: "queue.fill(right, 0)?;",
    bad: "queue.fill(&mut device, 0)?;",
    "queue.fill(left, 0)?;",
}

refused! {
    a_replay_writes_while_the_host_reads,
    "let graph = queue.record(|queue| queue.fill(&mut host, 0).map(drop))?;",
    "let seen = host.read()?;",
    ok: "queue.replay(Replay::new(&graph).reads(&host))?;",
    bad: "queue.replay(Replay::new(&graph).writes(&mut host))?;",
    "assert_eq!(seen[0], 0);",
}

refused! {
    two_threads_write_one_buffer,
    "std::thread::scope(|scope| { scope.spawn(|| queue.fill(&mut device, 1));",
    ok: "scope.spawn(|| queue.fill(&mut host, 2));",
    bad: "scope.spawn(|| queue.fill(&mut device, 2));",
    "});",
}

refused! {
    the_host_reads_device_memory,
    ok: "host.read()?;",
    bad: "device.read()?;",
}

refused! {
    the_device_gets_a_borrowed_slice,
    ok: "queue.write(&[1, 2, 3, 4][..], &mut device)?;",
    bad: "queue.copy(&[1, 2, 3, 4][..], &mut device)?;",
}

refused! {
    a_buffer_holds_more_than_plain_bytes,
    ok: "context.host_buffer::<u8>(1)?;",
    bad: "context.host_buffer::<bool>(1)?;",
}

refused! {
    safe_code_launches_a_kernel,
    ok: "unsafe { queue.launch(Launch::new(kernel, 1)) }?;",
    bad: "queue.launch(Launch::new(kernel, 1))?;",
}

refused! {
    an_observer_signals_an_event,
    ok: "context.user_event()?.signal()?;",
    bad: "context.user_event()?.event().signal()?;",
}
