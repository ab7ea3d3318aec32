//! Writes pipe-mode perf.data straight to the UART, for stock `perf report` to read.
//!
//! The workload spends 70% of its time in `heavy` and 30% in `light`. A sample takes about 80
//! bytes this way, and the host cannot check its stack: for a real UART, use the compact stream.

#![no_std]
#![no_main]

use defmt_semihosting as _;

use firmware_demo::board::{self, Board};
use firmware_demo::uart::Uart;
use firmware_demo::{entry, sample_into, workload};
use heapless::Vec;
use profcodec::ByteOrder;
use profcodec::perf::{Attr, Comm, Event, Mmap, Pipe, Record, Sample, SampleType, Writer};
use profcodec_sampler::timer::Timer;
use profcodec_sampler::{Firmware, Profiler, wire};

static PROFILER: Profiler<At200Hz> = Profiler::new();
sample_into!(PROFILER);

const SAMPLES: u32 = 1000;
const PERIOD_NS: u64 = 5_000_000;
const PID: i32 = 1;

struct At200Hz;

impl Firmware for At200Hz {
    fn clock_hz() -> u32 {
        Board::clock_hz()
    }

    fn period_ticks() -> u32 {
        Self::clock_hz() / 200
    }

    fn timer() -> impl Timer {
        Board::timer()
    }
}

#[entry]
fn main() -> ! {
    let fields = SampleType::IP | SampleType::TID | SampleType::TIME | SampleType::CALLCHAIN;
    let events = [Event::new(Attr::cpu_clock(PERIOD_NS, fields), "cpu-clock")];
    let mut writer = defmt::unwrap!(Writer::pipe(Uart::start(), ByteOrder::Little, &events));

    let (start, len) = (Board::code().as_ptr() as u64, Board::code().len() as u64);
    let pgoff = board::file_offset(start);
    let map = Mmap { pid: PID, tid: PID, start, len, pgoff, path: "/firmware.elf".into() };
    defmt::info!("mapping {}", map);
    let name = Comm { pid: PID, tid: PID, name: "firmware".into() };
    defmt::unwrap!(writer.write(0, &Record::user(name)));
    defmt::unwrap!(writer.write(0, &Record::user(map)));

    PROFILER.start();
    board::start_sampling_timer();
    let mut written = 0;
    while written < SAMPLES {
        workload::run(20_000);
        while PROFILER.take_sample(|sample| write_sample(&mut writer, &sample)).is_some() {
            written += 1;
        }
    }
    defmt::info!("wrote {=u32} samples", written);
    board::exit()
}

#[inline(never)]
fn write_sample(writer: &mut Writer<'_, Uart, Pipe>, sample: &wire::Sample<'_>) {
    // One byte back from a return address is inside the call, whichever function follows it.
    let calls = sample.callers.iter().map(|address| (address & !1).saturating_sub(1));
    let stack: Vec<u64, { wire::MAX_CALLERS + 1 }> =
        [sample.pc].into_iter().chain(calls).map(u64::from).collect();
    let record = Sample {
        pid: PID,
        tid: PID,
        ip: sample.pc.into(),
        time_ns: u64::from(sample.time) * PERIOD_NS,
        callchain: stack.as_slice().into(),
        ..Sample::default()
    };
    defmt::unwrap!(writer.write(0, &Record::user(record)));
}
