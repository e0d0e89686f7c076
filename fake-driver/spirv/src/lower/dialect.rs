//! Tells what a kernel was written in, from the names that Intel's compiler gives.

use crate::code::Dialect;
use crate::linked::{Linked, Symbol};
use crate::module::EntryPoint;

/// How the name of an OpenMP target region starts.
const OPENMP_KERNEL: &str = "__omp_offloading";
/// Tells the last team of an OpenMP kernel that it is to combine the results of all.
pub(super) const TEAM_REDUCTION: &str = "__kmpc_team_reduction_ready";
/// Parts of the names of the local variables through which a group's leader shares its values.
const HIERARCHICAL_VARIABLES: [&str; 3] = ["ArgShadow", "WGCopy", "__SYCLKernel"];

/// `variables` are those outside functions that the kernel uses.
pub(super) fn of(
    linked: &Linked,
    module: usize,
    entry: &EntryPoint,
    variables: impl Iterator<Item = Symbol>,
) -> Dialect {
    let mut names = variables.filter_map(|it| linked.module(it.module).name(it.id));
    if entry.name.starts_with(OPENMP_KERNEL) {
        Dialect::OpenMp
    } else if !linked.module(module).is_cpp {
        Dialect::OpenCl
    } else if names.any(|name| HIERARCHICAL_VARIABLES.iter().any(|part| name.contains(part))) {
        Dialect::Hierarchical
    } else {
        Dialect::Sycl
    }
}
