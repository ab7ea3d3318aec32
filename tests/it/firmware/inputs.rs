//! The stored capture and its ELF file, as debuggers, terminals and shells modify them.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use profcodec::wire::{Context, Crc32, Decoder, Encoder, Event, Header, Sample};
use profcodec_engine::query::{Filter, Key, Subject, annotate, summary};

use super::import;
use super::stored::capture;
use crate::support::{self, Damage, files_at, fixture, folded, in_memory, profcodec, rows, stdout};

/// The file offset of address 0 in the stored ELF file.
const FLASH_OFFSET: usize = 0x1_0000;

fn read_elf() -> Vec<u8> {
    fs::read(fixture("firmware/stream-v1/firmware.elf")).unwrap()
}

#[test]
fn address_rows_are_program_counters() {
    let mut expected: BTreeMap<String, u64> = BTreeMap::new();
    Decoder::new().feed(&capture(), |_, event| {
        if let Event::Sample(sample) = event {
            *expected.entry(format!("{:#x}", sample.pc)).or_default() += 1;
        }
    });
    let directory = tempfile::tempdir().unwrap();
    let converted_path = directory.path().join("perf.data");
    let mut convert = profcodec("convert", fixture("firmware/stream-v1"));
    stdout(convert.args(["--to", "perf", "-o"]).arg(&converted_path));
    let converted = in_memory("perf.data", fs::read(converted_path).unwrap());
    let profiles = [
        import(&capture(), &read_elf()),
        support::import(vec![in_memory("capture.bin", capture())]).unwrap(),
        support::import(vec![converted, in_memory("firmware.elf", read_elf())]).unwrap(),
    ];
    // With the ELF file, sleep is charged to the `wfi` before the sampled address.
    let normalize = |address: &str| address.replace("0x1910", "0x1912");
    for profile in profiles {
        let table = rows(&profile, Key::Address).into_iter();
        let table = table.map(|(name, count)| (normalize(name.split_once(" (").unwrap().0), count));
        assert_eq!(BTreeMap::from_iter(table), expected);

        let source_rows = (profile.functions.iter())
            .flat_map(|(id, _)| {
                annotate(&profile, &Filter::default(), Subject::Function(id)).addresses
            })
            .map(|(address, cost)| (normalize(&address.to_string()), cost.samples));
        assert_eq!(BTreeMap::from_iter(source_rows), expected);
    }
}

/// Returns the stored capture's first header and sampled program counter.
fn read_first_records() -> (Header, u32) {
    let (mut header, mut pc) = (None, None);
    Decoder::new().feed(&capture(), |_, event| match event {
        Event::Header(found) => _ = header.get_or_insert(found),
        Event::Sample(sample) => _ = pc.get_or_insert(sample.pc),
        _ => {}
    });
    (header.unwrap(), pc.unwrap())
}

/// Returns a capture with `header` and one sample.
fn encode_capture(header: Header) -> Vec<u8> {
    let (mut encoder, (_, pc)) = (<Encoder>::new(), read_first_records());
    assert!(encoder.push_header(&header));
    let sample = Sample { time: 0, context: Context::Task(0), pc, link: 0, callers: &[] };
    assert!(encoder.push_sample(&sample));
    encoder.end_packet();
    encoder.pending().to_vec()
}

/// Returns the capture of a board whose code has `instruction` at each of `addresses`.
fn encode_patched_capture(addresses: &[usize], instruction: u16) -> Vec<u8> {
    let ((header, _), mut flash) = (read_first_records(), read_elf().split_off(FLASH_OFFSET));
    for &address in addresses {
        flash[address..address + 2].copy_from_slice(&instruction.to_le_bytes());
    }
    let code = &flash[header.code_start as usize..][..header.code_len as usize];
    encode_capture(Header { code_crc: Crc32::of(code), ..header })
}

#[test]
fn one_software_breakpoint_is_located_and_the_elf_is_used() {
    let expected = folded(&import(&encode_patched_capture(&[], 0), &read_elf()));
    assert!(expected.contains("demo::"), "{expected}");
    for (address, instruction) in [(0x68, 0xbe00), (0x1aa, 0xbe11), (0x1e66, 0xbebe)] {
        let profile = import(&encode_patched_capture(&[address], instruction), &read_elf());
        assert_eq!(folded(&profile), expected);
        let [warning] = &profile.warnings[..] else { panic!("{:?}", profile.warnings) };
        let cause =
            format!("software breakpoint: `bkpt {:#04x}` at {address:#x}.", instruction as u8);
        assert!(warning.message.ends_with(&cause), "{warning}");
    }
}

