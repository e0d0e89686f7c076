//! The commands that move pixels.

use crate::progress::Access;
use crate::queue::{Dependencies, Use, check_lengths};
use crate::raw::Operation;
use crate::{Event, Image, Pixel, Queue, Result, Slice, SliceMut};

impl Queue {
    /// Copies pixels, row by row with no padding, into the whole of an image.
    #[track_caller]
    pub fn copy_to_image<'a, P: Pixel>(
        &self,
        from: impl Into<Slice<'a, P>>,
        to: &mut Image<P>,
    ) -> Result<Event> {
        let from = from.into();
        check_lengths(from.len(), to.pixel_count())?;
        let [image, order] = to.as_uses(Access::Write);
        let uses = [Use::reading(from), image, order];
        // SAFETY: both are among the uses, and have the same number of pixels.
        unsafe {
            self.submit(
                Dependencies::new(&uses),
                &Operation::CopyToImage { from: from.pointer(), to: to.native() },
            )
        }
    }

    /// Copies the whole of an image into a buffer, row by row with no padding.
    #[track_caller]
    pub fn copy_from_image<'a, P: Pixel>(
        &self,
        from: &Image<P>,
        to: impl Into<SliceMut<'a, P>>,
    ) -> Result<Event> {
        let to = to.into();
        let to = to.as_slice();
        check_lengths(from.pixel_count(), to.len())?;
        let [image, order] = from.as_uses(Access::Read);
        let uses = [image, order, Use::of(to, Access::Write)];
        // SAFETY: both are among the uses, and have the same number of pixels.
        unsafe {
            self.submit(
                Dependencies::new(&uses),
                &Operation::CopyFromImage { from: from.native(), to: to.pointer() },
            )
        }
    }
}
