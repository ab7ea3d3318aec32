//! Propagates [`State`] along the paths through one function, to a fixed point.

use std::ops::Range;

use super::state::{State, Value};
use super::{
    Abi, Call, Decoded, Flow, FrameRows, FrameRule, FunctionAnalysis, Instruction, InstructionSet,
    Memory, Operation,
};

/// The longest straight path that is followed outside a function's own analysis, in instructions.
/// The routines that save and restore registers have about twenty.
const MAX_PATH_LEN: usize = 64;

pub(super) fn solve(
    set: InstructionSet,
    memory: &Memory,
    extent: Range<u32>,
    decoded: &[Decoded],
    rows: &FrameRows,
) -> FunctionAnalysis {
    let mut solver = DataflowSolver {
        set,
        abi: set.abi(),
        memory,
        extent,
        decoded,
        rows,
        states: vec![None; decoded.len()],
        is_conditional: vec![false; decoded.len()],
        worklist: Vec::new(),
        after_calls: Vec::new(),
    };
    solver.propagate_from(solver.extent.start, State::on_entry(solver.abi));
    // In a loop, a case changes the state at its own table jump, such as by a call.
    let mut is_case = vec![false; decoded.len()];
    while solver.propagate_to_table_cases(&mut is_case) {}
    solver.finish()
}

struct DataflowSolver<'a> {
    set: InstructionSet,
    abi: &'static Abi,
    memory: &'a Memory,
    extent: Range<u32>,
    decoded: &'a [Decoded],
    rows: &'a FrameRows,
    /// The state before each instruction.
    states: Vec<Option<State>>,
    /// Whether each instruction is in an IT block.
    is_conditional: Vec<bool>,
    worklist: Vec<(u32, State)>,
    /// These are followed last: a call may never return, and then the next instruction belongs to
    /// another path.
    after_calls: Vec<(u32, State)>,
}

