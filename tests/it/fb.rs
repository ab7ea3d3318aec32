//! FB, against files that GCC laid out from the C structures, and against llvm-profdata.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use profcodec::SliceFile;
use profcodec::fb::{self, BlockCount, Builder, File, Layout, ProcedureCounts, SectionType};
use profcodec_engine::export;
use profcodec_engine::query::{Filter, Key, report};
use proptest::prelude::*;

use crate::support::{fixture, import, in_memory, json, profcodec, stdout};

const FILES: [(&str, Layout); 4] = [
    ("mips-o32-be", Layout::MIPS),
    ("lp64-le", Layout::X86_64),
    ("i386-le", Layout::I386),
    ("mips-o32-be-table-last", Layout::MIPS),
];

fn bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(&format!("fb/{name}.cfb"))).unwrap()
}

fn text(name: &str) -> String {
    fs::read_to_string(fixture(&format!("fb/{name}"))).unwrap()
}

fn encode(bytes: &[u8], layout: Layout) -> Vec<u8> {
    File::parse(bytes).unwrap().encode(layout, &mut [0xa5; 2048]).unwrap().to_vec()
}

/// The file as expected.tsv has it.
fn spell(bytes: &[u8]) -> String {
    let file = File::parse(bytes).unwrap();
    let string = |offset| str::from_utf8(file.string(offset).unwrap()).unwrap();
    let [mut procedures, mut calls, mut blocks] = <[String; 3]>::default();
    for (owner, p) in file.procedures().iter().map(Result::unwrap).enumerate() {
        let (name, source) = (string(p.procname_off), string(p.filename_off));
        procedures += &format!(
            "proc {owner} - {name} {source} {} - {} {} -\n",
            p.start_line, p.invocations, p.cycles
        );
        for (index, c) in
            (p.call_index..).zip(file.callers_of(&p).unwrap().iter().map(Result::unwrap))
        {
            calls += &format!(
                "call {index} {owner} - - {} - {} - {}\n",
                c.relative_line, c.invocations, c.caller_index
            );
        }
        for (index, b) in (p.bb_index..).zip(file.blocks_of(&p).unwrap().iter().map(Result::unwrap))
        {
            blocks += &format!(
                "bb {index} {owner} - - {} {} {} - -\n",
                b.relative_line, b.column, b.freq
            );
        }
    }
    let heading = "record index owner name file line column count cycles caller\n";
    [heading, &procedures, &calls, &blocks].concat().replace(' ', "\t")
}

#[test]
fn each_file_decodes_to_the_table_and_encodes_to_itself() {
    for (name, layout) in FILES {
        let bytes = bytes(name);
        assert_eq!(File::parse(&bytes).unwrap().layout(), layout, "{name}");
        assert_eq!(spell(&bytes), text("expected.tsv"), "{name}");
        assert_eq!(encode(&bytes, layout), bytes, "{name}");
    }
}

#[test]
fn encoding_for_another_layout_gives_what_its_compiler_wrote() {
    for (from, _) in &FILES[..3] {
        for (to, layout) in &FILES[..3] {
            assert_eq!(encode(&bytes(from), *layout), bytes(to), "{from} to {to}");
        }
    }
    assert_eq!(encode(&bytes(FILES[3].0), Layout::I386), bytes("i386-le"));
}

#[test]
fn reserved_fields_and_unknown_sections_survive() {
    let mut original = bytes("lp64-le");
    original.extend(b"\0\0\0\0private");
    // The null section becomes one of type 9, and each kind of record gets a spare bit set.
    original[80..96].copy_from_slice(&[0xf0, 2, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0, 9, 0, 1, 0]);
    let file = File::parse(&original).unwrap();
    for offset in [20, 48, 80 + 24, file.procedures().offset(1) + 52, file.blocks().offset(2) + 10]
    {
        original[offset as usize] = 0x5a;
    }
    assert_eq!(encode(&encode(&original, Layout::MIPS), Layout::X86_64), original);

    let moved = encode(&encode(&original, Layout::I386), Layout::MIPS);
    let file = File::parse(&moved).unwrap();
    let unknown = file.sections().get(0).unwrap();
    assert_eq!(
        (unknown.kind, file.section_bytes(&unknown).unwrap()),
        (SectionType(9), &b"private"[..])
    );
    let spare = [
        file.header().reserved[0],
        unknown.reserved[0].into(),
        file.procedures().get(1).unwrap().reserved[1].into(),
        file.blocks().get(2).unwrap().unused.into(),
    ];
    assert_eq!(spare, [0x5a; 4]);
}

