//! The bytes that each lane of an instruction accesses.

use std::ops::Range;

use super::{Affine, Grid, Lane, Rectangle};

/// `size` bytes for each lane, at offsets that are known to be in bounds.
#[derive(Clone, Copy)]
pub(crate) struct Footprint<'a> {
    pub(crate) size: u64,
    pub(crate) pattern: Pattern<'a>,
    pub(crate) grid: &'a Grid,
}

#[derive(Clone, Copy)]
pub(crate) enum Pattern<'a> {
    /// Every lane from `first` to before `end`.
    Regular { offsets: Affine, first: Lane, end: Lane },
    /// These lanes, in order, each with its offset.
    Listed { lanes: &'a [Lane], offsets: &'a [u64] },
}

/// Neighbouring lanes whose offsets are evenly spaced.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub(crate) lane: Lane,
    pub(crate) count: usize,
    pub(crate) offset: u64,
    pub(crate) step: u64,
}

impl Row {
    /// The offset of its `index`th lane.
    #[inline]
    pub(crate) fn at(&self, index: usize) -> u64 {
        self.offset.wrapping_add(self.step.wrapping_mul(index as u64))
    }
}

impl Pattern<'_> {
    pub(crate) fn single(lane: Lane, offset: u64) -> Self {
        Self::Regular { offsets: offset.into(), first: lane, end: lane + 1 }
    }
}

