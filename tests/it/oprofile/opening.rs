//! Directories, parts of them, and damage.

use profcodec::oprofile::{Abi, Header, Histogram, Layout};
use profcodec_engine::query::Key;
use profcodec_engine::{InputFile, Profile};

use super::{OWN, dropped, with_binaries};
use crate::support::{fixture, import, in_memory, json, profcodec, rows, stdout};

const DEMO: &str = "sessions/callgraph/samples/current/{root}/bin/demo/{dep}/{root}/bin/demo";
const LEAF: &str = "CPU_CLK_UNHALTED.250000.0.all.all.all";

fn flat_file() -> Vec<u8> {
    OWN[&format!("{DEMO}/{LEAF}")].clone()
}

fn warnings(profile: &Profile) -> Vec<String> {
    profile.warnings.iter().map(ToString::to_string).collect()
}

fn hottest(files: Vec<InputFile>) -> (String, u64) {
    rows(&import(files).unwrap(), Key::Function).remove(0)
}

#[test]
fn a_folder_at_any_level_opens_with_its_names() {
    let folders = DEMO.match_indices('/').map(|(end, _)| &DEMO[..end]).skip(1).chain([DEMO]);
    for folder in folders {
        let files = [dropped(folder), dropped("root")].concat();
        assert_eq!(hottest(files), ("wide".into(), 768), "{folder}");
    }
}

#[test]
fn a_file_alone_opens_under_any_name() {
    let binary = || in_memory("demo", OWN["root/bin/demo"].clone());
    for name in [LEAF, "histogram.bin"] {
        assert_eq!(hottest(vec![in_memory(name, flat_file())]), ("[unknown]".into(), 1065));
        assert_eq!(hottest(vec![in_memory(name, flat_file()), binary()]), ("wide".into(), 768));
    }
    let arcs = OWN[&format!("{DEMO}/{{cg}}/{{root}}/bin/demo/{LEAF}")].clone();
    let profile = import(vec![in_memory(LEAF, arcs)]).unwrap();
    assert_eq!(profile.sample_records, 0);
    assert!(warnings(&profile)[0].contains("seems to hold call arcs"));
}

#[test]
fn every_version_and_machine_gives_the_same_figures() {
    let sets = OWN.keys().filter_map(|path| path.strip_suffix("/abi")?.strip_prefix("cross/"));
    for set in sets {
        let profile = import([dropped(&format!("cross/{set}")), dropped("root")].concat()).unwrap();
        assert_eq!((profile.sample_records, warnings(&profile)), (246, vec![]), "{set}");
    }
}

#[test]
fn a_bad_file_is_named_and_the_rest_is_read() {
    let folder = DEMO.trim_start_matches("sessions/");
    let region = folder.replace("{dep}/{root}/bin/demo", "{dep}/{anon:anon}/27143.0x");
    for (path, bytes, cause) in [
        (format!("{folder}/A.1.0.all.all.all"), vec![], "it is empty"),
        (format!("{folder}/A.1.0.all.all.all"), flat_file()[..999].to_vec(), "is cut short"),
        (format!("{folder}/A.1.0.all.all.all"), b"404 Not Found".to_vec(), "no sample file"),
        (format!("{folder}/{LEAF} (1)"), flat_file(), "its name is not"),
        (format!("{region}/{LEAF}"), flat_file(), "names no image"),
    ] {
        let twin = in_memory(&format!("{folder}/._{LEAF}"), [0, 5, 22, 7]);
        let files = [with_binaries("callgraph"), vec![in_memory(&path, bytes), twin]].concat();
        let profile = import(files).unwrap();
        let [warning] = &warnings(&profile)[..] else { panic!("{:?}", profile.warnings) };
        assert!(warning.starts_with(&path) && warning.contains(cause), "{warning}");
        assert_eq!(profile.sample_records, 1510);
    }
    let error = import(vec![in_memory("cut", &flat_file()[..999])]).unwrap_err().to_string();
    assert_eq!(error, "cut: at byte 0, the file is cut short: it needs 20584 bytes");
}

#[test]
fn a_wrong_or_broken_descriptor_is_reported_and_not_followed() {
    for (abi, complaint) in [
        (OWN["cross/v13-ppc/abi"].clone(), "contradicts"),
        (OWN["cross/v13-i386/abi"].clone(), "contradicts"),
        (OWN["cross/v10-arm/abi"].clone(), "contradicts"),
        (b"sizeof_struct_opd_header 72\n".to_vec(), "little_endian is missing"),
    ] {
        let files = [with_binaries("callgraph"), vec![in_memory("callgraph/abi", abi)]].concat();
        let profile = import(files).unwrap();
        let [warning] = &warnings(&profile)[..] else { panic!("{:?}", profile.warnings) };
        assert!(warning.contains(complaint), "{warning}");
        assert_eq!(rows(&profile, Key::Function)[0], ("wide".into(), 768));
    }
}

