//! What scripts give, and what their mistakes say.

use std::path::Path;
use std::time::Duration;

use level_zero_sys::ZE_RESULT_ERROR_NOT_AVAILABLE;
use ze_sensors::catalog::*;
use ze_sensors::{Number, Player, Sensors, Step, Value};

const VERSION_1: &str = include_str!("samples/sensors-v1.toml");

fn member(family: Family, member: u32) -> Sensor {
    Sensor { family, member }
}

fn whole<const N: usize>(numbers: [i128; N]) -> [Step; N] {
    numbers.map(|it| Step::Number(Number::Whole(it)))
}

fn real<const N: usize>(numbers: [f64; N]) -> [Step; N] {
    numbers.map(|it| Step::Number(Number::Real(it)))
}

fn play<const N: usize>(
    script: &Sensors,
    device: u32,
    sensor: impl Into<Sensor>,
    reading: Reading,
) -> [Step; N] {
    let (mut player, sensor) = (Player::new(script.clone()), sensor.into());
    std::array::from_fn(|_| player.take(device, sensor, reading))
}

fn members(script: &Sensors, device: u32, family: Family) -> Vec<u32> {
    Player::new(script.clone()).present(device, family).iter().map(|it| it.member).collect()
}

#[track_caller]
fn assert_is_the_sample(script: &Sensors) {
    let ([first, second], failure) =
        (real([45.0, 70.5]), Step::Error(ZE_RESULT_ERROR_NOT_AVAILABLE));
    let gpu = [first, second, failure, Step::Default, Step::Default];
    assert_eq!(play(script, 0, member(Family::Temperature, 1), CELSIUS), gpu);
    assert_eq!(play(script, 0, member(Family::Temperature, 0), CELSIUS), real([60.0, 60.0]));
    assert_eq!(play(script, 1, Family::Power, WATTS), real([30.0, 180.0, 30.0]));
    assert_eq!(play(script, 0, Family::Errors, ERROR_CATEGORIES[5]), whole([0, 2, 4]));
    assert_eq!(play(script, 0, Family::Frequency, THROTTLE_REASONS), whole([0, 0x300]));
    assert_eq!(play(script, 0, member(Family::Process, 4242), RUNNING), whole([1, 0]));
    assert_eq!(play(script, 0, member(Family::Process, 4242), MEMORY), whole([1 << 30]));
    assert_eq!(play(script, 0, Family::Memory, HEALTH), [Step::Default]);
    assert_eq!(play(script, 1, Family::Memory, HEALTH), whole([1, 2, 2]));
    assert_eq!(play(script, 1, Family::Pci, RECEIVED_BYTES), whole([u64::MAX.into()]));
    assert_eq!(members(script, 0, Family::Temperature), [0, 1]);
    assert_eq!(members(script, 0, Family::Process), [0, 4242]);
    assert_eq!([0, 1].map(|device| members(script, device, Family::Fan).len()), [1, 0]);
    assert_eq!(Player::new(script.clone()).tick(), Some(Duration::from_millis(500)));
}

#[test]
fn version_1_reads_however_it_was_saved() {
    let windows = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
    let underscores = VERSION_1.replace("throttle-reasons", "throttle_reasons");
    for text in [VERSION_1, &windows, &underscores] {
        assert_is_the_sample(&text.parse().unwrap());
    }
}

#[test]
fn rust_says_the_same() -> Result<(), ze_sensors::SensorsError> {
    let gpu: [Value; 4] = [45.into(), 70.5.into(), "not-available".into(), "default".into()];
    let script = Sensors::default()
        .tick(Duration::from_millis(500))
        .script("temperature.celsius", [60])?
        .remove("temperature.memory")?
        .script("temperature.gpu.celsius", gpu)?
        .cycle("power.card.watts", [30, 180])?
        .ramp("errors.correctable.cache", 0, 2)?
        .script("frequency.gpu.throttle-reasons", ["none", "thermal+power"])?
        .script("process.4242.memory", [1 << 30])?
        .script("process.4242.running", [true, false])?
        .script("device.1.memory.health", ["ok", "degraded"])?
        .script("device.1.pci.received-bytes", [u64::MAX])?
        .remove("device.1.fan")?;
    assert_is_the_sample(&script);
    Ok(())
}

