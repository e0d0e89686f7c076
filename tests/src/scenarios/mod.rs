//! Small programs that use only the safe API, return its errors, and check their own results.

pub mod events;
pub mod futures;
pub mod graphs;
pub mod kernels;
pub mod lifetimes;
pub mod transfers;

use ze_runtime::Result;

use crate::Rig;

/// A program, and its name.
#[derive(Clone, Copy, Debug)]
pub struct Scenario {
    /// The name of its function.
    pub name: &'static str,
    /// Its function.
    pub run: fn(&Rig) -> Result<()>,
}

/// Calls a macro with `module: scenario scenario ..;` for each module.
#[macro_export]
macro_rules! for_each_scenario {
    ($callback:ident) => {
        $callback! {
            transfers:
                bytes_pass_through_every_kind_of_buffer
                parts_of_buffers_are_copied_and_filled
                fills_take_values_of_any_size
                empty_buffers_and_commands_are_fine
                two_queues_take_turns_on_one_buffer
                the_host_waits_for_conflicting_commands
                disjoint_parts_do_not_wait_for_each_other
                rows_and_strides_are_copied
                zeroes_replace_what_a_block_held;
            futures:
                events_and_buffers_are_awaited
                a_dropped_future_leaves_its_work_running;
            graphs:
                a_graph_replays_on_new_input
                a_graph_outlives_its_buffers_and_its_replays_outlive_it
                a_replay_borrows_what_the_host_can_reach;
            events:
                a_user_event_holds_a_queue_back
                a_dropped_user_event_lets_the_queue_go
                an_event_orders_two_queues
                a_recycled_event_starts_unsignalled
                a_query_alone_sees_work_complete
                profiling_gives_each_command_its_own_times;
            kernels:
                saxpy_gives_the_right_values
                groups_share_local_memory
                a_declared_indirect_read_is_ordered
                a_native_binary_loads_again
                a_covering_launch_runs_in_place
                detached_launches_are_ordered_like_others;
            lifetimes:
                everything_is_dropped_in_flight
                a_buffer_dropped_under_an_indirect_kernel_keeps_its_bytes
                memory_is_freed_under_continuous_indirect_launches
                work_is_left_for_the_end_of_the_context
                a_reused_block_waits_for_its_last_owner
                small_buffers_keep_apart
                trim_gives_everything_back;
        }
    };
}

macro_rules! list {
    ($($module:ident: $($name:ident)*;)*) => {
        /// Every scenario that any device can run.
        pub const ALL: &[Scenario] = &[$($(Scenario { name: stringify!($name), run: $module::$name },)*)*];
    };
}

for_each_scenario!(list);
