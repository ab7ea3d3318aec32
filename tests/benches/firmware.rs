//! The firmware figures of docs/performance.md. They are counts under QEMU, so they do not depend
//! on this computer or on how this program is optimised.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use profcodec::wire::{Decoder, Event};
use profcodec_engine::profile::FunctionKind;
use profcodec_engine::{InputFile, Inputs, Options, import};
use xtask::firmware::c_program::{C_CORTEX_M4, get_source_directory, measure_library};
use xtask::firmware::trace::{TrueSample, Truth};
use xtask::firmware::{Board, CORTEX_M4, Footprint, Speed, footprint};

const TRACED_SAMPLES: usize = 1500;

/// The stack length, in words, at which the scan's instructions are reported.
const REFERENCE_WORDS: f64 = 128.0;

fn main() -> Result<()> {
    println!("firmware, on QEMU's Cortex-M4 at 1 kHz");
    for program in ["demo", "libraries"] {
        println!("\nwith frame pointers: {program}");
        let elf = CORTEX_M4.build(program)?;
        measure_link(CORTEX_M4, &elf, 8.6)?;
        measure_walk(&elf)?;
    }
    let Footprint { flash, ram, .. } = footprint()?;
    println!("\nwith frame pointers: footprint");
    print_figure("bytes of flash", flash as f64, Some(2304.0));
    print_figure("bytes of RAM", ram as f64, Some(512.0));

    let freertos = C_CORTEX_M4.gcc("-Os").build_freertos_demo()?;
    let newlib = C_CORTEX_M4.gcc("-Os").build(&get_source_directory().join("newlib.c"))?;
    let lua = C_CORTEX_M4.gcc("-Os").build_lua()?;
    for (program, elf) in [("newlib", &newlib), ("FreeRTOS", &freertos), ("Lua", &lua)] {
        println!("\nwithout frame pointers: {program}, GCC -Os");
        measure_link(C_CORTEX_M4.board, elf, 16.0)?;
        measure_scan(elf)?;
    }
    let [flash, ram] = measure_library(&freertos)?;
    println!("\nthe C library in the FreeRTOS demo, with its default queue");
    print_figure("bytes of flash", flash as f64, Some(4096.0));
    print_figure("bytes of RAM", ram as f64, Some(1536.0));
    Ok(())
}

fn print_figure(name: &str, value: f64, target: Option<f64>) {
    let verdict = target.map_or(String::new(), |target| {
        let is_missed = (10.0 * value).round() > 10.0 * target;
        format!("target {target}{}", if is_missed { ", missed" } else { "" })
    });
    println!("  {name:<52} {value:>7.1}  {verdict}");
}

fn measure_link(board: Board, elf: &Path, target_len: f64) -> Result<()> {
    let capture = board.run(elf)?.capture;
    let len = capture.len();
    let mut inputs = Inputs::default();
    let files = [capture, fs::read(elf)?];
    inputs
        .add(files.map(|bytes| InputFile { path: "firmware".into(), source: Arc::new(bytes) }))?;
    let options = Options { no_inline: true, ..Options::default() };
    let profile = pollster::block_on(import(&inputs, &options, &mut |_| {}))?;

    let mut frame_count = 0;
    let mut weight_ns = 0;
    profile.events.rows()[0].samples.for_each(|sample| {
        let functions = profile.functions_of(sample.stack);
        frame_count +=
            functions.filter(|&id| profile.functions[id].kind != FunctionKind::Marker).count();
        weight_ns += sample.weight;
    });
    let samples = profile.sample_records as f64;
    print_figure("mean depth", frame_count as f64 / samples, None);
    print_figure("samples in 1,000 periods", 1e9 * samples / weight_ns as f64, None);
    print_figure("periods dropped, in 1,000", 1000.0 * profile.lost as f64 / samples, None);
    print_figure("bytes a sample, everything included", len as f64 / samples, Some(target_len));
    Ok(())
}

/// Returns the instructions outside the interrupt, for each sample, in symbols that contain `part`.
fn count_per_sample(truth: &Truth, part: &str) -> f64 {
    let inside = truth.instructions.iter().filter(|((symbol, _), _)| symbol.contains(part));
    inside.map(|(_, count)| count).sum::<u64>() as f64 / truth.samples.len() as f64
}

fn measure_walk(elf: &Path) -> Result<()> {
    let truth = CORTEX_M4.trace(elf, Speed::Normal, TRACED_SAMPLES)?;
    let has_depth_10 =
        |sample: &&TrueSample| matches!(&sample.levels[..], [one] if one.len() == 10);
    // An interrupt that a lowered rate skips is cheaper, so this is the median.
    let mut costs: Vec<_> = truth.samples.iter().filter(has_depth_10).map(|it| it.cost).collect();
    ensure!(!costs.is_empty(), "no sample of {} has 10 frames", elf.display());
    costs.sort_unstable();
    let interrupt = costs[costs.len() / 2] as f64;

    // The UART's driver is the application's, and is left out.
    let [library, framing, polling] =
        ["profcodec", "end_packet", "send_profile"].map(|part| count_per_sample(&truth, part));
    print_figure("instructions in the interrupt, at depth 10", interrupt, Some(200.0));
    print_figure("instructions in all", interrupt + library + polling, Some(550.0));
    print_figure("  of which encoding", library - framing, None);
    print_figure("  checksum and COBS", framing, None);
    print_figure("  passing bytes to the UART's driver", polling, None);
    Ok(())
}

fn measure_scan(elf: &Path) -> Result<()> {
    let truth = C_CORTEX_M4.board.trace(elf, Speed::Normal, 2 * TRACED_SAMPLES)?;
    let mut lengths = Vec::new();
    Decoder::new().feed(&truth.capture, |_, event| {
        if let Event::Scan(_, scan) = event {
            lengths.extend(scan.words.last().map(|link| f64::from(link.depth() - 1)));
        }
    });
    let scans = truth.samples.iter().filter(|sample| sample.has_scanned).zip(lengths);
    let points: Vec<_> = (scans.filter(|(sample, _)| sample.interrupt.is_none()))
        .map(|(sample, len)| (len, sample.cost as f64))
        .collect();
    let mean = |value: &dyn Fn(&(f64, f64)) -> f64| {
        points.iter().map(value).sum::<f64>() / points.len() as f64
    };
    let mean_len = mean(&|(len, _)| *len);
    let mean_cost = mean(&|(_, cost)| *cost);
    // The least-squares line through the samples.
    let slope = mean(&|(len, cost)| (len - mean_len) * (cost - mean_cost))
        / mean(&|(len, _)| (len - mean_len).powi(2));
    print_figure("mean words of stack", mean_len, None);
    print_figure("instructions in the interrupt, mean", mean_cost, None);
    if mean_len < 2.0 * REFERENCE_WORDS {
        let cost = mean_cost + slope * (REFERENCE_WORDS - mean_len);
        print_figure("instructions in the interrupt, at 128 words", cost, Some(700.0));
    }
    print_figure("  for each further word", slope, None);
    print_figure(
        "instructions to encode and frame a sample",
        count_per_sample(&truth, "profcodec"),
        None,
    );
    Ok(())
}