impl Footprint<'_> {
    /// Visits all lanes in order, a row at a time.
    #[inline(always)]
    pub(crate) fn rows(&self, mut visit: impl FnMut(Row)) {
        match self.pattern {
            Pattern::Regular { ref offsets, first, end } => {
                let (grid, mut offset) = (self.grid, self.grid.at(offsets, first));
                if let Some(step) = grid.step_of(offsets) {
                    return visit(Row { lane: first, count: end - first, offset, step });
                }
                let (mut lane, mut count) = (first, grid.extent[0] - grid.ids[0][first] as usize);
                loop {
                    visit(Row {
                        lane,
                        count: count.min(end - lane),
                        offset,
                        step: offsets.steps[0],
                    });
                    lane += count;
                    if lane >= end {
                        return;
                    }
                    let is_next_in_plane = count == grid.extent[0] && grid.extent[2] == 1;
                    offset = if is_next_in_plane {
                        offset.wrapping_add(offsets.steps[1])
                    } else {
                        grid.at(offsets, lane)
                    };
                    count = grid.extent[0];
                }
            }
            Pattern::Listed { lanes, offsets } => {
                for (&lane, &offset) in lanes.iter().zip(offsets) {
                    visit(Row { lane, count: 1, offset, step: 0 });
                }
            }
        }
    }

    /// Visits each lane in order, with its offset.
    #[inline(always)]
    pub(crate) fn each(&self, mut visit: impl FnMut(Lane, u64)) {
        self.rows(
            #[inline(always)]
            |row| {
                for index in 0..row.count {
                    visit(row.lane + index, row.at(index));
                }
            },
        );
    }

    /// Visits ranges that together are the bytes accessed. They may overlap.
    #[inline(always)]
    pub(crate) fn spans(&self, mut visit: impl FnMut(Range<u64>)) {
        if let Some(area) = self.area() {
            return (0..area.height).for_each(
                #[inline(always)]
                |row| visit(area.start_of(row)..area.start_of(row) + area.width),
            );
        }
        let mut previous = None;
        self.rows(
            #[inline(always)]
            |Row { count, offset, step, .. }| {
                if previous.replace((offset, count)) == Some((offset, count)) {
                    return;
                }
                if step <= self.size {
                    visit(offset..offset + step * (count as u64 - 1) + self.size);
                } else {
                    for index in 0..count as u64 {
                        let start = offset.wrapping_add(step.wrapping_mul(index));
                        visit(start..start + self.size);
                    }
                }
            },
        );
    }

    /// As [`Self::spans`], in fewer ranges that have [gaps](Rectangle::stripes).
    #[inline(always)]
    pub(crate) fn stripes(&self, mut visit: impl FnMut(Range<u64>, u64)) {
        match self.area() {
            Some(area) => area.stripes(visit),
            None => self.spans(
                #[inline(always)]
                |bytes| visit(bytes, u64::MAX),
            ),
        }
    }

    /// Whether it is plain to see that no two lanes share a byte.
    #[inline]
    pub(crate) fn is_exclusive(&self) -> bool {
        match self.pattern {
            Pattern::Regular { ref offsets, first, end } => {
                end - first == 1 || self.grid.keeps_apart(offsets, self.size)
            }
            Pattern::Listed { offsets, .. } => {
                offsets.windows(2).all(|pair| pair[0] + self.size <= pair[1])
            }
        }
    }

    /// A range that holds all the bytes.
    #[inline]
    pub(crate) fn hull(&self) -> Range<u64> {
        let [least, most] = match self.pattern {
            Pattern::Regular { ref offsets, first, end }
                if self.grid.step_of(offsets).is_some() =>
            {
                let [a, b] = [self.grid.at(offsets, first), self.grid.at(offsets, end - 1)];
                [a.min(b), a.max(b)]
            }
            Pattern::Regular { ref offsets, .. } => {
                self.grid.bounds(offsets).unwrap_or([0, u64::MAX])
            }
            Pattern::Listed { offsets, .. } => offsets
                .iter()
                .fold([u64::MAX, 0], |[least, most], &at| [least.min(at), most.max(at)]),
        };
        least..most.saturating_add(self.size)
    }

    /// Every lane's bytes in turn, if they make a rectangle.
    #[inline(always)]
    pub(crate) fn packed(&self) -> Option<Rectangle> {
        let (offset, [along, pitch], [columns, rows]) = self.plane()?;
        if along == self.size || columns == 1 {
            Some(Rectangle { offset, width: columns * self.size, pitch, height: rows })
        } else {
            (rows == 1).then_some(Rectangle {
                offset,
                width: self.size,
                pitch: along,
                height: columns,
            })
        }
    }

    /// The bytes accessed, if they make a rectangle.
    #[inline(always)]
    pub(crate) fn area(&self) -> Option<Rectangle> {
        let (offset, [along, pitch], [columns, rows]) = self.plane()?;
        let height = if pitch == 0 { 1 } else { rows };
        if along <= self.size {
            Some(Rectangle { offset, width: along * (columns - 1) + self.size, pitch, height })
        } else {
            (height == 1).then_some(Rectangle {
                offset,
                width: self.size,
                pitch: along,
                height: columns,
            })
        }
    }

    /// The first offset, and the steps and counts along and between rows, if the rows are alike.
    #[inline(always)]
    pub(crate) fn plane(&self) -> Option<(u64, [u64; 2], [u64; 2])> {
        let Pattern::Regular { ref offsets, first, end } = self.pattern else { return None };
        let [columns, rows, planes] = self.grid.extent;
        match self.grid.step_of(offsets) {
            Some(step) => Some((
                offsets.base.wrapping_add(step.wrapping_mul(first as u64)),
                [step, 0],
                [(end - first) as u64, 1],
            )),
            None if planes == 1 && end - first == self.grid.lanes => Some((
                offsets.base,
                [offsets.steps[0], offsets.steps[1]],
                [columns as u64, rows as u64],
            )),
            None if planes == 1
                && self.grid.ids[0][first] == 0
                && self.grid.ids[0][end - 1] as usize == columns - 1 =>
            {
                let rows = self.grid.ids[1][end - 1] - self.grid.ids[1][first] + 1;
                Some((
                    self.grid.at(offsets, first),
                    [offsets.steps[0], offsets.steps[1]],
                    [columns as u64, rows.into()],
                ))
            }
            None => None,
        }
    }

    /// The offset of `lane`, if it takes part.
    pub(crate) fn offset_of(&self, lane: Lane) -> Option<u64> {
        match self.pattern {
            Pattern::Regular { ref offsets, first, end } => {
                (first..end).contains(&lane).then(|| self.grid.at(offsets, lane))
            }
            Pattern::Listed { lanes, offsets } => Some(offsets[lanes.binary_search(&lane).ok()?]),
        }
    }

    /// No offset has a bit set below the lowest of these.
    #[inline]
    pub(crate) fn offset_bits(&self) -> u64 {
        match self.pattern {
            Pattern::Regular { offsets, .. } => offsets.base | offsets.varying_bits(),
            Pattern::Listed { offsets, .. } => offsets.iter().fold(0, |bits, offset| bits | offset),
        }
    }
}
