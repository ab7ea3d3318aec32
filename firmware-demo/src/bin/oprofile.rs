//! Keeps a histogram of sampled addresses that is an OProfile sample file, in 2.6 KB of RAM
//! however long it runs. At the end it sends the file and this target's `abi` descriptor to the
//! UART, as a tar archive of an OProfile directory.

#![no_std]
#![no_main]

use core::fmt::Write as _;

use defmt_semihosting as _;
use embedded_io::Write;
use firmware_demo::board::{self, Board};
use firmware_demo::uart::Uart;
use firmware_demo::{entry, sample_into, workload};
use heapless::{String, format};
use profcodec::oprofile::{Abi, Header, Histogram, Image, Layout, Leaf, SamplePath};
use profcodec_sampler::Profiler;

static PROFILER: Profiler<Board> = Profiler::new();
sample_into!(PROFILER);

const SAMPLES: u32 = 3000;
const CAPACITY: u32 = 128;
const TAR_BLOCK: usize = 512;

#[entry]
fn main() -> ! {
    let layout = defmt::unwrap!(Layout::new(&Abi::NATIVE));
    let mut buffer = [0; 2700];
    let mut histogram =
        defmt::unwrap!(Histogram::new(&mut buffer, layout, &Header::default(), CAPACITY));

    PROFILER.start();
    board::start_sampling_timer();
    let (mut taken, mut refused) = (0, 0);
    while taken < SAMPLES {
        workload::run(3_000);
        // OProfile's key is the offset in the program's file.
        while let Some(key) = PROFILER.take_sample(|sample| board::file_offset(sample.pc.into())) {
            refused += u32::from(histogram.add(key, 1).is_err());
            taken += 1;
        }
    }
    board::stop_interrupts();

    let program = Image::File("/firmware.elf");
    let leaf = Leaf { event: "TIMER", ..Leaf::default() };
    let path = SamplePath { program, image: program, callee: None, leaf };
    let path: String<99> = defmt::unwrap!(format!("samples/current/{path}").ok());
    let abi: String<800> = defmt::unwrap!(format!("{}", Abi::NATIVE).ok());
    let mut uart = Uart::start();
    send_tar_member(&mut uart, "abi", abi.as_bytes());
    send_tar_member(&mut uart, &path, histogram.as_bytes());
    send_zeros(&mut uart, 2 * TAR_BLOCK);
    defmt::info!("counted {=u32} samples; {=u32} found the table full", taken - refused, refused);
    board::exit()
}

/// A ustar header is text in fields of fixed width, whose checksum is taken with spaces in its place.
fn send_tar_member(uart: &mut Uart, path: &str, bytes: &[u8]) {
    let header = |checksum: &str| {
        let (mut text, size) = (String::<TAR_BLOCK>::new(), bytes.len());
        let owner_and_mode = "0000644\x000000000\x000000000\0";
        _ = write!(text, "{path:\0<100}{owner_and_mode}{size:011o}\0{:011o}\0{checksum:8}", 0);
        _ = write!(text, "{:\0<101}{:\0<255}", "0", "ustar\x0000");
        text
    };
    let sum: u32 = header("").bytes().map(u32::from).sum();
    let checksum: String<8> = defmt::unwrap!(format!("{sum:06o}\0").ok());
    let Ok(()) = uart.write_all(header(&checksum).as_bytes());
    let Ok(()) = uart.write_all(bytes);
    send_zeros(uart, bytes.len().next_multiple_of(TAR_BLOCK) - bytes.len());
}

fn send_zeros(uart: &mut Uart, count: usize) {
    for _ in 0..count {
        let Ok(()) = uart.write_all(&[0]);
    }
}
