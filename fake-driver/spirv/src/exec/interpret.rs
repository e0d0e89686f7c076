//! The loop that runs one work-group.

use std::ops::Range;
use std::rc::Rc;

use super::atomics::Atomic;
use super::column;
use super::progress::LANES_PER_STEP;
use super::runner::Runner;
use super::strands::Strand;
use super::worker::Stopped;
use crate::batch::{Lane, Lanes};
use crate::code::{Exit, Inst, Manner, Register, Site, Target};
use crate::{FaultKind, Usage};

pub(super) enum Pause {
    Finished,
    /// All that can run is waiting for memory to change.
    Polling,
    /// It is at a barrier for all groups.
    Meeting(Site),
}

impl Runner<'_, '_> {
    pub(super) fn run(mut self) -> Result<Pause, Stopped> {
        self.group.steps.resume(self.worker.progress.changes);
        loop {
            let before = self.worker.progress.changes;
            while let Some(strand) = self.group.strands.take_earliest() {
                if let Some(site) = self.follow(strand)? {
                    return Ok(Pause::Meeting(site));
                }
            }
            if self.group.strands.unpark() {
                if self.worker.progress.changes == before {
                    self.group.steps.pause(before);
                    return Ok(Pause::Polling);
                }
            } else if self.group.strands.waiting().is_empty() {
                return Ok(Pause::Finished);
            } else {
                self.pass_barrier();
            }
        }
    }

