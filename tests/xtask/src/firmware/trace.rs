//! The truth about a run, from QEMU's log of every block of instructions that it executes.
//!
//! Calls and returns are followed by QEMU's own disassembly, so nothing here shares code with the
//! sampler or the engine.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::process::{ChildStderr, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Board, Speed};

/// The function in which `firmware_demo::tasks` passes from one task to the next.
const TASK_SWITCH: &str = "switch_task";
const TASKS: usize = 3;

/// Under FreeRTOS, a hook runs the function with this prefix and the number of the next task.
const TASK_MARKER: &str = "enter_task_";
/// Every sample of a stack scan runs a function with this in its name.
const SCAN_MARKER: &str = "push_link";

/// The instructions between entries of [`Truth::stacks`]. It is prime, so that no loop aliases.
const STACK_INTERVAL: u64 = 251;

/// More blocks than fit in a period.
const MAX_LINES_PER_SAMPLE: usize = 40_000;

/// The endings of Thumb's conditional instructions.
const CONDITIONS: &str = "eq ne hs lo mi pl vs vc hi ls ge lt gt le";

/// What really happened in a run.
#[derive(Debug, Default)]
pub struct Truth {
    /// What the UART sent.
    pub capture: Vec<u8>,
    /// What each sampling interrupt interrupted, in order.
    pub samples: Vec<TrueSample>,
    /// The instructions run outside the sampling interrupt, by mangled symbol and an address in it.
    pub instructions: BTreeMap<(String, u32), u64>,
    /// How often each stack occurs among evenly spaced instructions outside the sampling interrupt.
    /// A stack has an address in each function, with those of interrupted code.
    pub stacks: HashMap<Vec<u32>, u64>,
}

/// The state of the processor at a sampling interrupt.
#[derive(Clone, Debug, Default)]
pub struct TrueSample {
    /// The running code, then what it interrupted, and so on. Each has its program counter, then
    /// the address of each call that is still open, innermost first.
    pub levels: Vec<Vec<u32>>,
    /// The running task.
    pub task: usize,
    /// The innermost interrupt being handled.
    pub interrupt: Option<u16>,
    /// Whether the last instruction was a `wfi`.
    pub was_asleep: bool,
    /// Whether the interrupt scanned the stack.
    pub has_scanned: bool,
    /// How many instructions the sampling interrupt took.
    pub cost: u64,
}

impl Board {
    /// Runs `elf` until it has taken `samples` samples, or exits.
    pub fn trace(&self, elf: &Path, speed: Speed, samples: usize) -> Result<Truth> {
        let capture = tempfile::NamedTempFile::new()?;
        let mut qemu = self.qemu(elf, speed, capture.path())?;
        qemu.args(["-d", "in_asm,exec,nochain,int"]).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut qemu = qemu.spawn().context("could not start QEMU")?;
        let mut log =
            BufReader::with_capacity(1 << 16, BatchedPipe(qemu.stderr.take().context("no log")?));

        let mut reader =
            LogReader { machine: Machine::new(self.sampling_interrupt), ..LogReader::default() };
        let (mut line, mut lines) = (String::new(), 0);
        let mut read_all = || -> Result<()> {
            while reader.machine.samples.len() <= samples && log.read_line(&mut line)? > 0 {
                reader.read(line.trim_end()).with_context(|| format!("QEMU logged {line:?}"))?;
                line.clear();
                lines += 1;
                let allowed = MAX_LINES_PER_SAMPLE * (reader.machine.samples.len() + 100);
                ensure!(lines < allowed, "{} has stopped taking samples", elf.display());
            }
            Ok(())
        };
        let outcome = read_all();
        qemu.kill()?;
        qemu.wait()?;
        outcome?;

        let mut truth = reader.finish();
        // The code under the last few interrupts may not have run again to show where it was.
        let is_whole = |sample: &&TrueSample| sample.levels.iter().all(|level| !level.is_empty());
        truth.samples.truncate(truth.samples.iter().take_while(is_whole).count());
        ensure!(!truth.samples.is_empty(), "QEMU's log shows no sampling interrupt");
        Ok(Truth { capture: fs::read(capture)?, ..truth })
    }
}

