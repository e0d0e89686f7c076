//! Which devices a program sees, and under which parents.

use std::collections::{BTreeMap, BTreeSet};

use crate::handles::DeviceIndex;
use crate::settings::{Hierarchy, Settings};

pub(crate) struct Topology {
    /// What the driver lists.
    listed: Vec<DeviceIndex>,
    /// The roots that the program can come to, each with its sub-devices.
    parents: Vec<(DeviceIndex, Vec<DeviceIndex>)>,
}

impl Topology {
    /// The devices of `settings`, as its affinity mask leaves them.
    pub(crate) fn of(settings: &Settings) -> Self {
        match settings.hierarchy {
            hierarchy if hierarchy == Hierarchy::Composite || settings.sub_devices == 0 => {
                Self::composite(settings)
            }
            hierarchy => Self::of_tiles(settings, hierarchy == Hierarchy::Combined),
        }
    }

    /// Lists the sub-devices themselves, which the mask then counts across all roots.
    fn of_tiles(settings: &Settings, has_roots: bool) -> Self {
        let tiles = settings.sub_devices;
        let selected = select(settings.devices * tiles, 0, &settings.affinity_mask).into_keys();
        let listed = Vec::from_iter(
            selected.map(|index| DeviceIndex { root: index / tiles, sub: Some(index % tiles) }),
        );
        let families = listed.chunk_by(|one, next| one.root == next.root).filter(|_| has_roots);
        let parents = families.map(|subs| (subs[0].whole(), subs.to_vec())).collect();
        Self { listed, parents }
    }

    fn composite(settings: &Settings) -> Self {
        let tiles = settings.sub_devices;
        let selected = select(settings.devices, tiles.max(1), &settings.affinity_mask);
        let listed = selected.into_iter().map(|(root, visible)| {
            let whole = DeviceIndex { root, sub: None };
            let subs =
                Vec::from_iter(visible.into_iter().map(|sub| DeviceIndex { root, sub: Some(sub) }));
            match subs[..] {
                _ if tiles == 0 => (whole, Vec::new()),
                // A sub-device that the mask leaves alone stands in for its root.
                [only] if tiles > 1 => (only, Vec::new()),
                _ => (whole, subs),
            }
        });
        let parents = Vec::from_iter(listed);
        Self { listed: parents.iter().map(|&(root, _)| root).collect(), parents }
    }

    /// Every device that the program can come to, some of them twice.
    pub(crate) fn all(&self) -> impl Iterator<Item = DeviceIndex> {
        let families = self.parents.iter().flat_map(|(root, subs)| subs.iter().chain([root]));
        self.listed.iter().chain(families).copied()
    }

    pub(crate) fn roots(&self) -> Vec<DeviceIndex> {
        self.listed.clone()
    }

    pub(crate) fn sub_devices(&self, parent: DeviceIndex) -> &[DeviceIndex] {
        self.parents.iter().find(|(root, _)| *root == parent).map_or(&[], |(_, subs)| subs)
    }

    /// `None` for a device that counts as a root.
    pub(crate) fn parent(&self, device: DeviceIndex) -> Option<DeviceIndex> {
        self.parents.iter().find(|(_, subs)| subs.contains(&device)).map(|&(root, _)| root)
    }
}

/// The tiles of each root that `mask` names. Like Intel's driver, it skips entries that name nothing.
fn select(roots: u32, tiles: u32, mask: &str) -> BTreeMap<u32, BTreeSet<u32>> {
    if matches!(mask.trim(), "" | "default") {
        return (0..roots).map(|root| (root, (0..tiles).collect())).collect();
    }
    let below = |limit, text: &str| text.trim().parse::<u32>().ok().filter(|&index| index < limit);
    let entries = mask.split(',').filter_map(|entry| match entry.split_once('.') {
        Some((root, tile)) => Some((below(roots, root)?, below(tiles, tile).map(|it| it..it + 1)?)),
        None => Some((below(roots, entry)?, 0..tiles)),
    });
    let mut selected = BTreeMap::<u32, BTreeSet<u32>>::new();
    entries.for_each(|(root, tiles)| selected.entry(root).or_default().extend(tiles));
    selected
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each listed device as `root` or `root.sub`, followed by its sub-devices in brackets.
    fn visible(roots: u32, tiles: u32, mask: &str) -> String {
        let settings = Settings::default().devices(roots).sub_devices(tiles).affinity_mask(mask);
        let listed =
            Topology::of(&settings).parents.into_iter().map(|(DeviceIndex { root, sub }, subs)| {
                let sub = sub.map(|sub| format!(".{sub}")).unwrap_or_default();
                format!("{root}{sub}{:?}", Vec::from_iter(subs.iter().filter_map(|it| it.sub)))
            });
        Vec::from_iter(listed).join(" ")
    }

    #[test]
    fn follows_the_examples_of_the_specification() {
        assert_eq!(visible(2, 4, ""), "0[0, 1, 2, 3] 1[0, 1, 2, 3]");
        assert_eq!(visible(2, 4, "0, 1"), "0[0, 1, 2, 3] 1[0, 1, 2, 3]");
        assert_eq!(visible(2, 4, "1"), "1[0, 1, 2, 3]");
        assert_eq!(visible(2, 4, "0.0"), "0.0[]");
        assert_eq!(visible(2, 4, "1.1, 1.2"), "1[1, 2]");
        assert_eq!(visible(2, 4, "0.2, 1.3, 1.0, 0.3"), "0[2, 3] 1[0, 3]");
    }

    #[test]
    fn skips_entries_that_name_nothing() {
        assert_eq!(visible(2, 0, "7,x,,-1,0.1,1.0,99999999999"), "1[]");
        assert_eq!(visible(2, 0, "2"), "");
    }
}
