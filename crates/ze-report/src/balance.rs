//! The table of create and destroy calls that `ZE_DEBUG=4` prints.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ObjectKind;

/// Counts of the successful calls that create and destroy objects.
///
/// It prints as the table of Intel's runtimes, in which scripts search for `LEAK`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Balance {
    calls: BTreeMap<String, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    imported: BTreeMap<ObjectKind, u64>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    exported: BTreeMap<ObjectKind, u64>,
}

/// The calls of one kind of object. A name that starts with `?` is shown only once it was called.
struct Row {
    kind: ObjectKind,
    creates: &'static [&'static str],
    destroys: &'static [&'static str],
}

const fn row(
    kind: ObjectKind,
    creates: &'static [&'static str],
    destroys: &'static [&'static str],
) -> Row {
    Row { kind, creates, destroys }
}

/// The rows that Intel's table always has, in its order.
const STANDARD_ROWS: &[Row] = &[
    row(ObjectKind::Context, &["?zeContextCreateEx", "zeContextCreate"], &["zeContextDestroy"]),
    row(ObjectKind::Queue, &["zeCommandQueueCreate"], &["zeCommandQueueDestroy"]),
    row(ObjectKind::Module, &["zeModuleCreate"], &["zeModuleDestroy"]),
    row(ObjectKind::Kernel, &["zeKernelCreate"], &["zeKernelDestroy"]),
    row(
        ObjectKind::EventPool,
        &["?zeEventPoolOpenIpcHandle", "zeEventPoolCreate"],
        &["zeEventPoolDestroy", "?zeEventPoolCloseIpcHandle"],
    ),
    row(
        ObjectKind::CommandList,
        &["?zeCommandListCreateCloneExp", "zeCommandListCreateImmediate", "zeCommandListCreate"],
        &["zeCommandListDestroy"],
    ),
    row(
        ObjectKind::Event,
        &["?zexCounterBasedEventCreate2", "?zeEventCounterBasedCreate", "zeEventCreate"],
        &["zeEventDestroy"],
    ),
    row(ObjectKind::Fence, &["zeFenceCreate"], &["zeFenceDestroy"]),
    row(
        ObjectKind::Image,
        &["?zeImageViewCreateExp", "?zeImageViewCreateExt", "zeImageCreate"],
        &["zeImageDestroy"],
    ),
    row(ObjectKind::Sampler, &["zeSamplerCreate"], &["zeSamplerDestroy"]),
    row(
        ObjectKind::Memory,
        &["zeMemAllocDevice", "zeMemAllocHost", "zeMemAllocShared"],
        &["zeMemFree", "zeMemFreeExt"],
    ),
];

/// The rows that follow once they have a count. No call is there only to create a build log, so
/// `zeModuleBuildLogCreate` stands for each log that a build or a link returned.
const FURTHER_ROWS: &[Row] = &[
    row(ObjectKind::BuildLog, &["zeModuleBuildLogCreate"], &["zeModuleBuildLogDestroy"]),
    row(ObjectKind::VirtualMemory, &["zeVirtualMemReserve"], &["zeVirtualMemFree"]),
    row(ObjectKind::PhysicalMemory, &["zePhysicalMemCreate"], &["zePhysicalMemDestroy"]),
    row(
        ObjectKind::IpcMemory,
        &["?zexMemOpenIpcHandles", "zeMemOpenIpcHandle"],
        &["zeMemCloseIpcHandle"],
    ),
    row(
        ObjectKind::ImportedMemory,
        &["zexDriverImportExternalPointer"],
        &["zexDriverReleaseImportedPointer"],
    ),
    row(
        ObjectKind::Graph,
        &[
            "?zeCommandListBeginGraphCaptureExp",
            "?zeCommandListBeginGraphCaptureExt",
            "?zeGraphCreateExp",
            "zeGraphCreateExt",
        ],
        &["zeGraphDestroyExt", "?zeGraphDestroyExp"],
    ),
    row(
        ObjectKind::ExecutableGraph,
        &["?zeCommandListInstantiateGraphExp", "zeGraphInstantiateExt"],
        &["zeExecutableGraphDestroyExt", "?zeExecutableGraphDestroyExp"],
    ),
];

