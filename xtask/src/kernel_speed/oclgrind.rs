//! The kernels of `mix.cl` on Oclgrind, with its checks for races and unwritten memory, on one thread.
//!
//! A whole launch would take it minutes. So it runs two short ones, whose difference leaves out its
//! compiler and its buffers, and that is scaled to all the groups.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::programs::{rows, source};

/// The longer launch has this share of the groups.
const SHARE: u64 = 32;

/// The seconds of each kernel among the `shapes` that `mix` prints.
pub(super) fn measure(shapes: &str) -> Result<BTreeMap<String, f64>> {
    let mut times = BTreeMap::new();
    for (name, [floats, n, items_x, items_y, x, y]) in rows::<u64, 6>(shapes)? {
        let time = |[groups_x, groups_y]: [u64; 2]| {
            let buffer = format!("<size={} float fill=1>\n", 4 * floats).repeat(2);
            let (file, items) = (source("mix.cl"), format!("{} {}", groups_x * x, groups_y * y));
            let file = file.display();
            launch(&format!("{file}\n{name}\n{items} 1\n{x} {y} 1\n{buffer}<size=4 uint> {n}\n"))
        };
        let all = [items_x / x, items_y / y];
        let groups = all[0] * all[1];
        let some = [all[0].min(groups / SHARE), (groups / SHARE / all[0]).max(1)];
        let each = (time(some)? - time([1, 1])?) / (some[0] * some[1] - 1) as f64;
        times.insert(name, each * groups as f64);
    }
    Ok(times)
}

fn launch(script: &str) -> Result<f64> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, script)?;
    let start = Instant::now();
    let output = Command::new("oclgrind-kernel")
        .args(["--num-threads", "1", "--data-races", "--uninitialized"])
        .arg(file.path())
        .output()
        .context(
            "cannot start oclgrind-kernel: install Debian's oclgrind, or pass --no-oclgrind",
        )?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success() && errors.is_empty(), "oclgrind-kernel failed: {errors}");
    Ok(start.elapsed().as_secs_f64())
}
