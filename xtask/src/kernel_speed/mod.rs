//! `cargo xtask kernel-speed`: a mix of kernels through the whole fake, against plain C and Oclgrind.

mod oclgrind;
mod programs;

use std::collections::BTreeMap;
use std::path::{self, PathBuf};

use anyhow::Result;

use self::programs::{Programs, Setting};
use crate::ze_check;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Where to install the SYCL compiler and dpnp (about 6 GB) and build the programs
    #[arg(long, value_name = "DIR", default_value = "target/clients")]
    cache: PathBuf,

    /// Leave out the SYCL and the dpnp kernel, and install nothing
    #[arg(long)]
    no_clients: bool,

    /// Leave out Debian's oclgrind
    #[arg(long)]
    no_oclgrind: bool,

    /// How often to run each program under each setting. The best time counts.
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    passes: u32,

    #[command(flatten)]
    ze_check: ze_check::Choice,
}

const SETTINGS: [Setting; 3] = [
    Setting { checks: "all", cores: "0" },
    Setting { checks: "bounds", cores: "0" },
    Setting { checks: "all", cores: "0,1" },
];

/// The best seconds of one kernel.
struct Times {
    plain: f64,
    /// For each of [`SETTINGS`].
    kernel: [f64; 3],
}

impl Times {
    /// Every check and bounds alone against plain C, and one core against two.
    fn ratios(&self) -> [f64; 3] {
        let [all, bounds, on_two] = self.kernel;
        [all / self.plain, bounds / self.plain, all / on_two]
    }
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let ze_check = options.ze_check.program("release")?;
    let programs =
        Programs::build(ze_check, &path::absolute(&options.cache)?, !options.no_clients)?;
    let times = measure(&programs, options.passes)?;
    let peer = match options.no_oclgrind {
        true => BTreeMap::new(),
        false => oclgrind::measure(&programs.mix("shapes")?)?,
    };

    println!("| Kernel | Plain C | Every check | Bounds alone | Two cores | Oclgrind |");
    println!("|---|---|---|---|---|---|");
    let against_peer = |name: &String| Some(peer.get(name)? / times[name].kernel[0]);
    for (name, it) in &times {
        print_row(name, &format!("{:.1} ms", 1e3 * it.plain), it.ratios(), against_peer(name));
    }
    let means @ [all, bounds, speed_up] =
        [0, 1, 2].map(|column| geometric_mean(times.values().map(|it| it.ratios()[column])));
    let peer_mean = geometric_mean(times.keys().filter_map(against_peer));
    print_row("Geometric mean", "", means, (!peer.is_empty()).then_some(peer_mean));

    let extra = programs.extra_memory()?;
    println!("\nExtra memory for a dense kernel over 1 GiB: {:.1}%\n", 100.0 * extra);
    for (target, is_met) in [
        ("Every check, at most 20× plain C", all <= 20.0),
        ("Bounds alone, at most 6× plain C", bounds <= 6.0),
        ("Two cores, 1.7× as fast as one", speed_up >= 1.7),
        ("Extra memory, at most 25%", extra <= 0.25),
    ] {
        println!("{target}: {}", if is_met { "met" } else { "MISSED" });
    }
    Ok(())
}

/// The settings take turns, so that a slow spell of the machine falls on all of them.
fn measure(programs: &Programs, passes: u32) -> Result<BTreeMap<String, Times>> {
    let mut all = BTreeMap::new();
    for (column, setting) in (0..passes).flat_map(|_| SETTINGS.into_iter().enumerate()) {
        for (name, [plain, kernel]) in programs.time(setting)? {
            let times = all.entry(name).or_insert(Times { plain, kernel: [f64::INFINITY; 3] });
            times.plain = times.plain.min(plain);
            times.kernel[column] = times.kernel[column].min(kernel);
        }
    }
    Ok(all)
}

fn print_row(name: &str, plain: &str, [all, bounds, speed_up]: [f64; 3], peer: Option<f64>) {
    let peer = peer.map(|ratio| format!("{ratio:.0}×")).unwrap_or_default();
    println!("| {name} | {plain} | {all:.1}× | {bounds:.1}× | {speed_up:.2}× | {peer} |");
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let logarithms = Vec::from_iter(values.map(f64::ln));
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}