#[test]
fn the_builder_writes_the_same_records() {
    let table = text("expected.tsv");
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split('\t').collect()).collect();
    let number = |row: &[&str], column: usize| row[column].parse::<u32>().unwrap();
    let (mut counts, mut procedures) = (Builder::<4, 4, 13>::new(), Vec::new());
    for row in &rows[1..] {
        let at = |column| -> (_, u32) { procedures[number(row, column) as usize] };
        match row[0] {
            "proc" => {
                let id = counts.procedure(row[3], row[4], number(row, 5)).unwrap();
                counts.add_cycles(id, row[8].parse().unwrap());
                procedures.push((id, number(row, 5)));
            }
            "call" => {
                let call = counts.call_site(at(9).0, at(9).1 + number(row, 5), at(2).0).unwrap();
                counts.count_call(call, number(row, 7));
            }
            _ => {
                let block = counts.block(at(2).0, at(2).1 + number(row, 5), number(row, 6) as u16);
                counts.count_block(block.unwrap(), number(row, 7));
            }
        }
    }
    counts.count_entry(procedures[0].0, 1);
    for (_, layout) in FILES {
        let mut buffer = [0; 1024];
        let mut out = SliceFile::new(&mut buffer);
        assert_eq!(counts.write(&mut out, layout), Ok(1));
        assert_eq!(spell(out.into_written()), table);
    }
}