#[test]
fn the_narrowest_name_wins() {
    let text =
        "temperature = { celsius = 1, present = false, gpu = { celsius = 2, present = true } }
                device.1.temperature = { celsius = 3, global.celsius = 4 }";
    let script: Sensors = text.parse().unwrap();
    let read = |device, it| play::<1>(&script, device, member(Family::Temperature, it), CELSIUS)[0];
    assert_eq!([read(0, 0), read(0, 1), read(1, 1), read(1, 0)], real([1.0, 2.0, 3.0, 4.0]));
    assert_eq!(members(&script, 0, Family::Temperature), [1]);
}

#[test]
fn a_ramp_stops_at_the_end_of_its_range() {
    let text = "memory.free = { from = 5, step = -3 }\nengine.percent = { from = 50, step = 40 }";
    let script: Sensors = text.parse().unwrap();
    assert_eq!(play(&script, 0, Family::Memory, FREE), whole([5, 2, 0, 0]));
    assert_eq!(play(&script, 0, Family::Engine, PERCENT), real([50.0, 90.0, 100.0]));
}

#[test]
fn a_mistake_is_reported_with_its_line() {
    for (bytes, start) in [
        (&b"\n[temprature]"[..], "2: `temprature` is unknown here; the sensors are memory, power"),
        (b"[power.gpu]", "1: `gpu` is unknown here; `power` has the sensors card, package"),
        (b"[fan]\r\n\r\nspeed = 1", "3: `speed` is unknown here; `fan` has the readings rpm"),
        (b"[fan]\nrpm = [\n1,\n2.5]", "4: `rpm` cannot be 2.5; expected a whole number"),
        (b"\nengine.percent = 101", "2: `percent` cannot be 101; expected a number from 0 to 100"),
        (b"temperature.celsius = nan", "1: `celsius` cannot be NaN"),
        (b"memory.free = -1", "1: `free` cannot be -1"),
        (b"memory.free = 18446744073709551616", "1: `free` cannot be 18446744073709551616"),
        (b"memory.free = '8 GiB'", "1: `free` cannot be `8 GiB`"),
        (b"memory.health = 'bad'", "1: `health` cannot be `bad`; expected one of unknown, ok"),
        (b"memory.health = \"\\u001b\"", "1: `health` cannot be `\\u{1b}`"),
        (b"memory.health = { from = 1, step = 1 }", "1: `health` is no number"),
        (b"\nfan.rpm = []", "2: the list has no value"),
        (b"fan.rpm = [[1]]", "1: this array is no number"),
        (b"\nfan.rpm = { from = 1 }", "2: expected a value, a list"),
        (b"\nfan.rpm.cycel = [1]", "2: expected a value, a list"),
        (b"fan.rpm = { from = 1, step = 'x' }", "1: the step of `rpm` cannot be `x`"),
        (b"\nfan = 3", "2: `fan` is a table"),
        (b"\n[[process]]", "2: `process` is a table"),
        (b"[fan]\npresent = 'no'", "2: `present` is true or false"),
        (b"[device.first]", "1: `first` is unknown here; expected the number of a device"),
        (b"[fan]\ntick = 1", "2: `tick` belongs above the first table"),
        (b"tick = 0", "1: `tick` is a number of seconds"),
        (b"fan.rpm = 1\nfan.rpm = 2", "2: duplicate key"),
        (b"\n\n[fan", "3: "),
        (b"new = 1\nversion = 2", "2: this release reads `version = 1`"),
        (b"\n\n# caf\xe9", "3: this is not UTF-8"),
        (b"\n[device.2.fan]\nrpm = 1", "2: there is no device 2"),
    ] {
        let script = Sensors::from_bytes(Path::new("s.toml"), bytes);
        let error = script.and_then(|it| it.check_devices(2)).unwrap_err().to_string();
        assert!(error.starts_with(&format!("s.toml:{start}")), "{error}");
    }
}

#[test]
fn rust_refuses_a_name_of_the_wrong_kind() {
    let error = Sensors::default().script("fan", [1]).unwrap_err();
    assert_eq!(error.to_string(), "`fan` is not a reading; `fan` has the readings rpm");
    let error = Sensors::default().remove("fan.rpm").unwrap_err();
    assert_eq!((error.to_string().as_str(), error.line()), ("`fan.rpm` is not a sensor", None));
}
