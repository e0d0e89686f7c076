//! The names of sensors and readings: `[device.N.]FAMILY[.MEMBER].READING`.

use crate::catalog::{Family, Reading, Sensor};
use crate::error::{SensorsError, quoted};

/// Some sensors of one family. What is `None` stands for all.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) struct Selector {
    pub device: Option<u32>,
    pub family: Family,
    pub member: Option<u32>,
}

impl Selector {
    /// Those that cover `sensor` of `device`, the narrowest first.
    pub(crate) fn covering(device: u32, Sensor { family, member }: Sensor) -> [Self; 4] {
        let (device, member) = (Some(device), Some(member));
        [(device, member), (device, None), (None, member), (None, None)]
            .map(|(device, member)| Self { device, family, member })
    }
}

/// What the first words of a name stand for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Name {
    /// No word yet, or `device.N`.
    Device(Option<u32>),
    /// The word `device`.
    AnyDevice,
    Sensors(Selector),
    Reading(Selector, Reading),
}

impl Name {
    pub(crate) const EMPTY: Self = Self::Device(None);

    pub(crate) fn parse(dotted: &str) -> Result<Self, SensorsError> {
        dotted.split('.').try_fold(Self::EMPTY, Self::and)
    }

    /// This name with one more word.
    pub(crate) fn and(self, word: &str) -> Result<Self, SensorsError> {
        let is_word = |name: &str| name == word.replace('_', "-");
        let longer = match self {
            Self::Device(None) if word == "device" => Some(Self::AnyDevice),
            Self::AnyDevice => word.parse().ok().map(|device| Self::Device(Some(device))),
            Self::Device(device) => (Family::ALL.into_iter().find(|it| is_word(it.name())))
                .map(|family| Self::Sensors(Selector { device, family, member: None })),
            Self::Sensors(sensors @ Selector { family, member, .. }) => {
                let named = family.members().iter().position(|it| is_word(it)).map(|it| it as u32);
                let process = word.parse().ok().filter(|&id| family == Family::Process && id > 0);
                match named.or(process).filter(|_| member.is_none()) {
                    None => (family.readings().iter().find(|it| is_word(it.name)))
                        .map(|&reading| Self::Reading(sensors, reading)),
                    member => Some(Self::Sensors(Selector { member, ..sensors })),
                }
            }
            Self::Reading(..) => None,
        };
        longer.ok_or_else(|| {
            SensorsError::new(format!("{} is unknown here; {}", quoted(word), self.expected()))
        })
    }

    /// Says what may come next.
    pub(crate) fn expected(self) -> String {
        match self {
            Self::AnyDevice => "expected the number of a device, as in `device.0`".to_owned(),
            Self::Device(device) => {
                let others = if device.is_none() { ", or `device.N`" } else { "" };
                format!("the sensors are {}{others}", Family::ALL.map(Family::name).join(", "))
            }
            Self::Sensors(Selector { family, member, .. }) => {
                let readings =
                    Vec::from_iter(family.readings().iter().map(|it| it.name)).join(", ");
                let members = match family.members() {
                    names if names.is_empty() || member.is_some() => String::new(),
                    _ if family == Family::Process => "`self` or a process id, with ".to_owned(),
                    names => format!("the sensors {}, with ", names.join(", ")),
                };
                format!("`{}` has {members}the readings {readings}", family.name())
            }
            Self::Reading(_, reading) => format!("`{}` is a reading", reading.name),
        }
    }
}