    /// Runs the earliest strand, and then whichever is the earliest, until one has to wait or ends.
    ///
    /// Returns the site of a barrier for all groups, if that is where it stopped.
    fn follow(&mut self, mut strand: Strand) -> Result<Option<Site>, Stopped> {
        let code = self.setup.code;
        loop {
            let block = &code.blocks[strand.block as usize];
            if self.worker.progress.items_wait_alone() && block.needs_sub_group() {
                self.group.strands.park_with_mates(&mut strand);
                if strand.lanes.is_empty() {
                    return Ok(None);
                }
            }
            self.group.steps.count +=
                ((block.body.len() + 1) * strand.lanes.len().div_ceil(LANES_PER_STEP)) as u64;
            for inst in &block.body {
                self.execute(inst, &strand)?;
            }
            match block.exit {
                Exit::Jump(target) => strand.block = target,
                Exit::Repeat { head, site } => {
                    self.check_steps(site, &strand)?;
                    strand.block = head;
                    if self.worker.progress.ends_turn(&mut self.group.steps) {
                        self.group.strands.park(strand, self.worker.progress.items_wait_alone());
                        return Ok(None);
                    }
                }
                Exit::Branch { condition, then, otherwise, site } => {
                    self.require(condition, Usage::Branch, strand.at(site), &strand.lanes);
                    self.branch(&mut strand, condition, then, otherwise);
                }
                Exit::Switch { selector, ref cases, default, site } => {
                    self.require(selector, Usage::Branch, strand.at(site), &strand.lanes);
                    self.switch(&mut strand, selector, cases, default);
                }
                Exit::Call { function, site } => {
                    self.check_steps(site, &strand)?;
                    Rc::make_mut(&mut strand.calls)
                        .push(std::mem::replace(&mut strand.block, function));
                }
                Exit::Return => {
                    let Some(&call) = strand.calls.last() else { return Ok(None) };
                    Rc::make_mut(&mut strand.calls).pop();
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
            self.group.strands.yield_to_earliest(&mut strand);
        }
    }

    #[inline(always)]
    fn execute(&mut self, inst: &Inst, strand: &Strand) -> Result<(), Stopped> {
        let lanes = &strand.lanes;
        match *inst {
            Inst::Compute { result, ref operation, operands } => {
                if !self.group.marks.is_empty() {
                    self.follow_marks(result, operation, operands, lanes);
                }
                self.group.registers.compute(result, operation, operands, lanes);
            }
            Inst::Load { result, ref place } => match place.manner {
                Manner::Atomic(ordering) => {
                    self.atomic(Atomic::Load, Some(result), (place, ordering), strand)?;
                }
                _ => self.load(result, place, strand),
            },
            Inst::Store { value, ref place } => match place.manner {
                Manner::Atomic(ordering) => {
                    self.atomic(Atomic::Store(value), None, (place, ordering), strand)?;
                }
                _ => self.store(value, place, strand),
            },
            Inst::Fence { execution, ordering } => self.fence(execution, ordering, lanes),
            _ => self.execute_rare(inst, strand)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn execute_rare(&mut self, inst: &Inst, strand: &Strand) -> Result<(), Stopped> {
        let lanes = &strand.lanes;
        match *inst {
            Inst::Update { result, ref place, ref operation, operands, is_used } => {
                if let Manner::Atomic(ordering) = place.manner {
                    self.atomic(
                        Atomic::Update(operation, operands),
                        is_used.then_some(result),
                        (place, ordering),
                        strand,
                    )?;
                }
            }
            Inst::Need { pending, ref place, gate, .. } => self.need(pending, place, gate, strand),
            Inst::Copy { to, from, size, site } => {
                self.copy([to, from], size, strand.at(site), lanes);
            }
            Inst::Pass { value, bits, site } => self.pass(value, bits, strand.at(site), lanes),
            Inst::Converge(site) => self.converge(strand.at(site), lanes),
            Inst::Forget(object) if self.worker.races.is_some() => {
                self.group.variables.forget(
                    object,
                    self.setup.objects[object].size as usize,
                    lanes,
                );
            }
            Inst::Fold { result, value, ref operation, scan, team } => {
                self.fold([result, value], operation, scan, team, lanes);
            }
            Inst::Shuffle { result, value, index, team, wraps, site } => {
                self.shuffle([result, value, index], team, wraps, strand.at(site), lanes);
            }
            Inst::ReadImage { result, ref texel, component } => {
                self.read_image(result, texel, component, strand);
            }
            Inst::WriteImage { ref texel, components } => {
                self.write_image(texel, components, strand);
            }
            Inst::QueryImage { result, image, query } => {
                self.query_image(result, image, query, lanes);
            }
            Inst::Print { result, ref message } => {
                self.keep_order()?;
                self.print(result, message, strand);
            }
            Inst::Abort(ref message) => {
                let reason = String::from_utf8_lossy(&self.format(message, strand, lanes.first()))
                    .into_owned();
                return Err(self.stop(FaultKind::Aborted { reason }, message.site, strand));
            }
            Inst::Forget(_)
            | Inst::Compute { .. }
            | Inst::Load { .. }
            | Inst::Store { .. }
            | Inst::Fence { .. } => {}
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
        let registers = &mut self.group.registers;
        if strand.lanes.len() == 1 || registers.uniform(condition).is_some() {
            strand.block =
                if registers.get(condition, strand.lanes.first()) == 0 { otherwise } else { then };
            return;
        }
        if let Some((run, inside)) = registers.division(condition)
            && strand.lanes.is_run()
            && run.start == 0
            && then != otherwise
        {
            let (low, high) = if inside { (then, otherwise) } else { (otherwise, then) };
            let Range { start, end } = strand.lanes.span();
            strand.block = if run.end <= start { high } else { low };
            if start < run.end && run.end < end {
                let rest = strand.lanes.split_run(run.end);
                self.group.strands.make_ready(strand.branch(high, rest));
            }
            return;
        }
        let (span, words) = (strand.lanes.span(), &mut self.worker.words);
        let (first, end) = (span.start / 64, span.end.div_ceil(64));
        let values = registers.column::<u32>(condition);
        words.resize(strand.lanes.words().len(), 0);
        column::nonzero(
            &mut words[first..end],
            &values[64 * first..column::lines(&strand.lanes).end],
        );
        let flip = if then < otherwise { u64::MAX } else { 0 };
        let (mut early, mut late) = (0, 0);
        for (&lanes, &taken) in strand.lanes.words().iter().zip(&*words) {
            (early, late) = (early | lanes & !(taken ^ flip), late | lanes & (taken ^ flip));
        }
        strand.block = if early == 0 { then.max(otherwise) } else { then.min(otherwise) };
        if early != 0 && late != 0 && then != otherwise {
            let lanes = strand.lanes.split_off(|index| words[index] ^ flip);
            self.group.strands.make_ready(strand.branch(then.max(otherwise), lanes));
        }
    }

    fn switch(
        &mut self,
        strand: &mut Strand,
        selector: Register,
        cases: &[(u64, Target)],
        default: Target,
    ) {
        let registers = &self.group.registers;
        let target = |lane: Lane| {
            let case = cases.binary_search_by_key(&registers.get(selector, lane), |case| case.0);
            case.map_or(default, |index| cases[index].1)
        };
        strand.block = target(strand.lanes.first());
        if registers.uniform(selector).is_some() {
            return;
        }
        let mut ways: Vec<(Target, Lanes)> = Vec::new();
        for lane in strand.lanes.iter() {
            let target = target(lane);
            match ways.iter_mut().find(|way| way.0 == target) {
                Some(way) => way.1.insert(lane),
                None => ways.push((target, Lanes::single(self.setup.geometry.lanes(), lane))),
            }
        }
        strand.lanes = ways.swap_remove(0).1;
        ways.into_iter().for_each(|(target, lanes)| {
            self.group.strands.make_ready(strand.branch(target, lanes));
        });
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
            let kind = FaultKind::BarrierDivergence { arrived, expected };
            self.worker.faults.add(kind, strand.at(site), strand.lanes.first());
        }
        self.group.strands.pass_barrier();
    }

    #[inline]
    fn check_steps(&mut self, site: Site, strand: &Strand) -> Result<(), Stopped> {
        let limit = self.setup.launch.step_limit;
        if self.group.steps.count > limit {
            return Err(self.stop(FaultKind::StepLimit { limit }, site, strand));
        }
        match &self.worker.undo {
            // A fault fails the round, and is told of only when its group runs again.
            Some(undo) if undo.should_stop() || !self.worker.faults.is_empty() => Err(Stopped),
            _ => self.worker.check_cancelled(),
        }
    }

    #[cold]
    fn stop(&mut self, kind: FaultKind, site: Site, strand: &Strand) -> Stopped {
        self.fault(kind, strand.at(site), strand.lanes.first());
        Stopped
    }
}
