//! Files that ask for too much, and paths that lead where they should not.

use std::fs;
use std::io::{self, Write};

use profcodec::perf::CpuMode;
use profcodec_engine::{Inputs, Source, Spool};

use crate::shell::Shell;
use crate::support::{fixture, import, in_memory};
use crate::symbols::made_up::{at, attr, map, recording};

#[test]
fn a_file_past_a_limit_is_refused_by_its_name() {
    for (make, limit) in [
        ("head -c 400M /dev/zero | zstd | gzip > in", "limit of 10000 times its size"),
        ("zstd --long=31 < $F/perf/v72-fp.data > in", "134217728"),
        ("cp $F/fb/i386-le.cfb in; truncate -s 3G in", "limit of 2.00 GiB"),
        ("cp $F/oprofile/v11-ppc.samples in; truncate -s 3G in", "limit of 2.00 GiB"),
        ("touch a; tar cf in --transform s/a/$(printf %020000d 0)/ a", "limit of 16384 bytes"),
    ] {
        let error = Shell::new(make).ends_with(1, "profcodec report in");
        assert!(error.contains(limit), "{make}: {error}");
    }
}

#[test]
fn compressed_records_past_the_limit_end_the_recording() {
    let shell = Shell::new(
        r"perl -e 'print pack(q{LSS}, 9999, 0, 4096) x 512 for 1..40000' | zstd -19 > packed",
    );
    let (mut bytes, data) =
        (fs::read(fixture("perf/v72-pipe.data")).unwrap(), fs::read(shell.path("packed")).unwrap());
    let header =
        [&81_u32.to_le_bytes()[..], &[0, 0], &(8 + data.len() as u16).to_le_bytes()].concat();
    bytes.extend(header.iter().chain(&data));
    fs::write(shell.path("in"), bytes).unwrap();
    let report = shell.succeeds("profcodec report in");
    assert!(report.contains("limit of 10000 times") && report.contains("498 samples"), "{report}");
}

#[test]
fn what_all_members_expand_to_counts_against_the_spools_limit() {
    struct Small(Vec<u8>);
    impl Spool for Small {
        fn limit(&self) -> u64 {
            100_000
        }
    }
    impl Write for Small {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    impl Source for Small {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read_at(offset, buffer)
        }
    }
    let shell =
        Shell::new("cp $F/perf/v72-fp.data a; cp a a.old; zip -q one a; zip -q two a a.old");
    let add = |name| {
        let file = in_memory(name, fs::read(shell.path(name)).unwrap());
        Inputs::with_spool(|| Ok(Box::new(Small(Vec::new())))).add([file])
    };
    add("one.zip").unwrap();
    assert!(add("two.zip").unwrap_err().to_string().contains("expands to more than the limit"));
}

#[test]
fn more_files_than_the_limit_are_refused() {
    let files = vec![in_memory("", []); 1_000_001];
    assert!(import(files).unwrap_err().to_string().contains("limit of 1000000 files"));
}

#[test]
fn the_members_of_an_archive_cost_neither_memory_nor_descriptors() {
    let shell = Shell::new(
        "mkdir all; cp $F/perf/v72-fp.data all
         head -c 12M /dev/zero | zstd > all/0; for n in $(seq 30); do cp all/0 all/$n; done
         head -c 17M /dev/zero | zstd > all/a; for n in $(seq 10); do cp all/a all/a$n; done",
    );
    let report = shell.succeeds("ulimit -n 12; profcodec report all --by thread");
    assert!(report.starts_with("cpu-clock") && report.contains("658 samples"), "{report}");
}

#[test]
fn no_room_to_unpack_is_an_error_and_no_shorter_profile() {
    let shell = Shell::new("(cat $F/perf/v72-pipe.data; head -c 20M /dev/zero) | zstd > in");
    let error = shell.ends_with(1, "TMPDIR=absent; export TMPDIR; profcodec report in");
    assert!(error.contains("no room to unpack"), "{error}");
}

