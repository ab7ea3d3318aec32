//! Cached queries on a firmware's code: the state at a program counter, and which calls lead where.

use std::rc::Rc;

use foldhash::HashMap;

use super::super::code::{Call, FrameRule, FunctionAnalysis, Instruction};
use super::super::program::Program;
use crate::import::cache::Cache;

/// A call through more tail calls than this is not accepted.
const MAX_TAIL_CALLERS: usize = 256;

/// A function, and how to leave it from one of its instructions.
#[derive(Clone, Copy, Debug, Default)]
pub(in super::super) struct Frame {
    /// The function's start.
    pub(super) function: u32,
    pub(super) rule: Option<FrameRule>,
    pub(super) is_trap_entry: bool,
}

/// What the code says of a processor that was interrupted at one address.
#[derive(Clone, Copy, Default)]
pub(in super::super) struct PcInfo {
    pub(super) frame: Option<Frame>,
    /// The address of the sleep instruction that the interrupt ended, and whether an unmask follows it.
    pub(in super::super) sleep: Option<(u32, bool)>,
    /// Whether an interrupt that was masked can be taken here.
    pub(in super::super) is_near_unmask: bool,
    /// Whether an interrupt taken here was almost surely masked.
    pub(in super::super) follows_total_unmask: bool,
}

/// A call instruction, and the function that holds it.
#[derive(Clone, Copy)]
pub(super) struct CallSite {
    pub(super) return_address: u32,
    pub(super) call: Call,
    pub(super) frame: Frame,
}

/// Every call that can lead to one function.
pub(super) struct Callers {
    pub(super) sites: Vec<CallSite>,
    /// Whether any of them does so without a computed address.
    pub(super) has_direct_call: bool,
    /// Whether an entry of the vector table does so.
    pub(super) is_handler: bool,
}

/// Whether a call reaches a function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Never,
    Computed,
    Direct,
}

pub(in super::super) struct CodeIndex<'a> {
    pub(super) program: &'a Program,
    pc_infos: Cache<PcInfo>,
    /// By return address and the function that was to return there.
    frames: Cache<Option<Frame>>,
    /// By function. It needs the whole program analyzed, so it is filled only on demand.
    callers: HashMap<u32, Rc<Callers>>,
}

impl<'a> CodeIndex<'a> {
    pub(in super::super) fn new(program: &'a Program, sample_count: u64) -> Self {
        Self {
            program,
            pc_infos: Cache::new(sample_count, 15),
            frames: Cache::new(sample_count, 15),
            callers: HashMap::default(),
        }
    }

    #[inline]
    pub(in super::super) fn get_pc_info(&mut self, pc: u32) -> PcInfo {
        self.pc_infos.get(0, pc.into(), || describe_pc(self.program, pc))
    }

    /// Returns the frame that `return_address` is in, if its call can lead to the function `callee`.
    #[inline(always)]
    pub(super) fn find_caller(&mut self, return_address: u32, callee: u32) -> Option<Frame> {
        let program = self.program;
        self.frames.get(0, u64::from(callee) << 32 | u64::from(return_address), || {
            let (function, analysis) = program.find_function(return_address.checked_sub(1)?)?;
            let instruction = analysis.find_previous(return_address)?;
            let call = instruction.call.filter(|call| !call.is_millicode)?;
            let is_valid = match find_reach(program, call.target, callee) {
                Reach::Never => false,
                // An RTOS starts a task with the address of a function as its return address.
                Reach::Computed => !is_function_start(program, return_address),
                Reach::Direct => true,
            };
            is_valid.then(|| get_calling_frame(function, analysis, instruction))
        })
    }

    pub(super) fn list_callers(&mut self, callee: u32) -> Rc<Callers> {
        let program = self.program;
        Rc::clone(
            self.callers.entry(callee).or_insert_with(|| Rc::new(find_callers(program, callee))),
        )
    }
}

pub(super) fn is_function_start(program: &Program, address: u32) -> bool {
    program.find_function(address).is_some_and(|(start, _)| start == address)
}

/// Returns the frame of `function` while the call at `instruction` runs.
fn get_calling_frame(
    function: u32,
    analysis: &FunctionAnalysis,
    instruction: &Instruction,
) -> Frame {
    let keeps_link = instruction.call.is_some_and(|call| call.is_millicode);
    let rule =
        instruction.rule.map(|rule| FrameRule { has_link: rule.has_link && keeps_link, ..rule });
    Frame { function, rule, is_trap_entry: analysis.is_trap_entry }
}

fn describe_pc(program: &Program, pc: u32) -> PcInfo {
    let mut info = PcInfo::default();
    if let Some((_, analysis)) = program.find_function(pc.wrapping_sub(1)) {
        info.sleep = analysis.find_sleep(pc);
        info.follows_total_unmask = analysis.follows_total_unmask(pc);
        let callee =
            analysis.find_previous(pc).and_then(|it| program.find_function(it.call?.target?));
        info.is_near_unmask = callee.is_some_and(|(_, callee)| callee.unmasks_at_return);
    }
    if let Some((function, analysis)) = program.find_function(pc) {
        let instruction = analysis.find_instruction(pc);
        let rule = instruction.and_then(|instruction| instruction.rule);
        info.frame = Some(Frame { function, rule, is_trap_entry: analysis.is_trap_entry });
        info.is_near_unmask |= instruction.is_some_and(|instruction| instruction.is_near_unmask);
    }
    info
}

fn find_callers(program: &Program, callee: u32) -> Callers {
    let mut reaches = HashMap::default();
    let mut get_reach =
        |target| *reaches.entry(target).or_insert_with(|| find_reach(program, target, callee));
    let mut vectors = program.vectors.iter().skip(2).filter(|&&handler| handler != 0);
    let is_handler = vectors.any(|&handler| get_reach(Some(handler)) == Reach::Direct);
    let mut callers = Callers { sites: Vec::new(), has_direct_call: false, is_handler };
    for (function, analysis) in program.list_functions() {
        for instruction in &analysis.instructions {
            let Some(call) = instruction.call else { continue };
            let reach = get_reach(call.target);
            // Start-up code calls nothing through a pointer that could still be running.
            let min_reach =
                if program.start_up.start == function { Reach::Direct } else { Reach::Computed };
            if reach >= min_reach && (reach == Reach::Direct || !call.is_millicode) {
                let frame = get_calling_frame(function, analysis, instruction);
                callers.sites.push(CallSite { return_address: instruction.end, call, frame });
                callers.has_direct_call |= reach == Reach::Direct;
            }
        }
    }
    callers
}

/// Follows tail calls from a call to `target`, which is `None` if it is computed.
fn find_reach(program: &Program, target: Option<u32>, callee: u32) -> Reach {
    let Some(target) = target else { return Reach::Computed };
    let mut worklist = vec![target];
    let mut visited = Vec::new();
    let mut reach = Reach::Never;
    while let Some(address) = worklist.pop().filter(|_| visited.len() < MAX_TAIL_CALLERS) {
        let Some((function, analysis)) = program.find_function(address) else { continue };
        if function == callee {
            return Reach::Direct;
        }
        if analysis.has_computed_tail_call {
            reach = Reach::Computed;
        }
        if !visited.contains(&function) {
            visited.push(function);
            worklist.extend(&analysis.tail_calls);
        }
    }
    reach
}
