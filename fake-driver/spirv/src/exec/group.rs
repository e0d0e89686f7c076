//! The loop that runs one work-group.

use super::doubts::Doubts;
use super::registers::Registers;
use super::setup::Setup;
use super::strands::{Strand, Strands};
use super::{Lane, Shared, Stopped, progress};
use crate::FaultKind;
use crate::code::{Exit, Inst, Register, Site, Target};

/// Lanes for which an instruction counts as one step.
const LANES_PER_STEP: usize = 16;

pub(super) struct Group {
    pub(super) id: [u64; 3],
    pub(super) registers: Registers,
    /// For each private object in turn, every lane's copy.
    pub(super) private: Vec<u8>,
    pub(super) local: Vec<u8>,
    pub(super) strands: Strands,
    pub(super) doubts: Doubts,
    pub(super) steps: u64,
    pub(super) idle_polls: u32,
}

pub(super) enum Pause {
    Finished,
    /// All that can run is waiting for memory to change.
    Polling,
    /// It is at a barrier for all groups.
    Meeting(Site),
}

/// A group while it runs. Loads and stores, collectives and `printf` have files of their own.
pub(super) struct Runner<'r, 'a> {
    pub(super) setup: &'r Setup<'r>,
    pub(super) shared: &'r mut Shared<'a>,
    pub(super) group: &'r mut Group,
}

impl Runner<'_, '_> {
    pub(super) fn run(mut self) -> Result<Pause, Stopped> {
        loop {
            let before = self.shared.progress.changes;
            while let Some(strand) = self.group.strands.take_earliest() {
                if let Some(site) = self.follow(strand)? {
                    return Ok(Pause::Meeting(site));
                }
            }
            if self.group.strands.unpark() {
                if self.shared.progress.changes == before {
                    return Ok(Pause::Polling);
                }
            } else if self.group.strands.waiting().is_empty() {
                return Ok(Pause::Finished);
            } else {
                self.pass_barrier();
            }
        }
    }

    /// Runs a strand for as long as it stays together and is the earliest.
    ///
    /// Returns the site of a barrier for all groups, if that is where it stopped.
    fn follow(&mut self, mut strand: Strand) -> Result<Option<Site>, Stopped> {
        let code = self.setup.code;
        loop {
            let block = &code.blocks[strand.block as usize];
            self.group.steps +=
                ((block.body.len() + 1) * strand.lanes.len().div_ceil(LANES_PER_STEP)) as u64;
            for inst in &block.body {
                if !self.group.doubts.is_empty() {
                    self.follow_doubts(inst, &strand.lanes);
                }
                self.execute(inst, &strand)?;
            }
            if let Exit::Branch { condition: register, .. }
            | Exit::Switch { selector: register, .. } = block.exit
                && !self.group.doubts.is_empty()
            {
                self.confirm_doubts(register, &strand.lanes);
            }
            match block.exit {
                Exit::Jump(target) => strand.block = target,
                Exit::Repeat { head, site } => {
                    self.check_steps(site, &strand)?;
                    strand.block = head;
                    if self.group.idle_polls >= progress::IDLE_POLLS {
                        self.group.idle_polls = 0;
                        self.shared.progress.give_up_turn();
                        self.group.strands.park(strand, self.shared.progress.items_wait_alone());
                        return Ok(None);
                    }
                }
                Exit::Branch { condition, then, otherwise } => {
                    self.branch(&mut strand, condition, then, otherwise);
                }
                Exit::Switch { selector, ref cases, default } => {
                    self.switch(&mut strand, selector, cases, default);
                }
                Exit::Call { function, site } => {
                    self.check_steps(site, &strand)?;
                    strand.calls.push(std::mem::replace(&mut strand.block, function));
                }
                Exit::Return => {
                    let Some(call) = strand.calls.pop() else {
                        self.group.strands.retire(strand);
                        return Ok(None);
                    };
                    strand.block = call + 1;
                }
                Exit::Barrier { .. } if strand.lanes.len() == self.setup.geometry.lanes() => {
                    strand.block += 1;
                }
                Exit::Barrier { .. } => {
                    self.group.strands.wait(strand);
                    return Ok(None);
                }
                Exit::Meet { site } => {
                    self.group.strands.make_ready(Strand { block: strand.block + 1, ..strand });
                    return Ok(Some(site));
                }
                Exit::Trap { ref kind, site } => {
                    return Err(self.stop(FaultKind::clone(kind), site, &strand));
                }
            }
            if !self.group.strands.is_earliest(&strand) {
                self.group.strands.make_ready(strand);
                return Ok(None);
            }
        }
    }

