//! Feature sections, and the topology that they describe.

use profcodec::ByteOrder;
use profcodec::perf::*;

use crate::bytes::{Bytes, ORDERS};

fn raw(id: u64, bytes: &Bytes) -> RawFeature<'_> {
    RawFeature { id: FeatureId(id), bytes: &bytes.bytes, offset: 0, order: bytes.order }
}

/// Decodes the feature, and checks that it encodes back and that no cut of it can cause a panic.
#[track_caller]
fn decoded(id: u64, bytes: &Bytes, cpu_count: u32) -> Feature<'_> {
    let section = raw(id, bytes).parse(cpu_count).unwrap();
    let mut buffer = vec![0xaa; bytes.bytes.len()];
    assert_eq!(section.emit(bytes.order, &mut buffer), Ok(buffer.len()));
    assert_eq!((&buffer, section.tail), (&bytes.bytes, &[][..]));
    (0..buffer.len()).for_each(|len| {
        _ = RawFeature { bytes: &buffer[..len], ..raw(id, bytes) }.parse(cpu_count)
    });
    section.feature
}

/// Four CPUs: two dies of socket 1, then two of socket 0. Every core has the id 7.
fn topology(order: ByteOrder, revision: u32) -> Bytes {
    let mut bytes = Bytes::new(order)
        .u32s(&[2])
        .strings(&["0-1", "2,3"])
        .u32s(&[4])
        .strings(&["0", "1", "2", "3"]);
    if revision >= 2 {
        bytes = bytes.u32s(&[7, 1, 7, 1, 7, 0, 7, 0]);
    }
    if revision >= 3 {
        bytes = bytes.u32s(&[4]).strings(&["0", "1", "2", "3"]).u32s(&[0, 1, 0, 1]);
    }
    bytes
}