#[test]
fn the_command_shows_procedures_call_sites_and_blocks() {
    let file = fixture("fb/mips-o32-be.cfb");
    let cells = |table: &serde_json::Value, row: usize, keys: &[&str]| {
        keys.iter().map(|key| table["rows"][row][key].to_string()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(json(&mut profcodec("info", &file))["format"], "fb");
    let procedures = json(&mut profcodec("report", &file));
    assert_eq!(cells(&procedures, 0, &["name", "self", "samples"]), r#""spin" 12000280000 70000"#);
    let calls = json(profcodec("calls", &file).arg("fib"));
    assert_eq!(cells(&calls, 1, &["caller", "site", "count"]), r#""main" "main.c:27" 1"#);
    let blocks = json(profcodec("report", &file).args(["--by", "block"]));
    assert_eq!(cells(&blocks, 0, &["name", "self"]), r#""lib/util.c:13:5 (spin)" 3000000000"#);
    assert_eq!(cells(&blocks, 12, &["name", "self"]), r#""main.c:11:13 (work)" 0"#);
    let dump = stdout(&mut profcodec("dump", &file));
    assert_eq!(dump.lines().count(), 1 + 5 + 4 + 4 + 13);
    assert!(
        dump.contains(r#"PROC procname="work" filename="main.c" start_line=8 invocations=1000"#)
    );

    let converted =
        profcodec("convert", &file).args(["--to", "fb", "--abi", "i386"]).output().unwrap();
    assert_eq!(converted.stdout, bytes("i386-le"));
}

/// What llvm-profdata writes after reading `profile`.
fn through_llvm(profile: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, profile).unwrap();
    stdout(
        Command::new("llvm-profdata")
            .args(["merge", "--sample", "--text", "-o", "-"])
            .arg(file.path()),
    )
}

#[test]
fn llvm_reads_the_sample_profile_and_writes_it_back_unchanged() {
    for (name, _) in FILES {
        let file = fixture(&format!("fb/{name}.cfb"));
        let written = stdout(profcodec("convert", file).args(["--to", "llvm-sample"]));
        assert_eq!(written, text("as-llvm-sample.txt"));
        assert_eq!(through_llvm(&written), written);
    }
}

/// `profcodec SUBCOMMAND` on a perf recording of optimised code, which has inlined functions.
fn on_recording(subcommand: &str) -> Command {
    let mut command = profcodec(subcommand, fixture("render/before.data"));
    command.arg("--symbols").arg(fixture("render/before.elf"));
    command
}

/// The figure `key` of each row that has one, by the row's name.
fn figures(report: &mut Command, key: &str) -> BTreeMap<String, u64> {
    let rows = json(report)["rows"].as_array().unwrap().clone();
    let figure =
        |row: serde_json::Value| (row["name"].as_str().unwrap().into(), row[key].as_u64().unwrap());
    rows.into_iter().map(figure).filter(|&(_, figure)| figure > 0).collect()
}

#[test]
fn a_recording_keeps_its_lines_and_calls_as_an_fb_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("render.cfb");
    stdout(on_recording("convert").args(["--to", "fb", "-o"]).arg(&file));
    File::parse(&fs::read(&file).unwrap()).unwrap().check().unwrap();

    let mut lines = figures(on_recording("report").args(["--by", "line"]), "samples");
    lines.retain(|name, _| name.contains("render.c:"));
    assert!(lines.len() > 10);
    assert_eq!(figures(profcodec("report", &file).args(["--by", "line"]), "samples"), lines);
    assert_eq!(
        figures(profcodec("report", &file).args(["--event", "cycles"]), "self"),
        figures(&mut on_recording("report"), "self")
    );
    let calls = |mut command: Command| {
        let rows = json(&mut command)["rows"].as_array().unwrap().clone();
        let call = |row: serde_json::Value| {
            ["caller", "callee", "site", "count"].map(|key| row[key].to_string())
        };
        rows.into_iter().map(call).collect::<BTreeSet<_>>()
    };
    assert_eq!(calls(profcodec("calls", &file)), calls(on_recording("calls")));
}

#[test]
fn llvm_reads_a_recording_with_its_inlined_functions() {
    let written = stdout(on_recording("convert").args(["--to", "llvm-sample"]));
    assert_eq!(through_llvm(&written), written);
    assert!(written.contains("\n  "), "nothing is inlined in\n{written}");
    let heads = written.lines().filter(|line| !line.starts_with(' ')).map(|line| line.split(':'));
    let totals =
        heads.map(|mut head| (head.next().unwrap().into(), head.next().unwrap().parse().unwrap()));
    let mut outlined = figures(on_recording("report").arg("--no-inline"), "samples");
    outlined.retain(|name, _| !name.starts_with('['));
    assert_eq!(totals.collect::<BTreeMap<_, _>>(), outlined);
}

#[test]
fn an_oprofile_session_becomes_input_for_llvm_only_with_lines() {
    let mut convert = profcodec("convert", fixture("oprofile/oparchive.tar.gz"));
    let written = stdout(convert.args(["--to", "llvm-sample"]));
    assert!(written.starts_with("wide:768:0\n 0: 768\nhot_leaf:208:0\n"), "{written}");
    assert_eq!(through_llvm(&written), written);

    let mut convert = profcodec("convert", fixture("oprofile/v11-ppc.samples"));
    let refused = convert.args(["--to", "llvm-sample"]).output().unwrap();
    assert!(String::from_utf8_lossy(&refused.stderr).contains("has no source lines"));
}

#[test]
fn the_profile_model_loses_nothing_of_a_file() {
    let profile = import(vec![in_memory("a", bytes("i386-le"))]).unwrap();
    let mut written = Vec::new();
    assert_eq!(export::fb(&profile, &Filter::default(), Layout::MIPS, &mut written).unwrap(), []);
    let sorted = |table: String| {
        let without_index = |line: &str| line.splitn(3, '\t').last().unwrap().to_owned();
        table.lines().map(without_index).collect::<BTreeSet<_>>()
    };
    assert_eq!(sorted(spell(&written)), sorted(text("expected.tsv")));
}

#[test]
fn what_comes_before_a_cut_is_kept() {
    let whole = bytes("lp64-le");
    for len in 0..whole.len() {
        match import(vec![in_memory("cut.cfb", &whole[..len])]) {
            Ok(profile) => assert!(profile.warnings[0].message.contains("at byte"), "{len}"),
            Err(error) => assert!(len < 376, "{len}: {error}"),
        }
    }
    let profile = import(vec![in_memory("cut.cfb", &whole[..whole.len() - 1])]).unwrap();
    let blocks = Filter::event(profile.event_in(profcodec_engine::profile::Unit::Runs).unwrap());
    assert_eq!(report(&profile, &blocks, Key::Block).unwrap().rows.len(), 12);
}

#[test]
fn each_bad_offset_or_index_is_named() {
    let whole = bytes("lp64-le");
    let file = File::parse(&whole).unwrap();
    let procedure = file.procedures().offset(1);
    for (offset, what) in [
        (25, "the section table"),
        (33, "fb_entsize"),
        (80 + 2 * 40 + 8, "sh_size"),
        (80 + 4 * 40 + 1, "a section"),
        (procedure + 24, "a string's offset"),
        (procedure + 32, "p_call_index + p_call_num"),
        (procedure + 44, "p_bb_index + p_bb_num"),
        (file.calls().offset(3) + 8, "c_caller_idex"),
    ] {
        let mut damaged = whole.clone();
        damaged[offset as usize] = 99;
        assert_eq!(File::parse(&damaged).and_then(|file| file.check()).unwrap_err().what, what);
    }
}

#[test]
fn procedures_cannot_multiply_the_blocks_by_sharing_them() {
    let procedure = |blocks| ProcedureCounts {
        name: "p",
        file: "p.c",
        start_line: 1,
        invocations: 1,
        cycles: 1,
        callers: std::iter::empty(),
        blocks: (0..blocks).map(|relative_line| BlockCount { relative_line, column: 1, count: 1 }),
    };
    let mut buffer = [0; 4096];
    let mut out = SliceFile::new(&mut buffer);
    fb::write(&mut out, Layout::X86_64, [100, 0].into_iter().map(procedure)).unwrap();
    let mut bytes = out.into_written().to_vec();
    let second = File::parse(&bytes).unwrap().procedures().offset(1) as usize;
    (bytes[second + 40], bytes[second + 44]) = (0, 100);
    let profile = import(vec![in_memory("a", bytes)]).unwrap();
    assert_eq!(profile.events.rows()[2].samples.len(), 100);
    assert!(profile.warnings[0].message.contains("share"));
}

proptest! {
    #[test]
    fn damage_cannot_panic(file in 0..4usize, changes in prop::collection::vec((16..732usize, any::<u8>()), 1..5)) {
        let mut bytes = bytes(FILES[file].0);
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        for (file, (_, layout)) in File::parse(&bytes).iter().cycle().zip(FILES) {
            _ = file.encode(layout, &mut [0; 2048]);
        }
        if let Ok(profile) = import(vec![in_memory("a", bytes)]) {
            _ = export::llvm_sample(&profile, &Filter::default(), &mut Vec::new());
            _ = export::fb(&profile, &Filter::default(), Layout::I386, &mut Vec::new());
        }
    }
}

#[test]
fn a_count_past_32_bits_is_scaled_with_the_others_and_reported() {
    use profcodec::oprofile::{self, Abi, Header, Histogram};
    let program = fs::read(fixture("perf/work.elf")).unwrap();
    let elf = object::File::parse(&program[..]).unwrap();
    let main =
        object::ObjectSymbol::address(&object::Object::symbol_by_name(&elf, "main").unwrap());
    let layout = oprofile::Layout::new(&Abi::NATIVE).unwrap();
    let mut table = Histogram::new([0; 400], layout, &Header::default(), 8).unwrap();
    table.add(main, 3 << 30).unwrap();
    let of_thread = |tid| {
        let path = format!("{{root}}/a/{{dep}}/{{root}}/work.elf/A.1.0.1.{tid}.all");
        in_memory(&path, table.as_bytes())
    };
    let profile = import(vec![of_thread(1), of_thread(2), in_memory("work.elf", program)]).unwrap();

    let mut bytes = Vec::new();
    let warnings = export::fb(&profile, &Filter::default(), Layout::MIPS, &mut bytes).unwrap();
    assert!(warnings[0].message.ends_with("divided by 2."), "{warnings:?}");
    let file = File::parse(&bytes).unwrap();
    assert_eq!(file.blocks().get(0).unwrap().freq, 3 << 30);
    assert_eq!(file.procedures().get(0).unwrap().cycles, 3 << 30);
}
