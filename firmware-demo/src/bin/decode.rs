//! Decodes a file of each format straight from flash, and prints what it found to the UART.
//! All three were written by big-endian machines.

#![no_std]
#![no_main]

use core::hint::black_box;

use defmt_semihosting as _;
use embedded_io::Write;
use firmware_demo::uart::Uart;
use firmware_demo::{board, entry};
use profcodec::{Result, fb, oprofile, perf};

static PERF: &[u8] = include_bytes!("../../../tests/fixtures/perf/s390x/fp.data");
static OPROFILE: &[u8] = include_bytes!("../../../tests/fixtures/oprofile/v11-ppc.samples");
static ABI: &[u8] = include_bytes!("../../../tests/fixtures/oprofile/v11-ppc.abi");
static FB: &[u8] = include_bytes!("../../../tests/fixtures/fb/mips-o32-be.cfb");

#[entry]
fn main() -> ! {
    let mut uart = Uart::start();
    let (samples, frames) = defmt::unwrap!(read_perf(black_box(PERF)));
    _ = writeln!(uart, "perf: {samples} samples, {frames} frames");
    let (keys, samples) = defmt::unwrap!(read_oprofile(black_box(OPROFILE), black_box(ABI)));
    _ = writeln!(uart, "oprofile: {keys} keys, {samples} samples");
    let (cycles, runs) = defmt::unwrap!(read_fb(black_box(FB)));
    _ = writeln!(uart, "fb: {cycles} cycles, {runs} runs of blocks");
    board::exit()
}

fn read_perf(bytes: &[u8]) -> Result<(usize, usize)> {
    let file = perf::File::parse(bytes)?;
    let mut events: perf::Events<2, 16> = file.events()?;
    let (mut samples, mut frames) = (0, 0);
    for raw in file.records() {
        let raw = raw?;
        if let perf::Body::Sample(sample) =
            perf::Record::parse(&raw, events.layout_for(&raw)?)?.body
        {
            (samples, frames) = (samples + 1, frames + sample.callchain.len());
        }
    }
    Ok((samples, frames))
}

fn read_oprofile(bytes: &[u8], abi: &[u8]) -> Result<(usize, u32)> {
    let file =
        oprofile::File::parse_with(bytes, &oprofile::Layout::new(&oprofile::Abi::parse(abi)?)?)?;
    defmt::assert!(oprofile::File::parse(bytes)?.header() == file.header());
    Ok((file.nodes().len(), file.nodes().map(|node| node.count).sum()))
}

fn read_fb(bytes: &[u8]) -> Result<(u64, u64)> {
    let file = fb::File::parse(bytes)?;
    file.check()?;
    let cycles = file.procedures().iter().map(|procedure| Ok(procedure?.cycles));
    let runs = file.blocks().iter().map(|block| Ok(u64::from(block?.freq)));
    Ok((cycles.sum::<Result<_>>()?, runs.sum::<Result<_>>()?))
}
