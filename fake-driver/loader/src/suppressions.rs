//! The suppressions that `ze-check` will apply, for decisions that cannot wait for it.

use std::fs;
use std::sync::OnceLock;

use ze_suppress::Suppressions;

use crate::environment;

pub(crate) fn get() -> &'static Suppressions {
    static SUPPRESSIONS: OnceLock<Suppressions> = OnceLock::new();
    let read =
        || serde_json::from_slice(&fs::read(&environment::request()?.suppressions).ok()?).ok();
    SUPPRESSIONS.get_or_init(|| read().unwrap_or_default())
}
