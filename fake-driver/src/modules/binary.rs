//! The fake's native format: the SPIR-V that a module was built from, with its constants.
//!
//! Programs cache these on disk, so the format has a version. Every number is a little-endian `u64`.
//!
//! ```text
//! "ZEFAKE\0\x01", sources, then for each: constants, (id, bits) for each, bytes, the bytes
//! ```

use std::collections::BTreeMap;

const MAGIC: &[u8] = b"ZEFAKE\0\x01";

/// One SPIR-V module.
#[derive(Debug, Default, Eq, PartialEq)]
pub(crate) struct Source {
    pub spirv: Vec<u8>,
    /// The bits of its specialisation constants, by id.
    pub constants: BTreeMap<u32, u64>,
}

#[derive(Debug, Default, Eq, PartialEq)]
pub(crate) struct Binary(pub Vec<Source>);

impl Binary {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.extend((self.0.len() as u64).to_le_bytes());
        for Source { spirv, constants } in &self.0 {
            let pairs = constants.iter().flat_map(|(&id, &bits)| [id.into(), bits]);
            let numbers =
                [constants.len() as u64].into_iter().chain(pairs).chain([spirv.len() as u64]);
            bytes.extend(numbers.flat_map(u64::to_le_bytes));
            bytes.extend(spirv);
        }
        bytes
    }

    /// `None` if these are not the bytes of [`Self::encode`].
    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        fn number(rest: &mut &[u8]) -> Option<u64> {
            rest.split_off(..size_of::<u64>())?.try_into().ok().map(u64::from_le_bytes)
        }

        fn source(rest: &mut &[u8]) -> Option<Source> {
            let constant = |rest: &mut &[u8]| Some((number(rest)?.try_into().ok()?, number(rest)?));
            let constants = (0..number(rest)?).map(|_| constant(rest)).collect::<Option<_>>()?;
            let size = usize::try_from(number(rest)?).ok()?;
            Some(Source { spirv: rest.split_off(..size)?.to_vec(), constants })
        }

        let rest = &mut bytes.strip_prefix(MAGIC)?;
        (0..number(rest)?).map(|_| source(rest)).collect::<Option<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &[u8] = b"ZEFAKE\0\x01\x01\0\0\0\0\0\0\0\
        \x01\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x2a\0\0\0\0\0\0\0\x04\0\0\0\0\0\0\0SPIR";

    #[test]
    fn version_1_stays_as_it_is() {
        let binary = Binary(vec![Source { spirv: b"SPIR".into(), constants: [(7, 42)].into() }]);
        assert_eq!(binary.encode(), VERSION_1);
        assert_eq!(Binary::decode(VERSION_1), Some(binary));
    }

    #[test]
    fn every_truncation_is_refused() {
        assert!((0..VERSION_1.len()).all(|size| Binary::decode(&VERSION_1[..size]).is_none()));
    }
}
