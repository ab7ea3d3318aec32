//! OProfile, FB and ELF files, archives and packs that are cut or corrupted, through every job.

use std::fs;
use std::io::{Cursor, sink};
use std::ops::ControlFlow;

use pollster::block_on;
use profcodec::perf::CpuMode;
use profcodec_engine::query::{Filter, Key, call_sites, summary};
use profcodec_engine::records::Records;
use profcodec_engine::{InputFile, OprofileTarget, Options, Profile, export};

use crate::shell::Shell;
use crate::support::{Damage, fixture, folded, import, in_memory, inputs, rows};
use crate::symbols::made_up::{at, attr, map, recording};

fn read(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

/// The profile, if the files open. Whether a later job refuses it does not matter.
fn through_every_job(files: Vec<InputFile>) -> Option<Profile> {
    let inputs = inputs(files).ok()?;
    if let Ok(records) = block_on(Records::open(&inputs, &mut |_| {})) {
        block_on(records.list(None, 0..30, &mut |_| ControlFlow::Continue(()))).unwrap();
    }
    let target = OprofileTarget::named("arm").unwrap();
    _ = profcodec_engine::to_oprofile(&inputs, &target, false, &mut |_, _| Ok(()));
    _ = profcodec_engine::rewrite_fb(&inputs, None, &mut sink());
    let (options, out) = (Options::default(), Cursor::new(Vec::new()));
    let profile = block_on(profcodec_engine::pack(&inputs, &options, out, &mut |_| {})).ok()?;
    let filter = Filter::event(profile.default_event());
    _ = (summary(&profile), folded(&profile), call_sites(&profile, &filter));
    _ = export::llvm_sample(&profile, &filter, &mut sink());
    _ = export::fb(&profile, &filter, profcodec::fb::Layout::NATIVE, &mut sink());
    export::pprof(&profile, &filter, &mut sink()).unwrap();
    Some(profile)
}

/// Cut at even steps, and then corrupted.
fn damaged(bytes: &[u8], each: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut damage = Damage::default();
    let cuts = (0..each).map(move |step| bytes[..bytes.len() * step / each].to_vec());
    cuts.chain((0..3 * each).map(move |_| damage.corrupt(bytes.to_vec())))
}

#[test]
fn a_damaged_fb_file_causes_no_panic() {
    for name in ["i386-le", "lp64-le", "mips-o32-be", "mips-o32-be-table-last"] {
        let open = |bytes| through_every_job(vec![in_memory(name, bytes)]);
        assert!(damaged(&read(&format!("fb/{name}.cfb")), 40).filter_map(open).count() > 60);
    }
}

#[test]
fn a_damaged_sample_file_or_descriptor_costs_no_other_file() {
    let [samples, abi] = ["samples", "abi"].map(|name| read(&format!("oprofile/v11-ppc.{name}")));
    let by_thread = |second: &[u8], abi: &[u8]| {
        let file =
            |leaf, bytes| in_memory(&format!("s/{{root}}/a/{{dep}}/{{root}}/a/{leaf}"), bytes);
        let files = [file("A.1.0.1.1.all", &samples[..]), file("A.1.0.1.2.all", second)];
        let profile = through_every_job([&files[..], &[in_memory("abi", abi)]].concat()).unwrap();
        (rows(&profile, Key::Thread), profile.warnings.len())
    };
    let first = ("a (1)".to_owned(), 212);
    for second in damaged(&samples, 30) {
        let (rows, warnings) = by_thread(&second, &abi);
        assert!(rows.contains(&first), "{rows:?}");
        assert!(second.len() == samples.len() || (rows.len(), warnings) == (1, 1));
    }
    for abi in damaged(&abi, 30) {
        assert!(by_thread(&samples, &abi).0.contains(&first), "{}", abi.escape_ascii());
    }
}

#[test]
fn a_damaged_binary_costs_no_sample() {
    use object::{Object, ObjectSection};
    for name in
        ["perf/work.elf", "symbols/thumb-big-endian-in-ram.elf", "symbols/aarch64-big-endian.elf"]
    {
        let bytes = read(name);
        let elf = object::File::parse(&bytes[..]).unwrap();
        let (start, len) = elf.section_by_name(".text").unwrap().file_range().unwrap();
        let samples = Vec::from_iter((start..start + len).step_by(16).map(at));
        let maps = [map("program", 0, start + len, 0)];
        let recording = recording("x86_64", attr(), CpuMode::User, &maps, &samples);
        let is_named = |bytes: &Vec<u8>| {
            let files = vec![recording.clone(), in_memory("program", &bytes[..])];
            let rows = rows(&through_every_job(files).unwrap(), Key::Line);
            assert_eq!(rows.iter().map(|row| row.1).sum::<u64>(), samples.len() as u64);
            rows.iter().any(|(line, _)| line.contains(".c:"))
        };
        assert!(damaged(&bytes, 30).filter(is_named).count() > 30, "{name}");
    }
}

#[test]
fn a_damaged_archive_causes_no_panic() {
    let shell = Shell::new(
        "cp $F/fb/lp64-le.cfb a; gzip -k a; bzip2 -k a; zstd -q a; zip -q a.zip a; tar cb 1 -f a.tar a",
    );
    for name in ["a.gz", "a.bz2", "a.zst", "a.zip", "a.tar"] {
        let bytes = fs::read(shell.path(name)).unwrap();
        assert!(import(vec![in_memory(name, &bytes[..])]).is_ok());
        damaged(&bytes, 25).for_each(|bytes| _ = import(vec![in_memory(name, bytes)]));
    }
}

#[test]
fn damage_to_one_member_of_an_archive_is_named_and_costs_no_other() {
    let shell = Shell::new(
        "seq 9999 > notes; cp $F/perf/v72-fp.data a; zip -q a.zip notes a; tar cf a.tar a notes
         printf damage | dd of=a.zip bs=1 seek=200 conv=notrunc; truncate -s 70000 a.tar",
    );
    for name in ["a.zip", "a.tar"] {
        let report = shell.succeeds(&format!("profcodec report {name} --by thread"));
        assert!(report.contains(&format!("{name}/notes")) && report.contains("658 samples"));
    }
}

#[test]
fn a_sparse_member_of_a_tar_file_is_read() {
    let shell = Shell::new(
        "cp $F/perf/v72-fp.data a; truncate -s 1M a; tar cSf a.tar a; profcodec report a > expected",
    );
    shell.succeeds("profcodec report a.tar | cmp - expected");
}

#[test]
fn damaged_names_in_a_pack_cause_no_panic() {
    let mut zip = zip::ZipArchive::new(Cursor::new(read("symbols/pack-v1.zip"))).unwrap();
    let [profile, symbols] = ["perf.data", "symbols"].map(|name| {
        let mut bytes = Vec::new();
        std::io::copy(&mut zip.by_name(name).unwrap(), &mut bytes).unwrap();
        bytes
    });
    let open =
        |symbols| import(vec![in_memory("perf.data", &profile[..]), in_memory("s", symbols)]);
    assert!(damaged(&symbols, 25).flat_map(open).filter(|it| !folded(it).is_empty()).count() > 5);
}