/// QEMU writes each line by itself. Letting lines collect spares a context switch for each.
struct BatchedPipe(ChildStderr);

impl Read for BatchedPipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer)?;
        if len < 16 << 10 {
            sleep(Duration::from_micros(300));
        }
        Ok(len)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Plain,
    Call,
    ConditionalCall,
    /// Goes to an address from a register or the stack, which may be a return.
    Indirect,
    /// Returns to an address after a jump table, not to the one after its call.
    TableReturn,
    /// Passes a machine-timer interrupt on to the RTOS.
    ForwardTrap,
    /// A return in assembly that has no symbol, as FreeRTOS starts its first task on RISC-V.
    UnnamedReturn,
    TaskSwitch,
    /// Continues the task that was announced last.
    ResumeTask,
    Sleep,
    ReturnFromTrap,
}

#[derive(Clone, Copy, Debug)]
struct Instruction {
    address: u32,
    end: u32,
    kind: Kind,
    /// The first address that ran under its symbol.
    function: u32,
}

impl Instruction {
    /// Reads a line such as `0x00000068:  f001 fb08  bl       #0x167c`.
    fn parse(line: &str, symbol: &str, entries: &mut HashMap<String, u32>) -> Option<Self> {
        let (address, rest) = line.strip_prefix("0x")?.split_once(":  ")?;
        let (encoding, text) = rest.split_once("  ")?;
        let address = u32::from_str_radix(address, 16).ok()?;
        let len = encoding.bytes().filter(u8::is_ascii_hexdigit).count() as u32 / 2;
        let (mnemonic, operands) = text.trim().split_once(' ').unwrap_or((text.trim(), ""));
        let operands = operands.trim();
        let is_conditional = |stem: &str| {
            mnemonic
                .strip_prefix(stem)
                .is_some_and(|rest| CONDITIONS.split(' ').any(|it| it == rest))
        };
        let kind = match mnemonic {
            "bl" | "blx" => Kind::Call,
            "jal" | "jalr" if ["ra,", "t0,"].iter().any(|link| operands.starts_with(link)) => {
                Kind::Call
            }
            "msr" if operands.starts_with("psp,") => Kind::ResumeTask,
            _ if is_conditional("bl") || is_conditional("blx") => Kind::ConditionalCall,
            "wfi" => Kind::Sleep,
            "mret" => Kind::ReturnFromTrap,
            _ if ["ret", "jr"].contains(&mnemonic)
                || mnemonic.starts_with("bx")
                || operands.starts_with("pc,")
                || operands.ends_with("pc}") =>
            {
                match symbol {
                    "" if mnemonic == "ret" => Kind::UnnamedReturn,
                    TASK_SWITCH => Kind::TaskSwitch,
                    "profcodec_route_trap" => Kind::ForwardTrap,
                    _ if symbol.starts_with("__gnu_thumb1_case") => Kind::TableReturn,
                    _ => Kind::Indirect,
                }
            }
            _ => Kind::Plain,
        };
        let function = if symbol.is_empty() {
            address
        } else {
            *entries.entry(symbol.into()).or_insert(address)
        };
        Some(Self { address, end: address + len, kind, function })
    }
}

/// Instructions that QEMU translated together. Only the last can branch.
#[derive(Default)]
struct Block {
    symbol: String,
    announced_task: Option<usize>,
    is_scan: bool,
    instructions: Vec<Instruction>,
    executed: u64,
}

#[derive(Default)]
struct LogReader {
    blocks: Vec<Block>,
    /// By the address of its translation, which the log gives only when it first runs.
    positions: HashMap<u64, usize>,
    function_entries: HashMap<String, u32>,
    is_last_block_new: bool,
    /// The next line may say that it did not run after all, or ran only in part.
    announced: Option<usize>,
    rewound_to: Option<u32>,
    machine: Machine,
}

