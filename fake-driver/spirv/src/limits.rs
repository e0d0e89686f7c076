//! Bounds on what a module may ask for. All are far above real modules.

/// Bytes in a module.
pub(crate) const MODULE_BYTES: usize = 1 << 30;
/// Ids in a module.
pub(crate) const IDS: u32 = 1 << 26;
/// Nesting of types, and of loops.
pub(crate) const NESTING: u32 = 256;
/// Bytes in a type.
pub(crate) const TYPE_BYTES: u64 = 1 << 36;
/// Bytes in all the global variables of a module.
pub(crate) const DATA_BYTES: u64 = 1 << 30;
/// Scalars and composites in all their initial values, other than zeros.
pub(crate) const DATA_PARTS: u64 = 1 << 26;
/// Scalars and composites in a value that is held in registers.
pub(crate) const VALUE_PARTS: u64 = 1 << 16;
/// Members of composites that constant expressions take apart or build.
pub(crate) const EXPRESSION_PARTS: u32 = 1 << 20;
/// Work to lower a kernel, roughly in scalar instructions.
pub(crate) const LOWERING_WORK: usize = 1 << 22;
/// Local and private variables that a kernel reaches.
pub(crate) const OBJECTS: usize = 1 << 20;
/// Depth of recursion, and the words that all the copies of recursive functions may take together.
pub(crate) const RECURSION: usize = 256;
pub(crate) const RECURSION_WORDS: usize = 1 << 19;
/// Bytes in a private array whose length is not constant.
pub(crate) const ARRAY_BYTES: u64 = 1 << 15;
/// Work-items in a group.
pub(crate) const GROUP_SIZE: u64 = 1 << 13;
/// Work-items in a sub-group.
pub(crate) const SUB_GROUP_SIZE: u32 = 64;
/// Bytes of registers, private and local memory for one group.
pub(crate) const GROUP_BYTES: u64 = 1 << 30;
/// Groups that may wait for each other, and the bytes that they may hold together.
pub(crate) const WAITING_GROUPS: usize = 1 << 10;
pub(crate) const WAITING_BYTES: u64 = 1 << 27;
/// Distinct faults of one kind kept from a launch.
pub(crate) const FAULTS: usize = 64;
/// Bytes of `printf` output kept from a launch.
pub(crate) const OUTPUT_BYTES: usize = 1 << 24;
/// Bytes of stamps that a thread keeps for global memory, and the largest access that gets any.
pub(crate) const SHADOW_BYTES: usize = 1 << 28;
pub(crate) const SHADOWED_ACCESS: u64 = 1 << 16;
/// Bytes that a thread spends on who first accessed what.
pub(crate) const HISTORY_BYTES: usize = 1 << 25;
/// Addresses at which atomics release.
pub(crate) const RELEASES: usize = 1 << 18;
/// Nodes that a join of two clocks may visit, and those that joins may visit beyond that.
pub(crate) const NODES_PER_JOIN: u64 = 1 << 8;
pub(crate) const EXCESS_NODES: u64 = 1 << 26;
/// Runs of unwritten bytes in one allocation that remember another origin.
pub(crate) const ORIGINS: usize = 1 << 16;
