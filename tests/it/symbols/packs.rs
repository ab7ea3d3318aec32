//! A pack gives the same figures with no binary at hand, and holds no stack memory.

use std::io::Read;

use profcodec_engine::query::Key;

use super::lab::Lab;
use crate::support::{files_at, fixture, folded, import, in_memory, profcodec, rows, stdout};

const SECRET: &[u8] = b"secret-on-the-stack-4711";

/// The bytes of a file, and those inside it if it is a zip or gzip file.
fn contents(bytes: Vec<u8>) -> Vec<u8> {
    let mut inside = Vec::new();
    if let Ok(mut zip) = zip::ZipArchive::new(std::io::Cursor::new(&bytes)) {
        for index in 0..zip.len() {
            zip.by_index(index).unwrap().read_to_end(&mut inside).unwrap();
        }
    } else if bytes.starts_with(b"\x1f\x8b") {
        flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut inside).unwrap();
    }
    [bytes, inside].concat()
}

#[test]
fn a_pack_has_the_same_figures_and_no_pack_or_export_has_the_secret() {
    let lab = Lab::with_shapes("");
    lab.record("-N --call-graph dwarf ./shapes");
    let has_secret = |file: &str| {
        let bytes = contents(std::fs::read(lab.path(file)).unwrap());
        bytes.windows(8).any(|window| SECRET.windows(8).step_by(4).any(|part| part == window))
    };
    assert!(has_secret("perf.data"));
    stdout(&mut lab.profcodec("pack perf.data -o pack.zip"));
    assert!(!has_secret("pack.zip"));
    for format in ["perf", "fb", "llvm-sample", "folded", "pprof", "speedscope", "svg", "csv"] {
        stdout(&mut lab.profcodec(&format!("convert perf.data --to {format} -o export")));
        assert!(!has_secret("export"), "{format}");
    }
    stdout(&mut lab.profcodec("convert perf.data --to perf --keep-stack-memory -o export"));
    assert!(has_secret("export"));

    let views = [
        "convert FILE --to folded",
        "convert FILE --to folded --no-inline",
        "report FILE --by line",
        "convert FILE --to llvm-sample",
    ];
    let view = |file| views.map(|view| stdout(&mut lab.profcodec(&view.replace("FILE", file))));
    let before = view("perf.data");
    lab.run("rm shapes");
    assert_eq!(view("pack.zip"), before);
    // With no machine, as in the page.
    assert_eq!(folded(&import(files_at(&lab.path("pack.zip"))).unwrap()), before[0]);
    stdout(&mut lab.profcodec("pack pack.zip -o again.zip"));
    assert_eq!(view("again.zip"), before);
}

#[test]
fn every_kind_of_profile_has_the_same_figures_in_its_pack() {
    let lab = Lab::new();
    for (profile, symbols) in [
        ("perf/v72-threads.dir", "perf/work.elf"),
        ("perf/v72-pipe.data", "perf/work.elf"),
        ("perf/v72-zstd-dwarf.data", "perf/work.elf"),
        ("oprofile/oparchive.tar.gz", "oprofile/oparchive.tar.gz"),
        ("firmware/stream-v1", "firmware/stream-v1"),
        ("fb/lp64-le.cfb", "perf/work.elf"),
    ] {
        let command = |name| {
            let mut command = profcodec(name, fixture(profile));
            command.arg("--symbols").arg(fixture(symbols));
            command
        };
        stdout(command("pack").arg("-o").arg(lab.path("pack.zip")));
        let report = stdout(command("report").args(["--by", "line"]));
        assert!(!report.lines().nth(2).unwrap().ends_with(']'), "{profile}: {report}");
        assert_eq!(stdout(&mut lab.profcodec("report pack.zip --by line")), report, "{profile}");
        if !profile.starts_with("fb/") {
            let report = stdout(command("report").args(["--by", "address"]));
            let is_named_address = |row: &str| row.contains("  0x") && !row.ends_with("])");
            assert!(report.lines().any(is_named_address), "{profile}: {report}");
            let packed = stdout(&mut lab.profcodec("report pack.zip --by address"));
            assert_eq!(packed, report, "{profile}");
        }
    }
}

#[test]
fn a_pack_of_version_1_opens() {
    let profile = import(files_at(&fixture("symbols/pack-v1.zip"))).unwrap();
    let expected = std::fs::read_to_string(fixture("symbols/pack-v1.folded")).unwrap();
    assert_eq!(folded(&profile), expected);
    assert!(rows(&profile, Key::Line)[0].0.starts_with("/src/shapes.cpp:18 "));
    // This pack has no segments.
    assert!(rows(&profile, Key::Address)[0].0.starts_with("offset 0x"));
}

#[test]
fn a_newer_or_damaged_pack_says_so() {
    let mut zip =
        zip::ZipArchive::new(std::fs::File::open(fixture("symbols/pack-v1.zip")).unwrap()).unwrap();
    let [profile, symbols] = ["perf.data", "symbols"].map(|name| {
        let mut bytes = Vec::new();
        zip.by_name(name).unwrap().read_to_end(&mut bytes).unwrap();
        bytes
    });
    let error = |symbols: &[u8]| {
        let files = vec![in_memory("perf.data", &profile[..]), in_memory("symbols", symbols)];
        import(files).unwrap_err().to_string()
    };
    assert!(error(b"profcodec symbols\0\x02").contains("version 2"));
    assert!(error(&symbols[..symbols.len() / 2]).contains("damaged"));
}