#[test]
fn the_length_of_the_topology_tells_its_revision() {
    let expected = [
        ["S0 S0 S1 S1", "- - - -", "S0-C0 S0-C1 S1-C2 S1-C3"],
        ["S1 S1 S0 S0", "- - - -", "S1-C7 S1-C7 S0-C7 S0-C7"],
        ["S1 S1 S0 S0", "S1-D0 S1-D1 S0-D0 S0-D1", "S1-D0-C7 S1-D1-C7 S0-D0-C7 S0-D1-C7"],
    ];
    for order in ORDERS {
        for (revision, expected) in (1..).zip(expected) {
            let (counts, bytes, mut env) =
                (Bytes::new(order).u32s(&[4, 3]), topology(order, revision), Env::default());
            decoded(13, &bytes, 4);
            env.absorb(&raw(7, &counts)).and_then(|_| env.absorb(&raw(13, &bytes))).unwrap();
            let names = |by| {
                (0..4)
                    .map(|cpu| env.aggregate(cpu, by).map_or("-".into(), |id| id.to_string()))
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            assert_eq!(
                [Aggregation::Socket, Aggregation::Die, Aggregation::Core].map(names),
                expected
            );
            assert_eq!(env.aggregate(4, Aggregation::Socket), None);
        }
    }
}

#[test]
fn a_cache_is_named_by_its_first_cpu_and_a_node_by_itself() {
    let new = || Bytes::new(ByteOrder::Little);
    let (counts, cpus) = (new().u32s(&[4, 4]), topology(ByteOrder::Little, 3));
    let caches = new().u32s(&[1, 1, 3, 64, 8, 8]).strings(&["Unified", "32M", "2-3"]);
    let nodes = new().u32s(&[1, 5]).u64s(&[100, 50]).strings(&["1,3"]);
    let mut env = Env::default();
    for (id, bytes) in [(7, &counts), (13, &cpus), (14, &nodes), (20, &caches)] {
        env.absorb(&raw(id, bytes)).unwrap();
    }
    let name = |cpu, by| env.aggregate(cpu, by).map(|id| id.to_string());
    assert_eq!(name(3, Aggregation::Cache(3)).unwrap(), "S0-D1-L3-ID2");
    assert_eq!(name(3, Aggregation::Node).unwrap(), "N5");
    assert_eq!(name(3, Aggregation::Global).unwrap(), "all");
    assert_eq!([name(2, Aggregation::Node), name(3, Aggregation::Cache(2))], [None, None]);
}

#[test]
fn aggregation_ids_sort_by_node_socket_die_cache_core_and_thread() {
    let none = AggrCpuId::default();
    let rising = [
        none,
        AggrCpuId { cpu: Some(9), ..none },
        AggrCpuId { thread: Some(8), ..none },
        AggrCpuId { core: Some(7), ..none },
        AggrCpuId { cache: Some(6), ..none },
        AggrCpuId { cache_level: Some(3), ..none },
        AggrCpuId { die: Some(2), ..none },
        AggrCpuId { socket: Some(1), ..none },
        AggrCpuId { node: Some(0), ..none },
    ];
    assert!(rising.is_sorted_by(|a, b| a < b));
}

#[test]
fn sections_follow_the_code_where_the_format_document_is_wrong() {
    for order in ORDERS {
        let new = || Bytes::new(order);
        let memory = new().u64s(&[1, 4096, 1, 0, 64, 64, 0xff]);
        let Feature::MemTopology(memory) = decoded(22, &memory, 0) else { panic!() };
        assert_eq!(memory.nodes.get(0).unwrap().bitmap, Words::new(&[0xff]));

        let types = new().u32s(&[1, 42, 3]).raw(b"btf");
        assert_eq!(
            decoded(26, &types, 0),
            Feature::BpfTypes(List::new(&[BpfTypes { id: 42, data: b"btf" }]))
        );

        let caps = new().u32s(&[1, 1]).strings(&["branches", "32", "cpu_core"]);
        let capabilities = [Capability { name: "branches".into(), value: "32".into() }];
        assert_eq!(
            decoded(31, &caps, 0),
            Feature::PmuCaps(List::new(&[PmuCaps {
                capabilities: capabilities[..].into(),
                pmu: "cpu_core".into()
            }]))
        );

        for (version, strings) in [(16, &["3", "0-1"][..]), (17, &["SMT", "3", "0-1"])] {
            let bytes = new().u32s(&[version, 1, 0, 1, 0]).strings(strings);
            let Feature::CpuDomains(domains) = decoded(32, &bytes, 0) else { panic!() };
            let domain = domains.cpus.get(0).unwrap().domains.get(0).unwrap();
            assert_eq!(
                (domain.name, domain.cpus),
                ((version == 17).then_some("SMT".into()), "0-1".into())
            );
        }
    }
}

#[test]
fn a_build_id_table_without_pids_is_told_by_the_kernels_name() {
    let entry = |bytes: Bytes, misc, path| {
        bytes.u32s(&[0]).u16s(&[misc, 96]).padded("id", 24).padded(path, 64)
    };
    let bytes = entry(entry(Bytes::new(ByteOrder::Little), 2, "/bin/sh"), 1, "[kernel.kallsyms]");
    let Feature::BuildIds(table) = decoded(2, &bytes, 0) else { panic!() };
    let files: Vec<_> = table
        .entries
        .iter()
        .map(|entry| (entry.file.path.to_str().unwrap(), entry.file.bytes[0]))
        .collect();
    assert_eq!(files, [("/bin/sh", b'i'), ("[kernel.kallsyms]", b'i')]);
}

#[test]
fn unknown_features_survive_and_an_empty_one_is_not_mistaken_for_a_newer_kind() {
    let hiperf = Bytes::new(ByteOrder::Little).raw(b"anything");
    assert_eq!(
        raw(192, &hiperf).parse(0),
        Ok(FeatureSection { feature: Feature::Other(FeatureId(192)), tail: b"anything" })
    );
    // perf 6.x ends the features of a pipe with an empty 32, which 7.x gave to CPU_DOMAIN_INFO.
    assert_eq!(
        decoded(32, &Bytes::new(ByteOrder::Little), 0),
        Feature::Other(FeatureId::CPU_DOMAIN_INFO)
    );
    // hiperf counts no available CPUs.
    assert!(raw(13, &topology(ByteOrder::Little, 2)).parse(0).is_ok());
}
