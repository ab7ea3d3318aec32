//! `kallsyms` files and JIT maps, as people save them and as damage leaves them.

use profcodec::perf::{CpuMode, Mmap};
use profcodec_engine::query::Key;

use super::made_up::{at, attr, map, recording};
use crate::support::{Damage, import, in_memory, rows};

const KERNEL: u64 = 0xffff_ffff_9a00_0000;
const KALLSYMS: &str = "\
ffffffff9a000000 T _text
ffffffff9a000100 T first
ffffffff9a000200 t second
ffffffff9a000300 t third
ffffffff9a000400 T _etext
";
const JIT_MAP: &str = "7f000100 100 first\n7f000200 100 second\n7f000300 a0 third\n";
const NAMES: [&str; 3] = ["first", "second", "third"];

/// What a list like `whole` calls the three functions, each of which has a sample.
fn names(whole: &str, list: impl Into<Vec<u8>>) -> Vec<String> {
    let (mode, map, name) = match whole {
        KALLSYMS => {
            let map = map("[kernel.kallsyms]_text", KERNEL, 0x400, KERNEL);
            (CpuMode::Kernel, Mmap { pid: -1, ..map }, "kallsyms")
        }
        _ => (CpuMode::User, map("//anon", 0x7f00_0000, 0x1000, 0), "perf-1.map"),
    };
    let samples = [0x110, 0x210, 0x310].map(|offset| at(map.start + offset));
    let recording = recording("x86_64", attr(), mode, &[map], &samples);
    let rows = rows(&import(vec![recording, in_memory(name, list)]).unwrap(), Key::Function);
    assert_eq!(rows.iter().map(|row| row.1).sum::<u64>(), 3);
    let mut names = Vec::from_iter(rows.into_iter().map(|row| row.0));
    names.retain(|name| !name.starts_with('['));
    names.sort();
    names
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    for whole in [KALLSYMS, JIT_MAP] {
        let windows = format!("\u{feff}{}", whole.replace('\n', "\r\n"));
        let forms: [Vec<u8>; 5] = [
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.into(),
            whole.replace('\n', "\r").into(),
            format!("# cat list\n\n{}", whole.replace('\n', " \n\n")).into(),
            whole.replace("7f", "0X7F").trim_end().into(),
        ];
        for form in forms {
            assert_eq!(names(whole, &form[..]), NAMES, "{}", form.escape_ascii());
        }
    }
}

#[test]
fn a_cut_list_keeps_the_functions_before_the_cut_and_stretches_none() {
    for (whole, lines_for_one) in [(KALLSYMS, 3), (JIT_MAP, 1)] {
        for len in 0..whole.len() {
            let (cut, names) = (&whole[..len], names(whole, &whole[..len]));
            let kept = (cut.matches('\n').count() + 1).saturating_sub(lines_for_one);
            assert!(NAMES[..kept].iter().all(|name| names.contains(&name.to_string())), "{cut}");
            assert!(names.len() <= kept + 1, "{cut}");
        }
    }
    assert_eq!(names(KALLSYMS, &KALLSYMS[..KALLSYMS.find("cond").unwrap()]), ["first"]);
}

#[test]
fn a_corrupted_list_costs_no_sample() {
    let mut damage = Damage::default();
    for whole in [KALLSYMS, JIT_MAP] {
        let named = (0..200).filter(|_| !names(whole, damage.corrupt(whole.into())).is_empty());
        assert!(named.count() > 10);
    }
}
