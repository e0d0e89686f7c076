//! OpenCL's `printf`: that of C, with vectors and without `*` and `%n`.

use super::conversion::Conversion;
use super::regions::Attempt;
use super::runner::Runner;
use super::strands::Strand;
use crate::batch::Lane;
use crate::code::{Format, Message, Register, Site};
use crate::{Access, Usage, limits};

impl Runner<'_, '_> {
    /// Gives 0, or -1 once there is no more room for output.
    pub(super) fn print(&mut self, result: Register, message: &Message, strand: &Strand) {
        let (point, mut results) = (strand.at(message.site), Vec::new());
        for &register in message.arguments.iter().flat_map(|(_, components)| components) {
            self.require(register, Usage::Print, point, &strand.lanes);
        }
        for lane in strand.lanes.iter() {
            let text = self.format(message, strand, lane);
            let fits = self.worker.output.len() + text.len() <= limits::OUTPUT_BYTES;
            if fits {
                self.worker.output.extend(&text);
            }
            results.push(if fits { 0 } else { u32::MAX.into() });
        }
        self.set_marks(result, &strand.lanes, Vec::new());
        self.group.registers.set_from(result, &strand.lanes, &results);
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
        self.group.steps.count += (format.len() + text.len()) as u64;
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
            let mut byte = [0];
            self.access_one(attempt, strand.at(site), lane, &mut byte);
            (byte[0] != 0).then_some(byte[0])
        };
        (0..limit.min(limits::OUTPUT_BYTES)).map_while(byte).collect()
    }
}