#[test]
fn events_and_programs_stay_apart() {
    let file = |program, leaf| {
        in_memory(
            &format!("s/{{root}}/{program}/{{dep}}/{{root}}/lib/{leaf}.all.all.all"),
            flat_file(),
        )
    };
    let files =
        vec![file("a", "A.10.0"), file("b", "A.10.0"), file("a", "A.10.1"), file("a", "B.10.0")];
    let profile = import(files).unwrap();
    let names: Vec<_> = profile.events.rows().iter().map(|event| event.name.as_str()).collect();
    assert_eq!(names, ["A:10:0", "A:10:1", "B"]);
    assert_eq!(rows(&profile, Key::Process), [("a".into(), 1065), ("b".into(), 1065)]);
}

#[test]
fn kernel_keys_count_from_the_start_of_its_text() {
    let header = Header { is_kernel: 1, ..Header::default() };
    let mut table =
        Histogram::new([0; 200], Layout::new(&Abi::NATIVE).unwrap(), &header, 4).unwrap();
    [(0x110, 5), (0x210, 2)].into_iter().for_each(|(key, count)| table.add(key, count).unwrap());
    let file = in_memory("{root}/a/{dep}/{root}/proc/kallsyms/A.1.0.all.all.all", table.as_bytes());
    let kallsyms = "ffffffff9a000000 T _text\nffffffff9a000100 T schedule\n\
                    ffffffff9a000200 t do_idle\nffffffff9a000300 T _etext\n";
    let unnamed = import(vec![file.clone()]).unwrap();
    assert_eq!(rows(&unnamed, Key::Address)[0].0, "_text+0x110 ([kernel.kallsyms])");
    let profile = import(vec![file, in_memory("kallsyms", kallsyms)]).unwrap();
    assert_eq!(rows(&profile, Key::Address)[0].0, "0xffffffff9a000110 (schedule)");
    assert_eq!(rows(&profile, Key::Function), [("schedule".into(), 5), ("do_idle".into(), 2)]);
}

#[test]
fn jit_code_is_named_by_its_jo_file() {
    // A program that is linked at 0x400000 stands in for the code that was generated there.
    let nopie = DEMO.replace("callgraph", "nopie-flat").replace("demo", "demo-nopie");
    let folder = "{root}/java/{dep}/{anon:anon}";
    let files = vec![
        in_memory(
            &format!("{folder}/7.0x400000.0x40ffff/{LEAF}"),
            OWN[&format!("{nopie}/{LEAF}")].clone(),
        ),
        in_memory(&format!("{folder}/7.jo"), OWN["root/bin/demo-nopie"].clone()),
    ];
    assert_eq!(hottest(files), ("wide".into(), 784));
}

#[test]
fn lost_samples_are_counted() {
    let stat = |name, text| in_memory(&format!("callgraph/samples/current/stats/{name}"), text);
    let stats = vec![
        stat("lost_kernel", "5"),
        stat("lost_no_mapping", "2\n"),
        stat("lost_bt_no_mapping", "9"),
    ];
    assert_eq!(import([with_binaries("callgraph"), stats].concat()).unwrap().lost, 7);
}

#[test]
fn the_command_opens_current_and_offers_the_other_sessions() {
    let archive = fixture("oprofile/oparchive.tar.gz");
    let info = json(&mut profcodec("info", &archive));
    assert_eq!((&info["format"], &info["samples"]), (&"oprofile".into(), &1510.into()));
    assert_eq!(info["sessions"], serde_json::json!(["current", "previous"]));
    let previous = json(profcodec("report", &archive).args(["--session", "Previous"]));
    assert_eq!(
        (&previous["rows"][0]["name"], &previous["rows"][0]["samples"]),
        (&"wide".into(), &784.into())
    );
    let cpus = json(profcodec("report", &archive).args(["--by", "cpu"]));
    assert_eq!(
        (&cpus["rows"][0]["samples"], &cpus["rows"][1]["samples"]),
        (&1267.into(), &243.into())
    );

    let wrong = profcodec("info", &archive).args(["--session", "next"]).output().unwrap();
    assert_eq!(wrong.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&wrong.stderr).contains("the sessions are current, previous"));
}

#[test]
fn the_dump_has_every_node() {
    let archive = fixture("oprofile/oparchive.tar.gz");
    let counts = stdout(profcodec("dump", &archive).args(["--type", "count"]));
    let value = |line: &str| line.split(" value=").nth(1)?.split(' ').next()?.parse::<u64>().ok();
    assert_eq!(counts.lines().map(|line| value(line).unwrap()).sum::<u64>(), 1510);
    let all = stdout(&mut profcodec("dump", &archive));
    assert!(all.contains(" ctr_count=250000 ") && all.contains(" caller=0x"));
}
