//! The sizes of launches and images.

/// A size in one to three dimensions. It converts from `n`, `[x, y]` and `[x, y, z]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    pub(crate) sizes: [usize; 3],
    pub(crate) dimensions: usize,
}

impl Extent {
    #[inline]
    pub(crate) fn narrow(self) -> Result<[u32; 3], String> {
        let [x, y, z] = self.sizes;
        match (x.try_into(), y.try_into(), z.try_into()) {
            (Ok(x), Ok(y), Ok(z)) => Ok([x, y, z]),
            _ => Err(format!("{:?} has more than {} items on an axis", self.sizes, u32::MAX)),
        }
    }
}

impl From<usize> for Extent {
    fn from(x: usize) -> Self {
        Self { sizes: [x, 1, 1], dimensions: 1 }
    }
}

impl From<[usize; 2]> for Extent {
    fn from([x, y]: [usize; 2]) -> Self {
        Self { sizes: [x, y, 1], dimensions: 2 }
    }
}

impl From<[usize; 3]> for Extent {
    fn from(sizes: [usize; 3]) -> Self {
        Self { sizes, dimensions: 3 }
    }
}
