//! Compares a run's profile with QEMU's trace of that run.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;

use object::{Object, ObjectSymbol, SymbolKind};
use profcodec::wire::{Decoder, Event};
use profcodec_engine::Profile;
use xtask::firmware::RISCV32;
use xtask::firmware::trace::{TrueSample, Truth};
use xtask::firmware::{Board, Speed};

use super::import;

const PERIOD_NS: u64 = 1_000_000;
const INSTRUCTION_NS: u64 = 1 << Speed::Half as u8;

/// Each function's addresses and name, read without the engine.
struct Functions {
    sized: Vec<(Range<u32>, String)>,
    /// Assembly's labels, and a linker's veneers.
    labels: BTreeSet<(u32, String)>,
}

impl Functions {
    fn read(elf: &[u8]) -> Self {
        let mut functions = Self { sized: Vec::new(), labels: BTreeSet::new() };
        for symbol in object::File::parse(elf).unwrap().symbols() {
            let name = format!("{:#}", rustc_demangle::demangle(symbol.name().unwrap()));
            let start = symbol.address() as u32 & !1;
            if symbol.kind() == SymbolKind::Text && symbol.size() > 0 {
                functions.sized.push((start..start + symbol.size() as u32, name));
            } else if symbol.section_index().is_some() && !name.starts_with(['$', '.']) {
                functions.labels.insert((start, name));
            }
        }
        functions
    }

    /// There are several for aliases, and where the compiler merged identical functions.
    fn find_names(&self, address: u32) -> Vec<&str> {
        let holders = self.sized.iter().filter(|(extent, _)| extent.contains(&address));
        let mut names: Vec<_> = holders.clone().map(|(_, name)| name.as_str()).collect();
        let floor = holders.map(|(extent, _)| extent.start).min().unwrap_or(0);
        let labels = self.labels.range((floor, String::new())..(address + 1, String::new())).rev();
        let nearest = labels.clone().next().map(|(start, _)| *start);
        names.extend(
            labels.take_while(|(start, _)| Some(*start) == nearest).map(|(_, name)| name.as_str()),
        );
        names
    }

    fn name_stack(&self, sample: &TrueSample) -> Vec<Vec<&str>> {
        let name_level = |level: &Vec<u32>| {
            level.iter().map(|&address| self.find_names(address)).collect::<Vec<_>>()
        };
        sample.levels.iter().map(name_level).collect::<Vec<_>>().join(&vec!["[interrupt]"])
    }
}

const MIN_SAMPLES_FOR_TWO_POINTS: usize = 4000;

/// A sample of the profile, with the state of the processor at its interrupt.
pub(super) struct ComparedSample {
    pub(super) truth: TrueSample,
    pub(super) thread: String,
    /// Innermost first, without the markers of its state and of truncation.
    pub(super) stack: Vec<String>,
    pub(super) is_whole: bool,
    periods: u64,
}

pub(super) struct Comparison {
    pub(super) samples: Vec<ComparedSample>,
    pub(super) profile: Profile,
    truth: Truth,
    functions: Functions,
}

/// Returns each sample's program counter as the firmware sent it.
fn decode_pcs(capture: &[u8]) -> Vec<u32> {
    let mut pcs = Vec::new();
    let mut code_start = 0;
    Decoder::new().feed(capture, |_, event| match event {
        Event::Header(header) => code_start = header.code_start,
        Event::Sample(sample) => pcs.push(sample.pc),
        Event::Scan(_, scan) => pcs.push(code_start.wrapping_add(scan.pc_offset)),
        _ => {}
    });
    pcs
}