impl DataflowSolver<'_> {
    fn find_index(&self, address: u32) -> Option<usize> {
        self.decoded.binary_search_by_key(&address, |instruction| instruction.address).ok()
    }

    fn propagate_from(&mut self, address: u32, state: State) {
        self.worklist.push((address, state));
        while let Some((address, state)) = self.worklist.pop().or_else(|| self.after_calls.pop()) {
            let Some(index) = self.find_index(address) else { continue };
            let known = self.states[index];
            // Of two paths that cannot both be real, the first was found by surer edges.
            if known.is_some_and(|known| !known.is_compatible(&state, self.abi)) {
                continue;
            }
            let state = self.merge_state(index, state);
            if known == Some(state) {
                continue;
            }
            if let Flow::IfThen(block) = self.decoded[index].flow {
                self.execute_it_block(index, block, true, state);
                self.execute_it_block(index, block, false, state);
            } else if let Some(state) = self.execute(index, state) {
                let is_call = matches!(self.decoded[index].flow, Flow::Call { .. });
                let list = if is_call { &mut self.after_calls } else { &mut self.worklist };
                list.push((self.decoded[index].end(), state));
            }
        }
    }

    /// An instruction that no branch leads to is a case of a jump table. It takes the state of the
    /// nearest table jump before it. One with no frame may be a tail call, and so is second best.
    /// Marks the cases in `is_case`, and returns whether the state of any has changed.
    fn propagate_to_table_cases(&mut self, is_case: &mut [bool]) -> bool {
        let mut has_changed = false;
        // A case that lies before them all has a state only if they agree on the frame.
        let mut states = (0..self.decoded.len()).filter_map(|index| self.get_table_state(index));
        let mut table = states.next().and_then(|first| {
            states.try_fold(first, |all, state| {
                all.is_compatible(&state, self.abi).then(|| all.meet(&state))
            })
        });
        for (index, is_case) in is_case.iter_mut().enumerate() {
            let previous = self.states[index];
            if let Some(state) = table.filter(|_| *is_case || previous.is_none()) {
                *is_case = true;
                self.propagate_from(self.decoded[index].address, state);
                has_changed |= self.states[index] != previous;
            }
            if let Some(state) = self.get_table_state(index) {
                table = table.filter(|_| state.has_no_frame(self.abi)).or(Some(state));
            }
        }
        has_changed
    }

    /// Returns the state after instruction `index`, if that may jump through a table.
    fn get_table_state(&self, index: usize) -> Option<State> {
        let instruction = &self.decoded[index];
        let mut state = self.states[index]?;
        state.apply(&instruction.operations, self.abi);
        match instruction.flow {
            Flow::TableJump => Some(state),
            Flow::Jump(target) => {
                matches!(state.evaluate(target), Value::Unknown | Value::Loaded(_)).then_some(state)
            }
            // GCC's `__gnu_thumb1_case_*` are called with the table after the call.
            Flow::Call { .. } => {
                let next = self.decoded.get(index + 1)?;
                state.apply(&[Operation::Clobber(self.abi.caller_saved)], self.abi);
                (next.address != instruction.end()).then_some(state)
            }
            _ => None,
        }
    }

    /// Follows an IT block for one outcome of its condition, as `popne {r7, lr}; bne f` needs.
    fn execute_it_block(&mut self, index: usize, block: u8, is_true: bool, mut state: State) {
        let last = (index + 4 - (block & 15).trailing_zeros() as usize).min(self.decoded.len() - 1);
        for (step, index) in (index + 1..=last).enumerate() {
            self.merge_state(index, state);
            self.is_conditional[index] = true;
            let is_then = (block >> (4 - step)) & 1 == (block >> 4) & 1;
            if is_then == is_true {
                let Some(next) = self.execute(index, state) else { return };
                state = next;
            }
        }
        self.worklist.push((self.decoded[last].end(), state));
    }

    /// Records that a path reaches instruction `index` in `state`, and returns what is certain there.
    fn merge_state(&mut self, index: usize, state: State) -> State {
        let known = &mut self.states[index];
        *known.insert(known.map_or(state, |known| known.meet(&state)))
    }

    /// Queues the target of any branch, and returns the state at the next instruction if that can
    /// follow.
    fn execute(&mut self, index: usize, mut state: State) -> Option<State> {
        let instruction = &self.decoded[index];
        state.apply(&instruction.operations, self.abi);
        let resolve = |target| state.evaluate(target).constant().map(|address| address & !1);
        match instruction.flow {
            Flow::Next | Flow::Sleep | Flow::Barrier | Flow::Unmask { .. } | Flow::IfThen(_) => {}
            Flow::Branch(target) => self.worklist.push((target, state)),
            Flow::Jump(target) => {
                self.worklist.extend(resolve(target).map(|target| (target, state)));
                return None;
            }
            Flow::Call { target, link } if link != self.abi.link => {
                let target = resolve(target)?;
                state.apply(&[Operation::Clobber(1 << link)], self.abi);
                return Some(self.follow_to_exit(target, state)?.0);
            }
            Flow::Call { target, .. } => {
                let inner = resolve(target).filter(|&target| self.is_inner(target));
                state.apply(&[Operation::Clobber(self.abi.caller_saved)], self.abi);
                // v6-M uses a call as a long jump, and libgcc calls labels within a function.
                self.worklist.extend(inner.map(|target| (target, state)));
                // A call that returns does not change the frame.
                let frame_at = |address| self.rows.find_rule(address).map(|rule| rule.sp_offset);
                let frames = frame_at(instruction.address).zip(frame_at(instruction.end()));
                return frames.is_none_or(|(before, after)| before == after).then_some(state);
            }
            Flow::Return(_) | Flow::TableJump | Flow::TrapReturn | Flow::Undefined => return None,
        }
        Some(state)
    }

    fn is_inner(&self, address: u32) -> bool {
        self.extent.contains(&address) && address != self.extent.start
    }

    /// Follows code without conditions or calls from `address`, in any function, to its first
    /// indirect jump. Returns the state there, and the register that holds its target.
    fn follow_to_exit(&self, mut address: u32, mut state: State) -> Option<(State, u8)> {
        for _ in 0..MAX_PATH_LEN {
            let instruction =
                self.set.decode(address, self.memory.bytes_from(address), self.memory)?;
            state.apply(&instruction.operations, self.abi);
            address = match instruction.flow {
                Flow::Next | Flow::Barrier => instruction.end(),
                Flow::Jump(target) | Flow::Return(target) => match state.evaluate(target) {
                    Value::Constant(address) => address & !1,
                    _ => return Some((state, target.register)),
                },
                _ => return None,
            };
        }
        None
    }

    /// Returns the rule at `address` in code that was cut out of other functions' epilogues.
    fn find_fragment_rule(&self, address: u32) -> Option<FrameRule> {
        let (state, register) = self.follow_to_exit(address, State::on_entry(self.abi))?;
        state.to_rule_at_start(state.get(register), self.abi)
    }

    /// Whether the function reads a return address, or frees stack, that it did not allocate.
    fn is_fragment(&self) -> bool {
        self.decoded.iter().zip(&self.states).any(|(instruction, state)| {
            let Some(mut state) = *state else { return false };
            state.apply(&instruction.operations, self.abi);
            let is_foreign = |register| matches!(state.get(register), Value::Loaded(0..));
            matches!(instruction.flow, Flow::Return(target) if is_foreign(target.register))
                || state.sp_offset(self.abi).is_some_and(|offset| offset > 0)
        })
    }

    fn finish(self) -> FunctionAnalysis {
        let mut analysis = FunctionAnalysis::default();
        let entry = State::on_entry(self.abi);
        let is_millicode = self.set == InstructionSet::RiscV
            && self
                .follow_to_exit(self.extent.start, entry)
                .is_some_and(|(_, it)| it == super::riscv::T0);
        let is_fragment = !is_millicode && self.is_fragment();
        for (index, decoded) in self.decoded.iter().enumerate() {
            let Decoded { address, flow, .. } = *decoded;
            let mut rule = self.states[index].map(|state| state.to_rule(self.abi));
            if is_fragment {
                rule = self.find_fragment_rule(address);
            } else if is_millicode {
                // Its own return address is in `t0`, which no sample has.
                rule = rule.map(|FrameRule { sp_offset, .. }| FrameRule {
                    sp_offset,
                    ..FrameRule::default()
                });
            } else if !self.is_conditional[index]
                && rule.is_none_or(|rule| rule.sp_offset.or(rule.fp_offset).is_none())
            {
                rule = self.rows.find_rule(address).or(rule);
            }
            let call = self.record_exits(index, &mut analysis);
            analysis.instructions.push(Instruction {
                address,
                end: decoded.end(),
                flow,
                call,
                rule,
                is_near_unmask: false,
                is_loop_head: false,
            });
        }
        analysis
    }

    /// Adds the ways in which instruction `index` leaves the function, and returns its call.
    fn record_exits(&self, index: usize, analysis: &mut FunctionAnalysis) -> Option<Call> {
        let instruction = &self.decoded[index];
        let is_reached = self.states[index].is_some();
        let mut state = self.states[index].unwrap_or_else(|| State::on_entry(self.abi));
        state.apply(&instruction.operations, self.abi);
        let target = match instruction.flow {
            Flow::Call { target, link } => {
                let target = state.evaluate(target).constant().map(|address| address & !1);
                let is_call = target.is_none_or(|target| !self.is_inner(target));
                return is_call.then_some(Call { target, is_millicode: link != self.abi.link });
            }
            Flow::Branch(target) => target,
            Flow::Jump(target) | Flow::Return(target) => match state.evaluate(target) {
                Value::Constant(address) => address & !1,
                Value::ReturnAddress => return None,
                _ => {
                    analysis.has_computed_tail_call |= is_reached && state.has_no_frame(self.abi);
                    return None;
                }
            },
            Flow::TrapReturn => {
                analysis.is_trap_entry = true;
                return None;
            }
            Flow::TableJump | Flow::Undefined => return None,
            // Assembly can run on into the next function.
            _ if is_reached && instruction.end() >= self.extent.end => instruction.end(),
            _ => return None,
        };
        analysis.tail_calls.extend((!self.extent.contains(&target)).then_some(target));
        None
    }
}
