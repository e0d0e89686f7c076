//! A script as TOML. Its tables and keys spell the names of readings.

use std::fs;
use std::mem;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::catalog::Reading;
use crate::error::{SensorsError, quoted};
use crate::name::Name;
use crate::script::Sensors;
use crate::series::{Series, Step, Value};

const VERSION: i32 = 1;

type Item<'a> = Spanned<DeValue<'a>>;
type Result<T> = std::result::Result<T, SensorsError>;

impl Sensors {
    /// Reads a script from a TOML file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).map_err(|error| {
            SensorsError::new(format!("cannot read the sensors: {error}")).in_file(Some(path))
        })?;
        Self::from_bytes(path, &bytes)
    }

    /// [`Self::from_file`], for a file that has been read.
    #[doc(hidden)]
    pub fn from_bytes(path: &Path, bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).map_err(|error| {
            let line = line_at(bytes, error.valid_up_to());
            SensorsError::new("this is not UTF-8; save the file as that").on_line(line)
        });
        match text.and_then(Self::from_str) {
            Ok(sensors) => Ok(sensors.read_from(path.to_owned())),
            Err(error) => Err(error.in_file(Some(path))),
        }
    }
}

impl FromStr for Sensors {
    type Err = SensorsError;

    fn from_str(text: &str) -> Result<Self> {
        let mut reader = Reader { text, sensors: Self::default() };
        let table = DeTable::parse(text)
            .map_err(|error| reader.mistake(error.span().unwrap_or_default(), error.message()))?;
        // A later version may have anything else that this one does not know.
        if let Some(version) = table.get_ref().get("version")
            && reader.value(version)? != VERSION.into()
        {
            let problem = format!("this release reads `version = {VERSION}`");
            return Err(reader.mistake(version.span(), problem));
        }
        reader.table(Name::EMPTY, table.get_ref())?;
        Ok(reader.sensors)
    }
}

fn line_at(bytes: &[u8], offset: usize) -> usize {
    bytes[..offset.min(bytes.len())].split(|&byte| byte == b'\n').count()
}

struct Reader<'a> {
    text: &'a str,
    sensors: Sensors,
}

impl Reader<'_> {
    fn line(&self, span: Range<usize>) -> usize {
        line_at(self.text.as_bytes(), span.start)
    }

    fn mistake(&self, span: Range<usize>, problem: impl Into<String>) -> SensorsError {
        SensorsError::new(problem).on_line(self.line(span))
    }

    fn locate<T>(&self, span: Range<usize>, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.on_line(self.line(span)))
    }

    /// Reads the keys of the table called `name`, in the order of the file.
    fn table(&mut self, name: Name, table: &DeTable) -> Result<()> {
        let mut entries = Vec::from_iter(table);
        entries.sort_by_key(|(key, _)| key.span().start);
        for (key, item) in entries {
            match (name, &**key.get_ref()) {
                (Name::Device(None), "version") => {}
                (Name::Device(None), "tick") => self.tick(item)?,
                (_, word @ ("version" | "tick")) => {
                    let problem = format!("`{word}` belongs above the first table");
                    return Err(self.mistake(key.span(), problem));
                }
                (Name::Sensors(sensors), "present") => {
                    let problem = || self.mistake(item.span(), "`present` is true or false");
                    let is_present = item.get_ref().as_bool().ok_or_else(problem)?;
                    self.sensors.set_presence(sensors, is_present);
                }
                (_, word) => {
                    self.entry(self.locate(key.span(), name.and(word))?, key.span(), item)?;
                }
            }
        }
        Ok(())
    }

    fn entry(&mut self, name: Name, key: Range<usize>, item: &Item) -> Result<()> {
        match (name, item.get_ref()) {
            (Name::Reading(sensors, reading), _) => {
                let series = self.series(reading, item)?;
                self.sensors.set_series(sensors, reading, series);
                Ok(())
            }
            (_, DeValue::Table(table)) => {
                match name {
                    Name::Device(device) => self.sensors.note_device(device, Some(self.line(key))),
                    // An empty table is enough to add a process.
                    Name::Sensors(it) if table.is_empty() => self.sensors.set_presence(it, true),
                    _ => {}
                }
                self.table(name, table)
            }
            _ => {
                let word = quoted(&self.text[key.clone()]);
                let problem = format!("{word} is a table, as in [brackets]; {}", name.expected());
                Err(self.mistake(key, problem))
            }
        }
    }

    fn tick(&mut self, item: &Item) -> Result<()> {
        let seconds = match item.get_ref() {
            DeValue::String(text) if text == "real" => {
                self.sensors = mem::take(&mut self.sensors).real_time();
                return Ok(());
            }
            DeValue::Integer(_) | DeValue::Float(_) => self.value(item)?.to_string().parse().ok(),
            _ => None,
        };
        let Some(seconds) = seconds.filter(|seconds| (1e-6..=1e9).contains(seconds)) else {
            let problem = "`tick` is a number of seconds from 0.000001, or \"real\"";
            return Err(self.mistake(item.span(), problem));
        };
        self.sensors = mem::take(&mut self.sensors).tick(Duration::from_secs_f64(seconds));
        Ok(())
    }

    fn series(&self, reading: Reading, item: &Item) -> Result<Series> {
        let DeValue::Table(table) = item.get_ref() else { return self.list(reading, item, false) };
        match (table.len(), table.get("cycle"), table.get("from"), table.get("step")) {
            (1, Some(cycle), ..) => self.list(reading, cycle, true),
            (2, _, Some(from), Some(step)) => self
                .locate(item.span(), Series::ramp(reading, &self.value(from)?, &self.value(step)?)),
            _ => {
                let problem =
                    "expected a value, a list, { cycle = [..] } or { from = .., step = .. }";
                Err(self.mistake(item.span(), problem))
            }
        }
    }

    /// A value by itself is a list of one.
    fn list(&self, reading: Reading, item: &Item, is_cyclic: bool) -> Result<Series> {
        let items = item.get_ref().as_array().map_or(std::slice::from_ref(item), |array| array);
        let step = |item: &Item| self.locate(item.span(), Step::new(reading, &self.value(item)?));
        let steps = items.iter().map(step).collect::<Result<_>>()?;
        self.locate(item.span(), Series::list(steps, is_cyclic))
    }

    /// Counters have 64 bits and no sign, so this takes larger numbers than TOML promises.
    fn value(&self, item: &Item) -> Result<Value> {
        let value = match item.get_ref() {
            DeValue::Integer(it) => {
                i128::from_str_radix(it.as_str(), it.radix()).ok().map(Value::from)
            }
            DeValue::Float(number) => number.as_str().parse::<f64>().ok().map(Value::from),
            DeValue::Boolean(truth) => Some((*truth).into()),
            DeValue::String(text) => Some(Value::from(&**text)),
            _ => None,
        };
        value.ok_or_else(|| {
            let found = item.get_ref().type_str();
            self.mistake(item.span(), format!("this {found} is no number or word that fits here"))
        })
    }
}