#[test]
fn a_false_count_or_length_asks_for_no_memory() {
    let shell = Shell::new("objcopy --compress-debug-sections $F/perf/work.elf packed.elf");
    let elf = fs::read(shell.path("packed.elf")).unwrap();
    let info =
        object::Object::section_by_name(&object::File::parse(&elf[..]).unwrap(), ".debug_info")
            .and_then(|section| object::ObjectSection::file_range(&section));
    let mut elf = elf;
    elf[info.unwrap().0 as usize + 8..][..4].fill(0xff);
    fs::write(shell.path("packed.elf"), elf).unwrap();
    let report = shell.succeeds("profcodec report $F/perf/v72-fp.data --symbols packed.elf");
    assert!(report.contains("over the limit of 1000 times"), "{report}");

    for name in ["fb/lp64-le.cfb", "oprofile/v11-ppc.samples", "perf/v72-stat.data"] {
        let bytes = fs::read(fixture(name)).unwrap();
        for at in (4..128).step_by(4) {
            let mut bytes = bytes.clone();
            bytes[at..at + 4].copy_from_slice(&[0x40, 0, 0, 0x40]);
            fs::write(shell.path(&format!("{at}.in")), bytes).unwrap();
        }
        shell.succeeds("for file in *.in; do profcodec pack $file -o out || [ $? = 1 ]; done");
    }
}

#[test]
fn a_recorded_path_never_leads_to_reading_a_pipe_or_to_packing_another_file() {
    let shell = Shell::new("mkfifo pipe; ln -s pipe link; echo secret-4711 > notes");
    let paths = ["pipe", "link", "notes", "."].map(|name| shell.path(name).display().to_string());
    let maps = Vec::from_iter((1..).zip(&paths).map(|(n, path)| map(path, n << 12, 1 << 12, 0)));
    let samples = Vec::from_iter(maps.iter().map(|map| at(map.start)));
    let file = recording("x86_64", attr(), CpuMode::User, &maps, &samples);
    let mut bytes = vec![0; file.source.size() as usize];
    file.source.read_at(0, &mut bytes).unwrap();
    fs::write(shell.path("perf.data"), bytes).unwrap();
    shell.succeeds("profcodec pack . -o out.zip");
    assert_eq!(members(&shell), ["perf.data", "symbols"]);
}

#[test]
fn a_file_that_has_only_the_name_of_a_part_is_not_packed() {
    let shell = Shell::new(
        "echo secret-4711 > notes; notes=$PWD/notes
         mkdir plain; cp $F/perf/v72-fp.data plain; cp $F/perf/v72-threads.dir/data.0 plain
         cp -r $F/perf/v72-threads.dir dir; ln -s $notes dir/data.2
         image='current/{root}/a/{dep}/{root}/a'; mkdir -p $image current/stats
         cp $F/oprofile/v11-ppc.samples $image/A.1.0.1.1.all; echo 5 > current/stats/lost_kernel
         for name in $image/A.1.0.1.2.all $image/7.jo current/stats/key; do ln -s $notes $name; done",
    );
    let packed = |name| {
        shell.succeeds(&format!("profcodec pack {name} -o out.zip"));
        members(&shell)
    };
    assert_eq!(packed("plain"), ["perf.data", "symbols"]);
    assert_eq!(packed("dir"), ["data", "data.0", "data.1", "symbols"]);
    assert_eq!(packed("current"), ["A.1.0.1.1.all", "lost_kernel", "symbols"]);
    shell.succeeds("profcodec convert current --to oprofile -o out");
    shell.ends_with(1, "grep -r secret out");
}

/// The names of the files in `out.zip`, without their folders.
fn members(shell: &Shell) -> Vec<String> {
    let zip = zip::ZipArchive::new(fs::File::open(shell.path("out.zip")).unwrap()).unwrap();
    zip.file_names().map(|path| path.unwrap().rsplit('/').next().unwrap().into()).collect()
}