/// One side of a row: each name with its count.
type Column = Vec<(&'static str, u64)>;

impl Balance {
    /// Counts `times` successful calls of the function named `call`.
    pub fn add(&mut self, call: &str, times: u64) {
        if times > 0 {
            *self.calls.entry(call.to_owned()).or_default() += times;
        }
    }

    /// Counts objects that were created elsewhere and are ours to destroy.
    pub fn add_imported(&mut self, kind: ObjectKind, objects: u64) {
        if objects > 0 {
            *self.imported.entry(kind).or_default() += objects;
        }
    }

    /// Counts objects that were handed over for someone else to destroy.
    pub fn add_exported(&mut self, kind: ObjectKind, objects: u64) {
        if objects > 0 {
            *self.exported.entry(kind).or_default() += objects;
        }
    }

    /// Adds all counts of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.calls.iter().for_each(|(call, &times)| self.add(call, times));
        other.imported.iter().for_each(|(&kind, &objects)| self.add_imported(kind, objects));
        other.exported.iter().for_each(|(&kind, &objects)| self.add_exported(kind, objects));
    }

    /// How often the function named `call` succeeded.
    pub fn calls(&self, call: &str) -> u64 {
        self.calls.get(call).copied().unwrap_or(0)
    }

    /// Objects of `kind` created or imported, less those destroyed or exported.
    pub fn live(&self, kind: ObjectKind) -> i64 {
        rows().find(|row| row.kind == kind).map_or(0, |row| {
            let (creates, destroys) = self.columns(row);
            total(&creates).wrapping_sub(total(&destroys)).cast_signed()
        })
    }

    /// Whether every kind of object was destroyed as often as it was created.
    pub fn is_balanced(&self) -> bool {
        rows().all(|row| self.live(row.kind) == 0)
    }

    fn columns(&self, row: &Row) -> (Column, Column) {
        let column = |names: &'static [&'static str]| -> Column {
            let shown = names.iter().filter_map(|name| match name.strip_prefix('?') {
                Some(rare) => self.calls.get(rare).map(|&count| (rare, count)),
                None => Some((*name, self.calls(name))),
            });
            shown.collect()
        };
        let (mut creates, mut destroys) = (column(row.creates), column(row.destroys));
        creates.splice(..0, self.imported.get(&row.kind).map(|&count| ("imported", count)));
        destroys.extend(self.exported.get(&row.kind).map(|&count| ("exported", count)));
        (creates, destroys)
    }

    fn write_row(&self, f: &mut fmt::Formatter<'_>, row: &Row) -> fmt::Result {
        let cell = |(name, count): &(&str, u64)| format!("{name:>30} = {count:<5}");
        let (creates, destroys) = self.columns(row);
        let mut lines: Vec<_> = creates.iter().map(|create| cell(create) + " |").collect();
        let mut left = lines.pop().unwrap_or_default().replace(" |", "");
        for destroy in &destroys {
            lines.push(format!("{left:38} \\--->{}", cell(destroy)));
            left.clear();
        }
        let table = lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n");
        match self.live(row.kind) {
            0 => writeln!(f, "{table}"),
            live => {
                let padding = lines.last().map_or(0, |line| line.len() - line.trim_end().len());
                writeln!(f, "{table}{:padding$} ---> LEAK = {live}", "")
            }
        }
    }
}

fn rows() -> impl Iterator<Item = &'static Row> {
    STANDARD_ROWS.iter().chain(FURTHER_ROWS)
}

fn total(column: &Column) -> u64 {
    column.iter().map(|(_, count)| count).sum()
}

impl fmt::Display for Balance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "ZE_DEBUG=4: check balance of create/destroy calls\n{:-<58}", "")?;
        let used = FURTHER_ROWS.iter().filter(|row| {
            let (creates, destroys) = self.columns(row);
            total(&creates) + total(&destroys) > 0
        });
        STANDARD_ROWS.iter().chain(used).try_for_each(|row| self.write_row(f, row))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn balance(calls: &[(&str, u64)]) -> Balance {
        let mut balance = Balance::default();
        calls.iter().for_each(|&(call, times)| balance.add(call, times));
        balance
    }

    #[test]
    fn prints_the_table_that_scripts_know() {
        let balance = balance(&[
            ("zeEventPoolCreate", 8),
            ("zeEventPoolDestroy", 8),
            ("zeCommandListCreateImmediate", 1),
            ("zeCommandListCreate", 2),
            ("zeCommandListDestroy", 3),
            ("zeFenceDestroy", 1),
            ("zeMemAllocDevice", 3),
            ("zeMemAllocHost", 1),
            ("zeMemFree", 1),
            ("zeMemFreeExt", 2),
        ]);
        assert_eq!(
            balance.to_string(),
            r"ZE_DEBUG=4: check balance of create/destroy calls
----------------------------------------------------------
               zeContextCreate = 0     \--->              zeContextDestroy = 0
          zeCommandQueueCreate = 0     \--->         zeCommandQueueDestroy = 0
                zeModuleCreate = 0     \--->               zeModuleDestroy = 0
                zeKernelCreate = 0     \--->               zeKernelDestroy = 0
             zeEventPoolCreate = 8     \--->            zeEventPoolDestroy = 8
  zeCommandListCreateImmediate = 1     |
           zeCommandListCreate = 2     \--->          zeCommandListDestroy = 3
                 zeEventCreate = 0     \--->                zeEventDestroy = 0
                 zeFenceCreate = 0     \--->                zeFenceDestroy = 1     ---> LEAK = -1
                 zeImageCreate = 0     \--->                zeImageDestroy = 0
               zeSamplerCreate = 0     \--->              zeSamplerDestroy = 0
              zeMemAllocDevice = 3     |
                zeMemAllocHost = 1     |
              zeMemAllocShared = 0     \--->                     zeMemFree = 1
                                       \--->                  zeMemFreeExt = 2     ---> LEAK = 1
"
        );
    }

    #[test]
    fn imports_and_exports_are_not_leaks() {
        let mut balance = balance(&[("zeEventDestroy", 1), ("zeModuleCreate", 1)]);
        assert!(!balance.is_balanced());
        balance.add_imported(ObjectKind::Event, 1);
        balance.add_exported(ObjectKind::Module, 1);
        assert!(balance.is_balanced());
        assert!(!balance.to_string().contains("LEAK"), "{balance}");
    }

    #[test]
    fn a_further_kind_appears_once_it_is_used() {
        let table = balance(&[("zePhysicalMemCreate", 2)]).to_string();
        assert!(table.ends_with("zePhysicalMemDestroy = 0     ---> LEAK = 2\n"), "{table}");
    }
}
