//! Turns the options into what the library is asked to do, and refuses those that conflict.

use std::path::PathBuf;

use anyhow::{Result, bail};
use ze_report::protocol::{Effect, Fault, Request, Schedule, Trigger};

use crate::cli::{Cli, Device, IndirectAccess, KernelChecks, ScheduleName};
use crate::real_loader;

pub(crate) fn of(cli: &Cli) -> Result<Request> {
    let Cli { device, faults, output, .. } = cli;
    let loss = faults.lose_device.clone();
    let loss = loss.map(|trigger| Fault { trigger, effect: Effect::LoseDevice });
    Ok(Request {
        loader: real_loader(cli)?,
        profile: device.profile.clone(),
        devices: device.devices,
        sub_devices: device.sub_devices,
        capabilities: (device.with.iter().map(|name| (name.clone(), true)))
            .chain(device.without.iter().map(|name| (name.clone(), false)))
            .collect(),
        schedule: schedule(device)?,
        memory_budget: faults.memory_budget,
        faults: faults.fail.iter().cloned().chain(loss).collect(),
        reuse_addresses: device.reuse_addresses,
        host_checks: !device.no_host_checks,
        only_touched_memory: device.indirect_access == Some(IndirectAccess::Touched),
        live_limits: faults.max_live.clone(),
        grace: device.grace_period,
        kernel_steps: device.kernel_steps,
        only_kernel_bounds: device.kernel_checks == Some(KernelChecks::Bounds),
        sub_group_size: device.sub_group_size,
        num_callers: Some(output.num_callers.into()),
        spans: if output.trace.is_some() { output.trace_limit } else { 0 },
        call_sites: faults.each_site_once,
        prints_errors: cli.process.gdb,
        ..Request::default()
    })
}

fn real_loader(cli: &Cli) -> Result<Option<PathBuf>> {
    let Cli { device, faults, process, .. } = cli;
    if !device.on_device && device.loader.is_none() {
        return Ok(None);
    }
    let mut triggers = faults.fail.iter().map(|it| &it.trigger).chain(&faults.lose_device);
    let hits_sysman = triggers.any(
        |it| matches!(it, Trigger::Every(name) | Trigger::Nth(name, _) if name.starts_with("zes")),
    );
    let simulated = [
        ("--profile", device.profile.is_some()),
        ("--devices", device.devices.is_some()),
        ("--sub-devices", device.sub_devices.is_some()),
        ("--with", !device.with.is_empty()),
        ("--without", !device.without.is_empty()),
        ("--sensors", device.sensors.is_some()),
        ("--schedule", device.schedule.is_some()),
        ("--seed", device.seed.is_some()),
        ("--reuse-addresses", device.reuse_addresses),
        ("--kernel-steps", device.kernel_steps.is_some()),
        ("--kernel-checks", device.kernel_checks.is_some()),
        ("--sub-group-size", device.sub_group_size.is_some()),
        ("--memory-budget", faults.memory_budget.is_some()),
        ("--as-driver", process.as_driver),
        ("a fault in system management", hits_sysman),
    ];
    if let Some((option, _)) = simulated.into_iter().find(|&(_, is_given)| is_given) {
        bail!("{option} needs the simulator, so it cannot go with --on-device or --loader");
    }
    real_loader::find(device.loader.as_deref()).map(Some)
}

fn schedule(device: &Device) -> Result<Schedule> {
    Ok(match (device.schedule, device.seed) {
        (None | Some(ScheduleName::Lazy), None) => Schedule::Lazy,
        (Some(ScheduleName::Eager), None) => Schedule::Eager,
        (Some(ScheduleName::Random), None) => Schedule::Random(fastrand::u32(..).into()),
        (None | Some(ScheduleName::Random), Some(seed)) => Schedule::Random(seed),
        (Some(_), Some(_)) => bail!("--seed needs `--schedule random`"),
    })
}