impl LogReader {
    fn read(&mut self, line: &str) -> Option<()> {
        let hex = |digits: &str| u64::from_str_radix(digits, 16).ok();
        if let Some(rest) = line.strip_prefix("Trace 0: 0x") {
            let key = hex(&rest[..rest.bytes().position(|byte| byte == b' ')?])?;
            if std::mem::take(&mut self.is_last_block_new) {
                self.positions.insert(key, self.blocks.len() - 1);
            }
            let position = *self.positions.get(&key)?;
            self.execute_announced(Some(self.blocks[position].instructions.first()?.address));
            self.announced = Some(position);
        } else if let Some(symbol) = line.strip_prefix("IN:") {
            let symbol = symbol.trim();
            self.blocks.push(Block {
                symbol: symbol.into(),
                announced_task: symbol.strip_prefix(TASK_MARKER).and_then(|task| task.parse().ok()),
                is_scan: symbol.contains(SCAN_MARKER),
                ..Block::default()
            });
            self.is_last_block_new = true;
        } else if line.starts_with("0x") {
            let block = self.blocks.last_mut()?;
            block.instructions.push(Instruction::parse(
                line,
                &block.symbol,
                &mut self.function_entries,
            )?);
        } else if line.starts_with("Stopped execution of TB chain before") {
            self.announced = None;
        } else if let Some(address) =
            line.strip_prefix("cpu_io_recompile: rewound execution of TB to ")
        {
            self.rewound_to = Some(hex(address)? as u32);
        } else if let Some(rest) = line.strip_prefix("...taking pending ") {
            let (_security, number) = rest.split_once(" exception ")?;
            self.execute_announced(None);
            self.machine.enter(number.parse().ok()?);
        } else if line.starts_with("Exception return:") {
            self.execute_announced(None);
            self.machine.leave();
        } else if let Some((_, rest)) = line.split_once("async:") {
            let (is_interrupt, rest) = rest.split_once(", cause:")?;
            let (cause, rest) = rest.split_once(", epc:0x")?;
            self.execute_announced(Some(hex(rest.split(',').next()?)? as u32));
            // Exceptions and interrupts have overlapping codes.
            self.machine.enter(hex(cause)? as u16 | u16::from(is_interrupt == "0") << 15);
        }
        Some(())
    }

    /// A block that touches a device stops there. On RISC-V the log misstates the place, so the
    /// address that runs `next` is preferred.
    fn execute_announced(&mut self, next: Option<u32>) {
        let end = self.rewound_to.take().map(|logged| next.unwrap_or(logged));
        let Some(block) = self.announced.take().map(|position| &mut self.blocks[position]) else {
            return;
        };
        let count = end.map_or(block.instructions.len(), |end| {
            block.instructions.partition_point(|instruction| instruction.address < end)
        });
        self.machine.next_task = block.announced_task.or(self.machine.next_task);
        if let Some(sample) = self.machine.samples.last_mut() {
            sample.has_scanned |= block.is_scan;
        }
        if self.machine.execute(&block.instructions[..count]) {
            block.executed += count as u64;
        }
    }

    fn finish(self) -> Truth {
        let mut truth = Truth {
            samples: self.machine.samples,
            stacks: self.machine.stacks,
            ..Truth::default()
        };
        for block in self.blocks.into_iter().filter(|block| block.executed > 0) {
            let key = (block.symbol, block.instructions[0].address);
            *truth.instructions.entry(key).or_default() += block.executed;
        }
        truth
    }
}

/// A task or a running interrupt handler.
#[derive(Default)]
struct Level {
    interrupt: Option<u16>,
    is_sampling: bool,
    calls: Vec<Instruction>,
    /// Whether this called or returned shows only in the next address.
    last: Option<Instruction>,
    /// The samples, and their levels, that wait for that address.
    waiting: Vec<(usize, usize)>,
}

#[derive(Default)]
struct Machine {
    sampling_interrupt: u16,
    /// Outermost first. The first is the running task.
    levels: Vec<Level>,
    task: usize,
    next_task: Option<usize>,
    suspended: HashMap<usize, Level>,
    instruction_count: u64,
    stacks: HashMap<Vec<u32>, u64>,
    samples: Vec<TrueSample>,
}

impl Machine {
    fn new(sampling_interrupt: u16) -> Self {
        Self { sampling_interrupt, levels: vec![Level::default()], ..Self::default() }
    }

