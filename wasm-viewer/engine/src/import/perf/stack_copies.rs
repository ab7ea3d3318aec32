//! Turns the stack copy in a sample into the user part of its call chain.

use foldhash::HashMap;
use profcodec::perf::{Architecture, Context, RegistersAbi, Sample, SampleType};

use super::events::Events;
use super::history::{History, Region, StateId};
use crate::display::count;
use crate::import::cache::Cache;
use crate::profile::Warning;
use crate::symbols::Symbolizer;
use crate::unwind::{Cpu, Cut, Registers, Rule, Unwinder};

/// Ends a chain whose outer frames are missing. It spells "truncate" and is no CPU's address, so
/// it can stay in a rewritten file, where perf shows it as one unknown frame.
pub(super) const CUT_MARK: u64 = 0x7472_756e_6361_7465;

pub(super) struct StackCopies {
    /// As `uname -m` gives it.
    machine: String,
    /// The numbers of pc, sp, fp and lr.
    numbers: [Option<u32>; 4],
    unwinder: Option<Unwinder>,
    rules: Cache<Rule>,
    chain: Vec<u64>,
    /// `None` counts the copies that are from another kind of CPU.
    cuts: HashMap<Option<Cut>, u64>,
    total: u64,
}

impl StackCopies {
    /// `None` if no event copies the stack.
    pub(super) fn new(
        events: &Events,
        machine: Option<&str>,
        is_little_endian: bool,
        sample_count: u64,
    ) -> Option<Self> {
        let event = events.all.iter().find(|event| event.has(SampleType::STACK_USER))?;
        // A recorder that was killed wrote no architecture, but each asks for its own registers.
        let machine = machine.unwrap_or(match event.attr.sample_regs_user {
            0xff_0fff => "x86_64",
            0x1_ffff_ffff => "aarch64",
            _ => "an unknown CPU",
        });
        let family = Architecture::from_machine(machine);
        let (cpu, names) = match family {
            Some(Architecture::X86) => (Some(Cpu::X86_64), ["ip", "sp", "bp", ""]),
            Some(Architecture::Aarch64) => (Some(Cpu::Aarch64), ["pc", "sp", "x29", "lr"]),
            Some(Architecture::PowerPc) => (None, ["nip", "", "", ""]),
            _ => (None, ["pc", "", "", ""]),
        };
        Some(Self {
            machine: machine.into(),
            numbers: names
                .map(|name| Some(family?.register_names().position(|it| it == name)? as u32)),
            unwinder: cpu.filter(|_| is_little_endian).map(Unwinder::new),
            rules: Cache::new(sample_count.saturating_mul(8), 15),
            chain: Vec::new(),
            cuts: HashMap::default(),
            total: 0,
        })
    }

    /// The whole call chain of `sample`, whose process had the mappings of `state`.
    pub(super) fn chain(
        &mut self,
        sample: &Sample<'_>,
        state: StateId,
        history: &History,
        symbolizer: &Symbolizer<'_>,
    ) -> &[u64] {
        let Self { unwinder, rules, chain, .. } = self;
        chain.clear();
        chain.extend(sample.callchain.iter());
        let user =
            chain.iter().position(|&word| word == Context::USER.word()).unwrap_or(chain.len());
        let [pc, sp, fp, lr] = self.numbers.map(|number| sample.regs_user.get(number?));
        // A thread of the kernel has no user frames, and some recorders have found them already.
        let Some(pc) = pc.filter(|_| chain.len() <= user + 2) else { return chain };
        chain.truncate(user);
        chain.extend([Context::USER.word(), pc]);

        let rule_at = |unwinder: &mut Unwinder, address| {
            rules.get(state.0, address, || {
                let Region { image, to_offset, .. } = history.region(state, address);
                image.map_or(Rule::NoCode, |image| {
                    unwinder.rule(symbolizer, image, address.wrapping_add(to_offset))
                })
            })
        };
        let outcome = match (unwinder, sample.regs_user.abi, sp) {
            (Some(unwinder), RegistersAbi::ABI_64, Some(sp)) => {
                let registers = Registers { pc, sp, fp: fp.unwrap_or(0), lr: lr.unwrap_or(0) };
                let stack = sample.stack_user.valid();
                unwinder.walk(registers, stack, rule_at, |caller| chain.push(caller)).map_err(Some)
            }
            _ => Err(None),
        };
        self.total += 1;
        if let Err(cut) = outcome {
            chain.push(CUT_MARK);
            *self.cuts.entry(cut).or_default() += 1;
        }
        chain
    }

    /// Whether a missing binary or an unknown CPU cut stacks whose copies hold more.
    pub(super) fn has_unread_frames(&self) -> bool {
        self.cuts.keys().any(|cut| matches!(cut, None | Some(Cut::NoBinary(_))))
    }

    /// Why stacks were cut. A few always are, as while a process starts, and their marks suffice.
    pub(super) fn warnings(&self, symbolizer: &Symbolizer<'_>) -> Vec<Warning> {
        let common = self.cuts.iter().filter(|&(_, &cut)| cut.saturating_mul(100) >= self.total);
        let mut warnings = Vec::from_iter(common.map(|(cut, &stacks)| {
            let start = format!("{} of {} stacks are cut, and start at [truncated]", count(stacks), count(self.total));
            let (cause, remedy) = match cut {
                Some(Cut::ShortCopy) => ("they are deeper than perf's copy".into(), "Record with --call-graph dwarf,65528."),
                Some(Cut::NoBinary(image)) => (
                    format!("unwinding needs {}", symbolizer.image(*image).path),
                    "Give the build of it that ran.",
                ),
                Some(Cut::NoRule) => ("they reach code without usable unwind tables".into(), "Try --call-graph fp."),
                None => (
                    format!("only 64-bit processes on x86-64 and aarch64 are unwound, and these are 32-bit or from another CPU ({})", self.machine),
                    "Record with --call-graph fp.",
                ),
            };
            (std::cmp::Reverse(stacks), format!("{start}: {cause}."), remedy)
        }));
        warnings.sort_unstable();
        warnings
            .into_iter()
            .map(|(_, message, remedy)| Warning::new(message).with_remedy(remedy))
            .collect()
    }
}