impl Comparison {
    /// Runs `elf` for `interrupt_count` timer interrupts. Fails on any false frame, and on any
    /// stack that is truncated without being marked.
    pub(super) fn run(board: Board, elf: &Path, interrupt_count: usize) -> Self {
        let truth = board.trace(elf, Speed::Half, interrupt_count).unwrap();
        let elf = std::fs::read(elf).unwrap();
        let functions = Functions::read(&elf);
        let profile = import(&truth.capture, &elf);

        // Not every timer interrupt takes a sample, so they are matched in order by address.
        let is_scan = truth.samples.iter().any(|sample| sample.has_scanned);
        let interrupts = truth.samples.iter().filter(|sample| sample.has_scanned == is_scan);
        let expected_count = interrupts.clone().count();
        let interrupts = interrupts.skip(usize::from(!is_scan && has_clock(&truth.capture)));
        let interrupts: Vec<_> = interrupts.collect();
        let mut interrupts = &interrupts[..];
        let mut pcs = decode_pcs(&truth.capture).into_iter();
        let mut samples = Vec::new();
        profile.events.rows()[0].samples.for_each(|sample| {
            let pc = pcs.next().unwrap();
            // The last function of a frame is the one that any others were inlined into.
            let outermost = |&frame| *profile.frames[frame].last().unwrap();
            let names = profile.stacks[sample.stack].iter().map(outermost);
            let names = names.map(|id| profile.functions[id].name.clone());
            let is_state =
                |name: &String| ["[sleep]", "[masked]", "[interrupt]"].contains(&&**name);
            let mut stack: Vec<_> = names.skip_while(is_state).collect();
            let is_whole = stack.pop_if(|name| name == "[truncated]").is_none();

            // At a lower rate, a skipped interrupt can have the same address at another depth.
            let periods = sample.weight / PERIOD_NS;
            let window_len = periods + samples.last().map_or(1, |it: &ComparedSample| it.periods);
            let has_pc = |it: &&TrueSample| it.levels[0][0] == pc;
            let mut window = interrupts.iter().take(window_len as usize - 1);
            let index = window.position(|it| {
                has_pc(it)
                    && functions
                        .name_stack(it)
                        .iter()
                        .zip(&stack)
                        .all(|(any, name)| any.contains(&name.as_str()))
            });
            let Some(index) = index.or_else(|| interrupts.iter().position(has_pc)) else {
                interrupts = &[];
                return;
            };
            let true_sample = interrupts[index];
            interrupts = &interrupts[index + 1..];

            let mut expected = functions.name_stack(true_sample);
            // The RISC-V programs link their start-up code outside the scanned range.
            let is_longer = expected.len() > stack.len();
            expected.pop_if(|names| {
                let is_start_up = names.contains(&"__etext") || names.contains(&"Reset_Handler");
                is_longer && is_start_up && board.name == RISCV32.name
            });
            // Code whose symbol has no size gets the module's name.
            let agrees = (stack.iter().zip(&expected))
                .all(|(name, any)| any.contains(&name.as_str()) || name == "[firmware.elf]");
            let is_right_len =
                stack.len() == expected.len() || !is_whole && stack.len() < expected.len();
            assert!(
                agrees && is_right_len,
                "{}: {stack:?} is not {expected:?}, {true_sample:x?}",
                board.name
            );
            let thread = profile.threads[sample.thread].name.clone();
            samples.push(ComparedSample {
                truth: true_sample.clone(),
                thread,
                stack,
                is_whole,
                periods,
            });
        });
        // The last packet is unsent. A frame-pointer sample stands for its skipped interrupts too.
        let period_count = samples.iter().map(|sample| sample.periods as usize).sum();
        let count = if is_scan { samples.len() } else { period_count };
        assert!((count + 30) * 100 >= expected_count * 95, "{count} of {expected_count} arrived");
        let comparison = Self { samples, profile, truth, functions };
        comparison.print_summary(board);
        comparison
    }

    fn print_summary(&self, board: Board) {
        let count = self.samples.len();
        let frame_count: usize = self.samples.iter().map(|sample| sample.stack.len()).sum();
        println!(
            "{}: {:.2}% of {count} stacks are whole, mean depth {:.1}, {:.1} B and {} instructions each; the others end in {:?}, {:?}",
            board.name,
            self.get_whole_percent(""),
            frame_count as f64 / count as f64,
            self.truth.capture.len() as f64 / self.profile.sample_records as f64,
            self.samples.iter().map(|sample| sample.truth.cost).sum::<u64>() / count as u64,
            self.count_truncations(),
            self.profile.truncated_stacks,
        );
    }

    /// Of the samples whose task was in `function`, returns the percentage that are exactly right.
    pub(super) fn get_whole_percent(&self, function: &str) -> f64 {
        let is_under = |sample: &&ComparedSample| {
            let task = sample.truth.levels.last().unwrap().iter();
            function.is_empty()
                || task
                    .flat_map(|&address| self.functions.find_names(address))
                    .any(|name| name.ends_with(function))
        };
        let under: Vec<_> = self.samples.iter().filter(is_under).collect();
        assert!(!under.is_empty(), "no sample fell in {function}");
        100.0 * under.iter().filter(|sample| sample.is_whole).count() as f64 / under.len() as f64
    }

    #[track_caller]
    pub(super) fn assert_whole(&self, min_percent: f64) {
        assert!(
            self.get_whole_percent("") >= min_percent,
            "stacks end in {:?}",
            self.count_truncations()
        );
    }

    /// Counts the truncated stacks by their outermost function.
    pub(super) fn count_truncations(&self) -> BTreeMap<&str, usize> {
        let mut counts = BTreeMap::new();
        for sample in self.samples.iter().filter(|sample| !sample.is_whole) {
            *counts.entry(sample.stack.last().unwrap().as_str()).or_default() += 1;
        }
        counts
    }