#[test]
fn a_rejection_names_its_cause_and_the_option() {
    let (header, _) = read_first_records();
    let cases = [
        (
            encode_patched_capture(&[0x1aa, 0x200], 0xbe00),
            "is another build, or a debugger's software breakpoints",
        ),
        (encode_patched_capture(&[0x1aa], 0xbf00), "is another build"),
        (encode_capture(Header { code_len: 0, code_crc: 0, ..header }), "empty code range"),
        (encode_capture(Header { code_crc: 0, ..header }), "did not call the profiler's `start`"),
        (encode_capture(Header { code_len: 0x4000, ..header }), "loads nothing at 0x1f38, inside"),
    ];
    for (capture, cause) in cases {
        let profile = import(&capture, &read_elf());
        let message = &profile.warnings[0].message;
        assert!(message.contains(cause) && message.contains("--accept-unverified"), "{message}");
        assert!(summary(&profile).missing_symbols[0].can_accept_unverified());
    }
    let truncated = import(&capture(), &read_elf()[..20]);
    assert!(!summary(&truncated).missing_symbols[0].can_accept_unverified());
}

#[test]
fn accept_unverified_gives_names_and_persists_in_a_pack() {
    let directory = tempfile::tempdir().unwrap();
    let [elf_path, pack_path, repack_path] =
        ["firmware.elf", "pack.zip", "repack.zip"].map(|name| directory.path().join(name));
    let mut elf = read_elf();
    // This bit is in the start-up code, which has no samples.
    elf[FLASH_OFFSET + 0x68] ^= 1;
    fs::write(&elf_path, elf).unwrap();
    let build_command = |subcommand| {
        let mut command = profcodec(subcommand, fixture("firmware/stream-v1/capture.bin"));
        command.arg("--symbols").arg(&elf_path);
        command
    };
    let expected = folded(&import(&capture(), &read_elf()));
    assert!(!stdout(&mut build_command("report")).contains("demo::"));
    assert_eq!(
        stdout(build_command("convert").args(["--accept-unverified", "--to", "folded"])),
        expected
    );

    stdout(build_command("pack").args(["--accept-unverified", "-o"]).arg(&pack_path));
    stdout(profcodec("pack", &pack_path).arg("-o").arg(&repack_path));
    for path in [pack_path, repack_path] {
        let profile = support::import(files_at(&path)).unwrap();
        assert_eq!(folded(&profile), expected);
        let warnings = profile.warnings.iter().filter(|it| it.message.contains("may be wrong"));
        assert_eq!(warnings.count(), 1, "{:?}", profile.warnings);
    }
}

/// Replaces each occurrence of the first matching pattern, from left to right.
fn replace_bytes(mut bytes: &[u8], patterns: &[&[u8]], replacement: &[u8]) -> Vec<u8> {
    let mut replaced = Vec::new();
    while !bytes.is_empty() {
        let pattern = patterns.iter().find(|pattern| bytes.starts_with(pattern));
        replaced.extend_from_slice(pattern.map_or(&bytes[..1], |_| replacement));
        bytes = &bytes[pattern.map_or(1, |pattern| pattern.len())..];
    }
    replaced
}

fn normalize_to_crlf(bytes: &[u8]) -> Vec<u8> {
    replace_bytes(bytes, &[b"\r\n", b"\r", b"\n"], b"\r\n")
}

