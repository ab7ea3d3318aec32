//! A capture, matched with the ELF files of the firmware that sent it.

use std::ops::ControlFlow;

use profcodec::wire::{Architecture, Context, Event, Header, Status};

use super::Capture;
use super::diagnosis::{check_status, explain_missing_samples};
use super::metadata::MetadataScan;
use super::program::Program;
use super::reader::{Activity, SampleReader, ThreadKey, ValidatedSample};
use super::sample_stats::SampleStats;
use crate::input::{Kind, file_name};
use crate::profile::{Mark, Warning};
use crate::{Inputs, Options, Progress, Result};

/// One firmware image in a capture.
pub(super) struct Firmware {
    pub(super) tag: u16,
    pub(super) header: Option<Header>,
    pub(super) status: Option<Status>,
    /// The error says why each ELF file that was given is not the one.
    pub(super) program: Result<Program, Vec<String>>,
}

/// Prefers the newest exact match, then one that differs by a breakpoint, then an unverified file.
fn find_program(
    header: &Header,
    inputs: &Inputs,
    options: &Options,
) -> Result<Program, Vec<String>> {
    let load_all = |accept_unverified| {
        let files = inputs.symbol_files.iter().enumerate().rev();
        let files = files.filter(|(_, (kind, _))| *kind == Kind::Elf);
        files.map(move |(index, (_, file))| Program::load(file, index, header, accept_unverified))
    };
    let mut rejections = Vec::new();
    let mut inexact = None;
    for result in load_all(false) {
        match result {
            Ok(program) if program.warning.is_none() => return Ok(program),
            Ok(program) => inexact = inexact.or(Some(program)),
            Err(rejection) => rejections.push(rejection),
        }
    }
    let find_unverified =
        || options.accept_unverified.then(|| load_all(true).find_map(Result::ok))?;
    inexact.or_else(find_unverified).ok_or(rejections)
}

impl Firmware {
    /// The ELF file's name, or else what the stream tells of it.
    pub(super) fn name(&self) -> String {
        match (&self.program, self.header) {
            (Ok(program), _) => file_name(&program.path).into(),
            (_, Some(header)) => format!("firmware {:08x}", header.code_crc),
            _ => "unknown firmware".into(),
        }
    }

    /// Returns why none of the given ELF files is used.
    pub(super) fn describe_rejection(&self) -> Option<String> {
        match &self.program.as_ref().err()?[..] {
            [] => None,
            [only] => Some(only.clone()),
            all @ [newest, ..] => Some(format!(
                "none of the {} ELF files holds the code that ran; {newest}",
                all.len()
            )),
        }
    }

    fn warnings(&self) -> Vec<Warning> {
        let Some(header) = &self.header else { return Vec::new() };
        let about_elf = match &self.program {
            Ok(program) => program.warning.clone(),
            Err(_) => {
                let cause =
                    self.describe_rejection().unwrap_or_else(|| "no ELF file was given".into());
                let message =
                    format!("The samples of {} have no names or callers: {cause}.", self.name());
                Some(Warning::new(message).with_remedy("Add the ELF file that was flashed."))
            }
        };
        let check = |status| check_status(header, status, |number| self.name_interrupt(number));
        about_elf.into_iter().chain(self.status.iter().flat_map(check)).collect()
    }

    fn name_interrupt(&self, number: u16) -> String {
        // Version 1 has no status, and its captures keep the thread names that they always had.
        let program = self.program.as_ref().ok().filter(|_| self.status.is_some());
        if let Some(name) = program.and_then(|program| program.handler_names.get(&number)) {
            return name.clone();
        }
        let standard = match (self.header.map(|header| header.architecture), number) {
            (Some(Architecture::CORTEX_M), 16..) => return format!("IRQ {}", number - 16),
            (Some(Architecture::CORTEX_M), 2) => "NMI",
            (Some(Architecture::CORTEX_M), 3) => "HardFault",
            (Some(Architecture::CORTEX_M), 11) => "SVCall",
            (Some(Architecture::CORTEX_M), 14) => "PendSV",
            (Some(Architecture::CORTEX_M), 15) => "SysTick",
            (Some(Architecture::RISCV32), 3) => "MachineSoft",
            (Some(Architecture::RISCV32), 7) => "MachineTimer",
            (Some(Architecture::RISCV32), 11) => "MachineExternal",
            _ => return format!("interrupt {number}"),
        };
        standard.into()
    }
}

