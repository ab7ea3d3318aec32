//! Recordings inside archives that the usual programs made.

use std::io::Write;
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::support::{files_at, fixture, folded, import, in_memory, stdout};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_wrapped_recording_opens_like_the_files_inside_whatever_it_is_called() {
    let folder = tempfile::tempdir().unwrap();
    let wrapped = folder.path().join("renamed.txt");
    for recording in ["v72-fp.data", "v72-threads.dir"] {
        let plain = [recording, "work.elf"]
            .iter()
            .flat_map(|name| files_at(&fixture("perf").join(name)))
            .collect();
        let expected = folded(&import(plain).unwrap());
        for wrap in [
            "tar c $0 work.elf",
            "tar c $0 work.elf | gzip",
            "tar c $0 work.elf | zstd",
            "zip -qr - $0 work.elf",
            "zip -qr0 - $0 work.elf | zstd | gzip",
        ] {
            stdout(
                Command::new("sh")
                    .args(["-c", &format!("{wrap} > \"$1\""), recording])
                    .arg(&wrapped)
                    .current_dir(fixture("perf")),
            );
            assert_eq!(folded(&import(files_at(&wrapped)).unwrap()), expected, "{wrap}");
        }
    }
}

#[test]
fn a_cut_gzip_file_gives_the_samples_before_the_cut() {
    let whole = gzip(&std::fs::read(fixture("perf/v72-fp.data")).unwrap());
    let profile = import(vec![in_memory("perf.data.gz", &whole[..whole.len() / 2])]).unwrap();
    assert!((100..658).contains(&profile.sample_records));
    assert!(profile.warnings[0].message.starts_with("perf.data.gz cannot be read to its end"));
}

#[test]
fn wrappers_nested_past_the_limit_are_refused_by_name() {
    let nested = |depth| {
        (0..depth)
            .fold(std::fs::read(fixture("perf/v72-stat.data")).unwrap(), |bytes, _| gzip(&bytes))
    };
    assert!(import(vec![in_memory("nested", nested(8))]).is_ok());
    assert!(
        import(vec![in_memory("nested", nested(9))])
            .unwrap_err()
            .to_string()
            .contains("deeper than the limit of 8")
    );
}

#[test]
fn the_previous_recording_is_passed_over_but_two_others_are_ambiguous() {
    let file = |name: &str, fixture_name: &str| {
        in_memory(name, std::fs::read(fixture("perf").join(fixture_name)).unwrap())
    };
    assert_eq!(
        import(vec![file("perf.data.old", "v72-pipe.data"), file("perf.data", "v72-fp.data")])
            .unwrap()
            .sample_records,
        658
    );
    let error =
        import(vec![file("a.data", "v72-pipe.data"), file("b.data", "v72-fp.data")]).unwrap_err();
    assert!(error.to_string().contains("a.data and b.data"));
}