fn run_iconv(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let output =
        Command::new("iconv").args(["-f", from, "-t", to]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// Returns the error, or else the warnings with their remedies.
fn collect_messages(capture: Vec<u8>) -> String {
    match support::import(vec![in_memory("capture.bin", capture)]) {
        Ok(profile) => profile.warnings.iter().map(ToString::to_string).collect(),
        Err(error) => error.to_string(),
    }
}

/// Returns the stored capture with `version` in each packet's first byte, and the CRC updated.
fn change_version(version: u8) -> Vec<u8> {
    let rewrite = |segment: &[u8]| {
        let mut packet = segment.to_vec();
        if packet.get(1) != Some(&0xc1) {
            return packet;
        }
        // With a NUL in place of each COBS code, the packet is its decoded form after a leading NUL.
        let mut index = 0;
        while index < packet.len() {
            index += usize::from(std::mem::take(&mut packet[index]));
        }
        packet[1] = 0xc0 | version;
        let (contents, crc) = packet[1..].split_last_chunk_mut().unwrap();
        *crc = Crc32::of(contents).to_le_bytes();
        let blocks = packet[1..].split(|&byte| byte == 0);
        blocks.flat_map(|block| [&[block.len() as u8 + 1], block].concat()).collect()
    };
    Vec::from_iter(capture().split(|&byte| byte == 0).map(rewrite)).join(&0)
}

fn apply_reversible_conversions(clean: &[u8]) -> Vec<(&'static str, Vec<u8>)> {
    let powershell =
        |code_page, encoding| run_iconv(&normalize_to_crlf(clean), code_page, encoding);
    vec![
        ("LF to CRLF", replace_bytes(clean, &[b"\n"], b"\r\n")),
        ("unix2dos", replace_bytes(clean, &[b"\r\n", b"\n"], b"\r\n")),
        ("CR to CRLF", replace_bytes(clean, &[b"\r"], b"\r\n")),
        ("CRLF to LF", replace_bytes(clean, &[b"\r\n"], b"\n")),
        ("CR to LF", replace_bytes(clean, &[b"\r"], b"\n")),
        ("LF to CR", replace_bytes(clean, &[b"\n"], b"\r")),
        ("any to LF", replace_bytes(clean, &[b"\r\n", b"\r"], b"\n")),
        ("any to CRLF", normalize_to_crlf(clean)),
        ("NULs removed", replace_bytes(clean, &[b"\0"], b"")),
        ("Latin-1 to UTF-8", run_iconv(clean, "LATIN1", "UTF-8")),
        ("Latin-1 to UTF-16BE", run_iconv(clean, "LATIN1", "UTF-16BE")),
        ("code page 437 to UTF-16", powershell("CP437", "UTF-16")),
        ("code page 850 to UTF-8", powershell("CP850", "UTF-8")),
    ]
}

#[test]
fn reversible_text_mode_conversions_give_the_clean_result() {
    let (clean, elf) = (capture(), read_elf());
    let expected = import(&clean, &elf);
    for (name, converted) in apply_reversible_conversions(&clean) {
        assert_ne!(converted, clean, "{name}");
        let profile = import(&converted, &elf);
        assert_eq!(profile.warnings, expected.warnings, "{name}");
        assert_eq!(folded(&profile), folded(&expected), "{name}");
    }
}

#[test]
fn text_mode_detection_is_independent_of_the_stream_version() {
    assert_eq!(change_version(1), capture());
    let clean = change_version(15);
    let expected = collect_messages(clean.clone());
    assert!(expected.contains("version 15"), "{expected}");
    for (name, converted) in apply_reversible_conversions(&clean) {
        assert_eq!(collect_messages(converted), expected, "{name}");
    }
    // Unlike 0xC1, 0xC2 can start a valid UTF-8 sequence.
    let lossy = String::from_utf8_lossy_owned(change_version(2));
    assert!(collect_messages(lossy.into()).contains("text mode"));
}

#[test]
fn irreversible_text_mode_conversions_are_named() {
    let clean = capture();
    let remove =
        |values: &[u8]| Vec::from_iter(clean.iter().copied().filter(|it| !values.contains(it)));
    let lossy_utf8 = String::from_utf8_lossy(&clean).into_owned().into_bytes();
    let ascii = clean.iter().map(|&byte| if byte.is_ascii() { byte } else { b'?' });
    let cases = [
        (remove(b"\x11\x13"), "XON and XOFF"),
        (replace_bytes(&remove(b"\x11\x13"), &[b"\n"], b"\r\n"), "XON and XOFF"),
        (remove(b"\x03\x04\x11\x12\x13\x15\x16\x17\x1a\x1c\x7f"), "XON and XOFF"),
        (normalize_to_crlf(&remove(b"\0")), "NUL bytes"),
        (replace_bytes(&remove(b"\0"), &[b"\n"], b"\r\n"), "NUL bytes"),
        (run_iconv(&normalize_to_crlf(&lossy_utf8), "UTF-8", "UTF-16"), "above 0x7F"),
        (lossy_utf8, "above 0x7F"),
        (run_iconv(&clean, "CP866", "UTF-16"), "above 0x7F"),
        (ascii.collect(), "above 0x7F"),
    ];
    for (index, (converted, cause)) in cases.into_iter().enumerate() {
        let messages = collect_messages(converted);
        assert!(messages.contains("text mode") && messages.contains(cause), "{index}: {messages}");
        assert!(!messages.contains("baud rate"), "{index}: {messages}");
    }
}

/// Returns 300 packets that each have `count` pseudo-random CR and LF bytes in task names.
fn encode_line_ending_packets(count: usize) -> Vec<u8> {
    let (mut encoder, mut stream) = (<Encoder>::new(), Vec::new());
    for task in 0..300_u16 {
        let bits = Crc32::of(&task.to_le_bytes());
        let name =
            (0..count).flat_map(|bit| [if bits >> bit & 1 == 0 { b'\r' } else { b'\n' }, b'x']);
        for chunk in Vec::from_iter(name).chunks(32) {
            assert!(encoder.push_task_name(task, chunk));
        }
        let sample = Sample {
            time: task.into(),
            context: Context::Task(0),
            pc: 0x100,
            link: 0,
            callers: &[],
        };
        assert!(encoder.push_sample(&sample));
        encoder.end_packet();
        stream.extend_from_slice(encoder.pending());
        encoder.consume(encoder.pending().len());
    }
    stream
}

#[test]
fn ambiguous_line_endings_are_restored_up_to_the_search_limit() {
    let count_samples =
        |bytes| support::import(vec![in_memory("capture.bin", bytes)]).unwrap().sample_records;
    assert_eq!(count_samples(normalize_to_crlf(&encode_line_ending_packets(13))), 300);

    let beyond_limit = encode_line_ending_packets(30);
    assert_eq!(count_samples(replace_bytes(&beyond_limit, &[b"\n"], b"\r\n")), 300);
    let messages = collect_messages(normalize_to_crlf(&[capture(), beyond_limit].concat()));
    assert!(messages.contains("text mode, which converted its CR and LF"), "{messages}");
}

#[test]
fn link_errors_are_not_attributed_to_text_mode() {
    let mut damage = Damage::default();
    for round_count in 1..40 {
        let mut corrupted = (0..round_count).fold(capture(), |bytes, _| damage.corrupt(bytes));
        for index in (round_count..corrupted.len()).step_by(16_000 / round_count).rev() {
            corrupted.remove(index);
        }
        let messages = collect_messages(corrupted);
        assert!(messages.contains("baud rate") && !messages.contains("text mode"), "{messages}");
    }
    let mut with_both = replace_bytes(&capture(), &[b"\n"], b"\r\n");
    with_both[5000] ^= 0x40;
    assert!(collect_messages(with_both).contains("baud rate"));
}

#[test]
fn unrelated_files_are_not_attributed_to_text_mode() {
    let text = "Über naïve café\r\n".repeat(500).into_bytes();
    let binary = read_elf().split_off(FLASH_OFFSET);
    let files = [
        run_iconv(&text, "UTF-8", "UTF-16"),
        text,
        "/été/photo.jpg\0".repeat(100).into(),
        run_iconv(&binary, "CP437", "UTF-16"),
        String::from_utf8_lossy(&binary).into_owned().into(),
        replace_bytes(&binary, &[b"\0"], b""),
        // A small table of packet-like records in a larger file.
        [b"\x05\xc1\x97\x67\x01\x02\x03\x04".repeat(40), vec![1; 4000]].concat(),
        replace_bytes(&binary, &[b"\x11", b"\x13"], b""),
        binary,
    ];
    for (index, file) in files.into_iter().enumerate() {
        let messages = collect_messages(file);
        assert!(messages.contains("is not a profile"), "{index}: {messages}");
    }
}

#[test]
fn a_text_mode_copy_does_not_hide_an_intact_capture() {
    let copy = in_memory("copy.txt", String::from_utf8_lossy_owned(capture()));
    let profile = support::import(vec![copy, in_memory("capture.bin", capture())]).unwrap();
    assert_eq!(profile.sample_records, super::stored::SAMPLES);
}