    fn enter(&mut self, interrupt: u16) {
        if interrupt == self.sampling_interrupt {
            for (depth, level) in self.levels.iter_mut().rev().enumerate() {
                level.waiting.push((self.samples.len(), depth));
            }
            let running = &self.levels[self.levels.len() - 1];
            self.samples.push(TrueSample {
                levels: vec![Vec::new(); self.levels.len()],
                task: self.task,
                interrupt: running.interrupt,
                was_asleep: running.last.is_some_and(|last| last.kind == Kind::Sleep),
                ..TrueSample::default()
            });
        }
        let is_sampling = interrupt == self.sampling_interrupt;
        self.levels.push(Level { interrupt: Some(interrupt), is_sampling, ..Level::default() });
    }

    fn leave(&mut self) {
        self.levels.truncate((self.levels.len() - 1).max(1));
    }

    /// Returns whether the instructions were the program's, and not the sampling interrupt's.
    fn execute(&mut self, instructions: &[Instruction]) -> bool {
        let (Some(first), Some(last)) = (instructions.first(), instructions.last()) else {
            return false;
        };
        let innermost = self.levels.len() - 1;
        if self.levels[innermost].last.is_some_and(|last| last.kind == Kind::TaskSwitch) {
            // The switch returns in the next task, and what waited for this address goes with it.
            let Level { last, waiting, .. } = &mut self.levels[0];
            let (last, waiting) = (*last, std::mem::take(waiting));
            self.switch_task((self.task + 1) % TASKS);
            self.levels[0].last = last;
            self.levels[0].waiting = waiting;
        }
        let level = &mut self.levels[innermost];
        if let Some(previous) = level.last.replace(*last) {
            // v6-M uses a call as a long jump, and libgcc calls labels within a function.
            let is_inner = previous.function == first.function && first.address != first.function;
            match previous.kind {
                Kind::Call if !is_inner => level.calls.push(previous),
                Kind::ConditionalCall if !is_inner && first.address != previous.end => {
                    level.calls.push(previous)
                }
                Kind::Indirect | Kind::TaskSwitch | Kind::ForwardTrap | Kind::UnnamedReturn => {
                    level.calls.pop_if(|call| call.end == first.address);
                }
                Kind::TableReturn => _ = level.calls.pop(),
                _ => {}
            }
        }
        for (sample, depth) in level.waiting.drain(..) {
            let calls = level.calls.iter().rev().map(|call| call.address);
            self.samples[sample].levels[depth] = [first.address].into_iter().chain(calls).collect();
        }

        level.is_sampling &= last.kind != Kind::ForwardTrap;
        let is_sampling = level.is_sampling;
        match self.samples.last_mut() {
            Some(sample) if is_sampling => sample.cost += instructions.len() as u64,
            Some(_) => self.count_instructions(instructions.len() as u64),
            None => {}
        }
        if last.kind == Kind::ReturnFromTrap {
            self.leave();
        }
        let is_task_return = self.levels.len() == 1 && last.kind == Kind::ReturnFromTrap;
        let is_first_return = self.task == 0 && last.kind == Kind::UnnamedReturn;
        if (last.kind == Kind::ResumeTask || is_task_return || is_first_return)
            && let Some(task) = self.next_task.take()
        {
            self.switch_task(task);
        }
        !is_sampling
    }

    fn switch_task(&mut self, task: usize) {
        self.suspended.insert(self.task, std::mem::take(&mut self.levels[0]));
        self.levels[0] = self.suspended.remove(&task).unwrap_or_default();
        self.task = task;
    }

    fn count_instructions(&mut self, count: u64) {
        let before = self.instruction_count / STACK_INTERVAL;
        self.instruction_count += count;
        if let weight @ 1.. = self.instruction_count / STACK_INTERVAL - before {
            let instructions =
                self.levels.iter().flat_map(|level| level.calls.iter().chain(&level.last));
            let stack = instructions.map(|instruction| instruction.address).collect();
            *self.stacks.entry(stack).or_default() += weight;
        }
    }
}
