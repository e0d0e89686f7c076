//! The marks of a group's registers.

use super::Mark;
use crate::batch::{Lane, Lanes};
use crate::code::Register;

#[derive(Default)]
pub(crate) struct RegisterMarks {
    /// Empty until the group has its first mark.
    columns: Vec<Column>,
    /// How many of them are not `None`.
    marked: usize,
}

#[derive(Clone, Default)]
enum Column {
    #[default]
    None,
    All(Mark),
    /// In order of lane, and not empty.
    Some(Vec<(Lane, Mark)>),
}

impl RegisterMarks {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.marked == 0
    }

    pub(crate) fn clear(&mut self) {
        if std::mem::take(&mut self.marked) != 0 {
            self.columns.fill(Column::None);
        }
    }

    /// Whether any lane of `register` has a mark.
    #[inline]
    pub(crate) fn has(&self, register: Register) -> bool {
        !matches!(self.columns.get(register as usize), None | Some(Column::None))
    }

    pub(crate) fn get(&self, register: Register, lane: Lane) -> Option<&Mark> {
        match self.columns.get(register as usize)? {
            Column::None => None,
            Column::All(mark) => Some(mark),
            Column::Some(marks) => {
                Some(&marks[marks.binary_search_by_key(&lane, |it| it.0).ok()?].1)
            }
        }
    }

    /// Those of `lanes` that have a mark in any of `registers`, in order.
    pub(crate) fn among(&self, registers: &[Register], lanes: &Lanes) -> Lanes {
        let mut marked = Lanes::none(64 * lanes.words().len());
        for column in registers.iter().filter_map(|&register| self.columns.get(register as usize)) {
            match column {
                Column::None => {}
                Column::All(_) => return lanes.clone(),
                Column::Some(marks) => {
                    marks
                        .iter()
                        .filter(|it| lanes.contains(it.0))
                        .for_each(|it| marked.insert(it.0));
                }
            }
        }
        marked
    }

    /// The mark of `register`, if every lane has the same.
    pub(crate) fn common(&self, register: Register) -> Option<&Mark> {
        if let Column::All(mark) = self.columns.get(register as usize)? { Some(mark) } else { None }
    }

    pub(crate) fn set_all(&mut self, register: Register, mark: Mark) {
        self.replace(register, Column::All(mark));
    }

    /// Gives `register` these `marks`, which are in order, and no others.
    pub(crate) fn set(&mut self, register: Register, marks: Vec<(Lane, Mark)>) {
        self.replace(register, if marks.is_empty() { Column::None } else { Column::Some(marks) });
    }

    /// The same for `lanes` alone, of a group of `group_size`.
    pub(crate) fn set_for(
        &mut self,
        register: Register,
        lanes: &Lanes,
        group_size: usize,
        mut marks: Vec<(Lane, Mark)>,
    ) {
        match self.replace(register, Column::None) {
            Column::None => {}
            Column::All(mark) => {
                marks.extend(
                    (0..group_size)
                        .filter(|&lane| !lanes.contains(lane))
                        .map(|lane| (lane, mark.clone())),
                );
            }
            Column::Some(mut old) => {
                old.retain(|it| !lanes.contains(it.0));
                old.append(&mut marks);
                marks = old;
            }
        }
        marks.sort_by_key(|it| it.0);
        self.set(register, marks);
    }

    fn replace(&mut self, register: Register, new: Column) -> Column {
        if self.columns.len() <= register as usize {
            self.columns.resize(register as usize + 1, Column::None);
        }
        self.marked += usize::from(!matches!(new, Column::None));
        let old = std::mem::replace(&mut self.columns[register as usize], new);
        self.marked -= usize::from(!matches!(old, Column::None));
        old
    }
}
