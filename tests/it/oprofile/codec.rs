//! Headers, keys, tables and descriptors.

use std::collections::BTreeMap;

use profcodec::oprofile::{
    Abi, AbiKey, File, Header, Histogram, Layout, Node, PathParts, Platform, Revision, SamplePath,
};
use proptest::prelude::*;

use super::{Files, OWN, text, unpack};
use crate::support::corpus;

pub(super) const PLATFORMS: [(&str, Platform); 5] = [
    ("x86_64", Platform::X86_64),
    ("i386", Platform::I386),
    ("arm", Platform::ARM),
    ("ppc", Platform::PPC),
    ("ppc64", Platform::PPC64),
];

fn layout(platform: Platform, revision: Revision) -> Layout {
    Layout::new(&platform.abi(revision)).unwrap()
}

fn stored_layout(files: &Files, path: &str) -> Option<Layout> {
    let abi = files.get(&format!("{}abi", path.split_once("samples/")?.0))?;
    Some(Layout::new(&Abi::parse(abi).unwrap()).unwrap())
}

/// The file as a line of the tables has it.
fn spell(file: &File<'_>) -> String {
    let h = file.header();
    let total: u64 = file.nodes().map(|node| u64::from(node.count)).sum();
    let line = format!(
        "{:#x} {} {} {} {} {} {} {:.3} {} {} {:#x} {:#x} {} {} {total}",
        h.version,
        file.layout().header_len(),
        h.cpu_type,
        h.ctr_event,
        h.ctr_um,
        h.ctr_count,
        h.is_kernel,
        h.cpu_speed,
        h.mtime,
        h.cg_to_is_kernel,
        h.anon_start,
        h.cg_to_anon_start,
        file.capacity(),
        file.nodes().len() + 1,
    );
    line.replace(' ', "\t")
}

fn check(files: &Files, path: &str, expected: &str) {
    let bytes = &files[path];
    let file = File::parse(bytes).unwrap();
    assert_eq!(spell(&file), expected, "{path} without its abi file");
    if let Some(layout) = stored_layout(files, path) {
        let described = File::parse_with(bytes, &layout).unwrap();
        assert_eq!(spell(&described), expected, "{path}");
        assert!(described.nodes().eq(file.nodes()), "{path}");
    }

    let parsed = SamplePath::parse(path).unwrap();
    assert_eq!(format!("{}{parsed}", PathParts::of(path).folder), path);
    assert_eq!(file.seems_to_hold_arcs(), parsed.callee.is_some(), "{path}");

    let mut replay =
        Histogram::new(vec![0xa5; bytes.len()], *file.layout(), file.header(), 128).unwrap();
    file.nodes().for_each(|node| replay.add(node.key, 1).unwrap());
    file.nodes().for_each(|node| replay.add(node.key, node.count - 1).unwrap());
    assert!(replay.as_bytes() == bytes, "replaying {path} gives other bytes");

    for (_, platform) in PLATFORMS {
        for revision in [Revision::V10, Revision::V11, Revision::V12, Revision::V13] {
            let (layout, version) = (layout(platform, revision), revision.version());
            let buffer = vec![0; layout.file_len(file.capacity()) as usize];
            let there = file.encode(buffer, layout, &Header { version, ..*file.header() }).unwrap();
            let there = File::parse(there.as_bytes()).unwrap();
            let header = Header { version: file.header().version, ..*there.header() };
            let back = there.encode(vec![0; bytes.len()], *file.layout(), &header).unwrap();
            assert!(back.as_bytes() == bytes, "{path} changes by way of {platform:?} {revision:?}");
        }
    }
}

#[test]
fn own_files_have_the_listed_headers_and_come_back_the_same() {
    let rows: Vec<_> =
        text("headers.tsv").lines().skip(1).flat_map(|row| row.split_once('\t')).collect();
    rows.iter().for_each(|(path, expected)| check(&OWN, path, expected));
    assert_eq!(rows.len(), 164);
}

#[test]
fn public_files_have_the_listed_headers_and_come_back_the_same() {
    let Some(folder) = corpus("oprofile/public", "the public OProfile files") else { return };
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let mut archives = BTreeMap::new();
    for row in table.lines().skip(1) {
        let [archive, path, expected] = row.splitn(3, '\t').collect::<Vec<_>>()[..] else {
            panic!()
        };
        check(
            archives.entry(archive).or_insert_with(|| unpack(&folder.join(archive))),
            path,
            expected,
        );
    }
    assert_eq!(table.lines().count(), 1 + 208);
}