    fn get_awake_percent(&self, predicate: impl Fn(&ComparedSample) -> bool) -> f64 {
        let awake = || self.samples.iter().filter(|sample| sample.thread != "idle");
        let matching: u64 =
            awake().filter(|sample| predicate(sample)).map(|sample| sample.periods).sum();
        100.0 * matching as f64 / awake().map(|sample| sample.periods).sum::<u64>() as f64
    }

    /// Returns the percentage of the time awake that has `function` on its stack.
    pub(super) fn get_total_percent(&self, function: &str) -> f64 {
        self.get_awake_percent(|sample| sample.stack.iter().any(|name| name == function))
    }

    /// Compares each function's own share and its total with the instructions that it ran.
    ///
    /// The profiler's drain is left out of both. It runs just after a sample, so it is undersampled.
    pub(super) fn check_shares(&self) {
        let is_profiler = |name: &str| name.contains("profcodec");
        let mut names = BTreeMap::new();
        let mut costs = BTreeMap::<Vec<&str>, [u64; 2]>::new();
        let mut all = 0;
        for (stack, count) in &self.truth.stacks {
            let find = |&address| {
                names.entry(address).or_insert_with(|| self.functions.find_names(address)).clone()
            };
            let functions: Vec<_> = stack.iter().map(find).collect();
            if functions.iter().flatten().any(|name| is_profiler(name)) {
                continue;
            }
            all += count;
            costs.entry(functions.last().unwrap().clone()).or_default()[0] += count;
            for function in BTreeSet::from_iter(functions) {
                costs.entry(function).or_default()[1] += count;
            }
        }
        let is_application = |it: &ComparedSample| !it.stack.iter().any(|name| is_profiler(name));
        let application_percent = self.get_awake_percent(is_application);
        let get_percent = |predicate: &dyn Fn(&ComparedSample) -> bool| {
            100.0 * self.get_awake_percent(|sample| is_application(sample) && predicate(sample))
                / application_percent
        };
        // Kish's effective size of a weighted sample.
        let weights =
            self.samples.iter().filter(|it| is_application(it)).map(|it| it.periods as f64);
        let effective_count =
            weights.clone().sum::<f64>().powi(2) / weights.map(|it| it * it).sum::<f64>();
        let mut max_error = 0.0_f64;
        // On RISC-V it lies outside the scanned range.
        costs.retain(|names, _| !names.contains(&"Reset_Handler"));
        for (names, [own, total]) in costs {
            let is_named = |name: &String| names.contains(&name.as_str());
            for (kind, count, measured) in [
                ("self", own, get_percent(&|sample| is_named(&sample.stack[0]))),
                ("total", total, get_percent(&|sample| sample.stack.iter().any(is_named))),
            ] {
                let expected = 100.0 * count as f64 / all as f64;
                let mut tolerance = 2.0_f64;
                // Deep stacks lower the rate. Then allow four standard errors and three samples.
                if self.samples.len() < MIN_SAMPLES_FOR_TWO_POINTS {
                    let variance = expected * (100.0 - expected) / effective_count;
                    tolerance = tolerance.max(4.0 * variance.sqrt() + 300.0 / effective_count);
                }
                assert!(
                    (measured - expected).abs() <= tolerance,
                    "{kind} of {names:?} has {measured:.1}%, not {expected:.1}%"
                );
                max_error = max_error.max((measured - expected).abs());
            }
        }
        println!("the worst share is {max_error:.2} points out");

        let sum_periods = |is_idle: bool| -> u64 {
            let samples = self.samples.iter().filter(|sample| (sample.thread == "idle") == is_idle);
            samples.map(|sample| sample.periods).sum()
        };
        let periods = sum_periods(false) + sum_periods(true);
        let sampling: u64 = self.truth.samples.iter().map(|sample| sample.cost).sum();
        let available = periods * PERIOD_NS / INSTRUCTION_NS - sampling;
        let expected =
            100.0 * self.truth.instructions.values().sum::<u64>() as f64 / available as f64;
        // The trace goes on after the last sample that was sent.
        let expected = expected.min(100.0);
        let measured = 100.0 * sum_periods(false) as f64 / periods as f64;
        assert!((measured - expected).abs() <= 3.0, "awake for {measured:.1}%, not {expected:.1}%");
    }
}

/// Whether the first timer interrupt only started the clock.
fn has_clock(capture: &[u8]) -> bool {
    let mut is_measured = false;
    Decoder::new().feed(capture, |_, event| {
        is_measured |= matches!(event, Event::Status(status) if status.timer.0 != 0);
    });
    is_measured
}
