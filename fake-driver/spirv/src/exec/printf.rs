//! OpenCL's `printf`: that of C, with vectors and without `*` and `%n`.

use super::Lane;
use super::conversion::Conversion;
use super::group::Runner;
use super::regions::Attempt;
use super::strands::Strand;
use crate::code::{Format, Message, Register, Site};
use crate::{Access, limits};

impl Runner<'_, '_> {
    /// Gives 0, or -1 once there is no more room for output.
    pub(super) fn print(&mut self, result: Register, message: &Message, strand: &Strand) {
        for &lane in &strand.lanes {
            let text = self.format(message, strand, lane);
            let fits = self.shared.output.len() + text.len() <= limits::OUTPUT_BYTES;
            if fits {
                self.shared.output.extend(&text);
            }
            self.group.registers.set(result, lane, if fits { 0 } else { u32::MAX.into() });
        }
    }

    pub(super) fn format(&mut self, message: &Message, strand: &Strand, lane: Lane) -> Vec<u8> {
        let format = match message.format {
            Format::Fixed(text) => text.into(),
            Format::InMemory(pointer) => self.string(
                self.group.registers.get(pointer, lane),
                usize::MAX,
                message.site,
                strand,
                lane,
            ),
        };
        let (mut rest, mut arguments, mut text) =
            (&format[..], message.arguments.iter(), Vec::new());
        while let [first, after @ ..] = rest
            && text.len() <= limits::OUTPUT_BYTES
        {
            rest = after;
            if let (b'%', [b'%', after @ ..]) = (first, after) {
                rest = after;
            } else if *first == b'%'
                && let Some((conversion, after)) = Conversion::parse(after)
                && let Some((scalar, components)) = arguments.next()
            {
                rest = after;
                for (index, &register) in components.iter().enumerate() {
                    text.extend((index > 0).then_some(b','));
                    let bits = self.group.registers.get(register, lane);
                    text.extend(match conversion.string_limit() {
                        Some(_) if bits == 0 => conversion.pad(b"(null)".into()),
                        Some(limit) => {
                            conversion.pad(self.string(bits, limit, message.site, strand, lane))
                        }
                        None => conversion.number(bits, *scalar),
                    });
                }
                continue;
            }
            text.push(*first);
        }
        self.group.steps += (format.len() + text.len()) as u64;
        text
    }

    /// The bytes before a zero, a fault or the limit.
    fn string(
        &mut self,
        start: u64,
        limit: usize,
        site: Site,
        strand: &Strand,
        lane: Lane,
    ) -> Vec<u8> {
        let byte = |index: usize| {
            let attempt = Attempt {
                access: Access::Read,
                address: start.wrapping_add(index as u64),
                size: 1,
                origin: start,
            };
            self.reach(attempt, site, strand, lane).map(|bytes| bytes[0]).filter(|&byte| byte != 0)
        };
        (0..limit.min(limits::OUTPUT_BYTES)).map_while(byte).collect()
    }
}