#[test]
fn own_files_have_the_listed_keys_and_counts() {
    let mut expected: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
    for row in text("expected.tsv").lines().skip(1) {
        let [path, key, count] = row.split('\t').collect::<Vec<_>>()[..] else { panic!() };
        let key = u64::from_str_radix(&key[2..], 16).unwrap();
        expected.entry(path).or_default().push(Node { key, count: count.parse().unwrap() });
    }
    assert_eq!(expected.len(), 164);
    for (path, nodes) in expected {
        assert_eq!(File::parse(&OWN[path]).unwrap().nodes().collect::<Vec<_>>(), nodes, "{path}");
    }
}

#[test]
fn our_descriptors_are_the_stored_ones() {
    use Revision::*;
    let mut compared = 0;
    for (prefix, revision) in
        [("v10", V10), ("v10spu", V10Spu), ("v11", V11), ("v12", V12), ("v13", V13)]
    {
        for (name, platform) in PLATFORMS {
            let path = format!("cross/{prefix}-{name}/abi");
            if OWN.contains_key(&path) {
                assert_eq!(platform.abi(revision).to_string().trim(), text(&path).trim(), "{path}");
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 22);
}

#[test]
fn a_wrong_descriptor_is_refused_or_changes_nothing() {
    let cross = || OWN.keys().filter(|path| path.starts_with("cross/"));
    let sample_files = || cross().filter(|path| !path.ends_with("/abi"));
    let mut refused = 0;
    for layout in cross().flat_map(|abi| stored_layout(&OWN, &abi.replace("/abi", "/samples/"))) {
        for path in sample_files() {
            let truth = File::parse(&OWN[path]).unwrap();
            match File::parse_with(&OWN[path], &layout) {
                Ok(file) => assert_eq!(spell(&file), spell(&truth), "{path} by {layout:?}"),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > 10_000, "{refused}");
}

#[test]
fn a_descriptor_of_no_known_machine_is_followed() {
    let mut abi = Platform::PPC.abi(Revision::V13);
    use AbiKey::*;
    for (key, value) in
        [(NodeValue, 0), (NodeNext, 4), (NodeKey, 16), (SizeofNode, 24), (CtrUm, 28)]
    {
        abi.set(key, Some(value));
    }
    let (layout, header) = (Layout::new(&abi).unwrap(), Header { ctr_um: 9, ..Header::default() });
    let mut table = Histogram::new([0; 216], layout, &header, 4).unwrap();
    table.add(0x1122, 7).unwrap();
    let bytes = table.as_bytes();
    assert_eq!((bytes[31], bytes[128 + 3], &bytes[128 + 22..128 + 24]), (9, 7, &[0x11, 0x22][..]));
    let file = File::parse_with(bytes, &layout).unwrap();
    assert_eq!((file.header(), file.node(0)), (&header, Some(Node { key: 0x1122, count: 7 })));
}

#[test]
fn a_field_without_a_place_is_refused_and_not_dropped() {
    let header = Header { spu_profile: 1, ..Header::default() };
    let error =
        Histogram::new([0; 200], layout(Platform::PPC64, Revision::V13), &header, 4).unwrap_err();
    assert_eq!(error.what, "spu_profile");
}

fn small_file() -> &'static [u8] {
    OWN.iter().find(|(path, _)| path.starts_with("cross/v11-ppc/samples")).unwrap().1
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = small_file();
    (0..bytes.len()).for_each(|len| assert!(File::parse(&bytes[..len]).is_err(), "{len}"));
    let error = File::parse(&bytes[..1000]).unwrap_err().to_string();
    assert_eq!(error, "at byte 0, the file is cut short: it needs 2680 bytes");
}

proptest! {
    #[test]
    fn damage_to_a_file_or_its_descriptor_cannot_panic(
        changes in prop::collection::vec((0..140usize, any::<u8>()), 0..4),
        keys in prop::collection::vec((prop::sample::select(AbiKey::ALL), prop::option::of(0..100u16)), 0..3),
    ) {
        let (mut bytes, mut abi) = (small_file().to_vec(), Platform::PPC.abi(Revision::V11));
        changes.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        keys.into_iter().for_each(|(key, value)| abi.set(key, value));
        let described = Layout::new(&abi).and_then(|layout| File::parse_with(&bytes, &layout));
        for file in [File::parse(&bytes), described].into_iter().flatten() {
            let copy = file.encode(vec![0; bytes.len()], *file.layout(), file.header()).unwrap();
            // The copy has clean padding, which can show that the descriptor was wrong.
            if let Ok(copy) = File::parse_with(copy.as_bytes(), file.layout()) {
                prop_assert!(copy.nodes().eq(file.nodes()));
            }
        }
    }
}
