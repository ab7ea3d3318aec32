//! Our figures beside opreport's.

use std::collections::BTreeMap;

use profcodec_engine::Profile;
use profcodec_engine::profile::FunctionId;
use profcodec_engine::query::{Filter, Key, Selection, call_sites, report};

use super::{dropped, text, unpack, with_binaries};
use crate::support::{corpus, files_at, import, import_outlined, rows};

/// opreport knows nothing of inlining.
fn session(name: &str) -> Profile {
    import_outlined(with_binaries(name))
}

/// Our name for the image and symbol that end a line of opreport's.
fn our_name(line: &str) -> String {
    let last = line.split_whitespace().last().unwrap();
    match last.strip_prefix("range:") {
        Some(range) if range.ends_with("ddfff)") || line.contains("[vdso]") => "[vdso]".into(),
        Some(range) => format!("[anon {}]", range.split('-').next().unwrap()),
        None if last.starts_with('/') => format!("[{}]", last.rsplit('/').next().unwrap()),
        None => last.into(),
    }
}

fn figure(line: &str, column: usize) -> u64 {
    line.split_whitespace().nth(column).unwrap().parse().unwrap()
}

fn body(report: &str) -> impl Iterator<Item = &'static str> {
    let lines = text(&format!("reports/{report}.txt")).lines();
    lines.skip_while(|line| !line.ends_with("symbol name")).skip(1)
}

#[test]
fn functions_have_opreports_counts() {
    let (tid, cpu) = (
        |id| Filter { tids: vec![id], ..Filter::default() },
        |id| Filter { cpus: vec![id], ..Filter::default() },
    );
    for (name, column, filter) in [
        ("callgraph.l", 0, Filter::default()),
        ("nopie-flat.l", 0, Filter::default()),
        ("separated.l-merged", 0, Filter::default()),
        ("separated.l-by-tid", 0, tid(27143)),
        ("separated.l-by-tid", 2, tid(27145)),
        ("separated.l-by-cpu", 0, cpu(0)),
        ("separated.l-by-cpu", 2, cpu(1)),
    ] {
        let profile = session(name.split('.').next().unwrap());
        let ours = report(&profile, &filter, Key::Function).unwrap().rows;
        let ours: BTreeMap<_, _> = ours.into_iter().map(|row| (row.name, row.samples)).collect();
        let theirs = body(name).map(|line| (our_name(line), figure(line, column)));
        assert_eq!(ours, theirs.filter(|&(_, count)| count > 0).collect(), "{name} {column}");
        assert!(profile.warnings.is_empty(), "{:?}", profile.warnings);
    }
}

#[test]
fn arcs_have_opreports_counts() {
    for name in ["callgraph.c", "separated.c-merged"] {
        let profile = session(name.split('.').next().unwrap());
        let (mut theirs, mut caller) = (BTreeMap::new(), None);
        for line in body(name).filter(|line| !line.ends_with("[self]")) {
            match (line.chars().next(), &caller) {
                (Some('-'), _) => caller = None,
                (Some(' '), Some(caller)) => {
                    let arc = (String::clone(caller), our_name(line));
                    // Merged threads list a callee once for each, with figures in the first.
                    *theirs.entry(arc).or_default() += figure(line, 0);
                }
                (Some(' '), None) => {}
                _ => caller = Some(our_name(line)),
            }
        }
        let name_of = |id: FunctionId| profile.functions[id].name.clone();
        let mut ours: BTreeMap<_, u64> = BTreeMap::new();
        for site in call_sites(&profile, &Filter::default()) {
            *ours.entry((name_of(site.caller), name_of(site.callee))).or_default() +=
                site.cost.samples;
        }
        // opreport leaves out the calls from an image that it has no symbols for.
        assert_eq!(ours[&("[libc.so.6]".into(), "main".into())], 1290);
        ours.retain(|(caller, _), _| !caller.starts_with('['));
        assert_eq!(ours, theirs, "{name}");
    }
}

#[test]
fn arcs_give_callers_and_callees_but_no_stacks() {
    let profile = session("separated");
    let (leaf, _) =
        profile.functions.iter().find(|(_, function)| function.name == "hot_leaf").unwrap();
    let callers = |filter| -> Vec<_> {
        let selection = Selection::new(&profile, &filter);
        assert!(selection.paths().all(|(path, _)| path.len() == 1));
        let callers = selection.calls(leaf).callers.into_iter();
        callers
            .map(|call| (profile.functions[call.function].name.as_str(), call.cost.samples))
            .collect()
    };
    assert_eq!(callers(Filter::default()), [("parent_a", 134), ("parent_b", 53), ("main", 22)]);
    assert_eq!(callers(Filter { tids: vec![27145], ..Filter::default() }), [("parent_b", 53)]);
    assert_eq!(profile.sample_records, 1510);
}

#[test]
fn addresses_have_opreports_counts() {
    let details = body("nopie-flat.d").skip(1).take_while(|line| line.starts_with(' '));
    let theirs = details.map(|line| {
        let address = u64::from_str_radix(line.split_whitespace().next().unwrap(), 16).unwrap();
        (format!("{address:#x} (wide)"), figure(line, 1))
    });
    let ours = rows(&session("nopie-flat"), Key::Address).into_iter();
    let ours: BTreeMap<_, _> = ours.filter(|(name, _)| name.ends_with("(wide)")).collect();
    assert_eq!(ours, theirs.collect());
    assert_eq!(ours.values().sum::<u64>(), 784);
}

#[test]
fn offsets_are_labeled_if_the_binary_is_missing() {
    let (address_row, _) = rows(&session("nopie-flat"), Key::Address).remove(0);
    let address = u64::from_str_radix(&address_row[2..address_row.find(' ').unwrap()], 16).unwrap();
    let profile = import(dropped("sessions/nopie-flat")).unwrap();
    // The program is linked 0x400000 above its file offsets.
    let expected = format!("offset {:#x} ([demo-nopie])", address - 0x40_0000);
    assert_eq!(rows(&profile, Key::Address)[0].0, expected);
}

#[test]
fn each_public_session_adds_up_to_its_flat_files() {
    let Some(folder) = corpus("oprofile/public", "the public OProfile sessions") else { return };
    let mut totals: BTreeMap<_, u64> = BTreeMap::new();
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    for row in table.lines().skip(1).map(|row| row.split('\t').collect::<Vec<_>>()) {
        let session = row[1].split('{').next().unwrap();
        let flat = if row[1].contains("{cg}") { 0 } else { row[16].parse().unwrap() };
        *totals.entry((row[0], session)).or_default() += flat;
    }
    for ((archive, session), total) in totals {
        let files = unpack(&folder.join(archive)).into_iter();
        let files = files.filter(|(path, _)| path.starts_with(session) || path.ends_with("abi"));
        let profile =
            import(files.map(|(path, bytes)| crate::support::in_memory(&path, bytes)).collect());
        assert_eq!(profile.unwrap().sample_records, total, "{archive} {session}");
    }
    let whole = import(files_at(&folder.join("j-pet-mlem-old.tar.gz"))).unwrap();
    assert_eq!((whole.sample_records, whole.lost), (2_514_616, 0), "as in its stats folder");
}