pub(super) struct Session<'a> {
    capture: &'a Capture,
    pub(super) metadata: MetadataScan,
    /// The last stands for any that sent no header.
    pub(super) firmware: Vec<Firmware>,
    /// Whether the length of every period is known. If not, each counts as 1.
    pub(super) has_time: bool,
}

/// What a pass over the samples found besides them.
pub(super) struct ReadOutcome {
    /// When samples were lost, and when the board restarted.
    pub(super) marks: Vec<Mark>,
    pub(super) stats: SampleStats,
    pub(super) warnings: Vec<Warning>,
}

impl<'a> Session<'a> {
    pub(super) async fn open(
        capture: &'a Capture,
        inputs: &Inputs,
        options: &Options,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let total = Self::estimate_work(capture);
        let metadata =
            MetadataScan::run(capture, &mut |done| progress(Progress { done, total })).await?;
        if let Some((header, status)) = metadata.latest.filter(|_| metadata.counts.samples == 0) {
            return Err(capture.file.error(explain_missing_samples(&header, &status)));
        }
        let known = metadata.headers.iter().map(|(&tag, header)| Firmware {
            tag,
            header: Some(*header),
            status: metadata.statuses.get(&tag).copied(),
            program: find_program(header, inputs, options),
        });
        let unknown =
            Firmware { tag: u16::MAX, header: None, status: None, program: Err(Vec::new()) };
        let has_time = metadata.count_samples_without_header() == 0
            && metadata.headers.values().all(|header| header.period_ns().is_some());
        Ok(Self { capture, firmware: known.chain([unknown]).collect(), metadata, has_time })
    }

    /// The second pass takes about twice as long as the first.
    fn estimate_work(capture: &Capture) -> u64 {
        3 * capture.size()
    }

    pub(super) fn lost(&self) -> u64 {
        self.metadata.counts.dropped + self.metadata.counts.lost
    }

    /// The architecture under the name that Linux would give it.
    pub(super) fn architecture(&self) -> Option<&'static str> {
        match self.firmware[0].header?.architecture {
            Architecture::CORTEX_M => Some("arm"),
            Architecture::RISCV32 => Some("riscv32"),
            _ => None,
        }
    }

    pub(super) fn name_thread(&self, thread: ThreadKey) -> String {
        let firmware = &self.firmware[thread.firmware];
        match thread.activity {
            Activity::Idle => "idle".into(),
            Activity::UnsampledInterrupts => "unsampled interrupts".into(),
            Activity::Running(Context::Task(task)) => {
                let unnamed = || if task == 0 { "main".into() } else { format!("task {task}") };
                self.metadata.task_names.get(&(firmware.tag, task)).cloned().unwrap_or_else(unnamed)
            }
            Activity::Running(Context::Interrupt(number)) => firmware.name_interrupt(number),
        }
    }

    /// Visits each sample.
    pub(super) async fn read(
        &self,
        progress: &mut dyn FnMut(Progress),
        mut visit: impl FnMut(ValidatedSample<'_>) -> ControlFlow<()>,
    ) -> Result<ReadOutcome> {
        let mut reader = SampleReader::new(self);
        let size = self.capture.size();
        let total = Self::estimate_work(self.capture);
        let mut progress = |done| progress(Progress { done: size + 2 * done, total });
        let visit = |_, event: Event<'_>| reader.handle_event(event, &mut visit);
        self.capture.read(&mut progress, visit).await?;

        let SampleReader { marks, stats, .. } = reader;
        let mut warnings: Vec<_> = self.firmware.iter().flat_map(Firmware::warnings).collect();
        warnings.extend(self.metadata.warnings(self.capture));
        warnings.extend(stats.warnings());
        Ok(ReadOutcome { marks, stats, warnings })
    }
}