    #[inline]
    fn execute(&mut self, inst: &Inst, strand: &Strand) -> Result<(), Stopped> {
        match *inst {
            Inst::Compute { result, ref operation, operands } => {
                self.group.registers.compute(result, operation, operands, &strand.lanes);
            }
            Inst::Load { result, ref place } => self.load(result, place, strand),
            Inst::Store { value, ref place } => self.store(value, place, strand),
            Inst::Update { result, ref place, ref operation, operands } => {
                self.update(result, place, operation, operands, strand);
            }
            Inst::Copy { to, from, size, site } => self.copy(to, from, size, site, strand),
            Inst::Fold { result, value, ref operation, scan, team } => {
                self.fold(result, value, operation, scan, team, &strand.lanes);
            }
            Inst::Shuffle { result, value, index, team } => {
                self.shuffle(result, value, index, team, &strand.lanes);
            }
            Inst::ReadImage { result, ref texel, component } => {
                self.read_image(result, texel, component, strand);
            }
            Inst::WriteImage { ref texel, components } => {
                self.write_image(texel, components, strand);
            }
            Inst::QueryImage { result, image, query } => {
                self.query_image(result, image, query, &strand.lanes);
            }
            Inst::Print { result, ref message } => self.print(result, message, strand),
            Inst::Abort(ref message) => {
                let reason =
                    String::from_utf8_lossy(&self.format(message, strand, strand.lanes[0]))
                        .into_owned();
                return Err(self.stop(FaultKind::Aborted { reason }, message.site, strand));
            }
        }
        Ok(())
    }

    #[inline]
    fn branch(
        &mut self,
        strand: &mut Strand,
        condition: Register,
        then: Target,
        otherwise: Target,
    ) {
        let conditions = self.group.registers.column(condition);
        let taken = |lane: &Lane| conditions[usize::from(*lane)] != 0;
        let first = taken(&strand.lanes[0]);
        let (own, other) = if first { (then, otherwise) } else { (otherwise, then) };
        strand.block = own;
        if own != other && strand.lanes.iter().any(|lane| taken(lane) != first) {
            let mut rest = self.group.strands.branch(&strand.calls, other);
            rest.lanes.extend(strand.lanes.extract_if(.., |lane| taken(lane) != first));
            self.group.strands.make_ready(rest);
        }
    }

    fn switch(
        &mut self,
        strand: &mut Strand,
        selector: Register,
        cases: &[(u64, Target)],
        default: Target,
    ) {
        let values = self.group.registers.column(selector);
        let target = |lane: Lane| {
            cases
                .binary_search_by_key(&values[usize::from(lane)], |case| case.0)
                .map_or(default, |index| cases[index].1)
        };
        let own = target(strand.lanes[0]);
        strand.block = own;
        let mut others: Vec<(Target, Lane)> = strand
            .lanes
            .extract_if(.., |lane| target(*lane) != own)
            .map(|lane| (target(lane), lane))
            .collect();
        others.sort_unstable();
        for way in others.chunk_by(|a, b| a.0 == b.0) {
            let mut rest = self.group.strands.branch(&strand.calls, way[0].0);
            rest.lanes.extend(way.iter().map(|&(_, lane)| lane));
            self.group.strands.make_ready(rest);
        }
    }

    /// Everyone who has not finished is at a barrier.
    fn pass_barrier(&mut self) {
        let expected = self.setup.geometry.lanes() as u32;
        // One mistake is one fault, however many barriers it leaves the group spread over.
        if let Some(strand) = self.group.strands.waiting().last()
            && let arrived = strand.lanes.len() as u32
            && arrived != expected
            && let Exit::Barrier { site } = self.setup.code.blocks[strand.block as usize].exit
        {
            let work_item = self.setup.geometry.global_id(self.group.id, strand.lanes[0]);
            self.shared.faults.add(
                FaultKind::BarrierDivergence { arrived, expected },
                site,
                &strand.calls,
                work_item,
            );
        }
        self.group.strands.release();
    }

    #[inline]
    fn check_steps(&mut self, site: Site, strand: &Strand) -> Result<(), Stopped> {
        let limit = self.setup.launch.step_limit;
        if self.group.steps > limit {
            Err(self.stop(FaultKind::StepLimit { limit }, site, strand))
        } else {
            Ok(())
        }
    }

    #[cold]
    pub(super) fn fault(&mut self, kind: FaultKind, site: Site, strand: &Strand, lane: Lane) {
        // A fault costs far more than an instruction, and often makes a loop endless.
        self.group.steps += LANES_PER_STEP as u64;
        self.shared.faults.add(
            kind,
            site,
            &strand.calls,
            self.setup.geometry.global_id(self.group.id, lane),
        );
    }

    #[cold]
    fn stop(&mut self, kind: FaultKind, site: Site, strand: &Strand) -> Stopped {
        self.fault(kind, site, strand, strand.lanes[0]);
        Stopped
    }
}
