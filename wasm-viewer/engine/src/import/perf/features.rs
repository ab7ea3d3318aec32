//! A recording's features, from its table or from its records, and what they say about it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use profcodec::ByteOrder;
use profcodec::perf::{
    BuildIdEntry, CpuMode, Env, Feature, FeatureId, FeatureSection, HeaderBuildId, Misc,
    RawFeature, Text,
};

use super::events::Events;
use super::text;
use crate::Profile;
use crate::profile::{Environment, NumaNode, PmuMapping, Topology, Warning};

/// The distinct build ids of each path. Containers can each have their own file there.
pub(super) type BuildIds = HashMap<String, BTreeSet<Vec<u8>>>;

#[derive(Clone)]
pub(super) struct Features {
    order: ByteOrder,
    /// With their offsets.
    sections: BTreeMap<FeatureId, (u64, Vec<u8>)>,
    /// Those that came as records.
    build_ids: Vec<(Misc, HeaderBuildId<'static>, Vec<u8>)>,
}

impl Features {
    pub(super) fn new(order: ByteOrder) -> Self {
        Self { order, sections: BTreeMap::new(), build_ids: Vec::new() }
    }

    /// The first of a kind stands: the table of a file is newer than the records left in it.
    pub(super) fn insert(&mut self, id: FeatureId, offset: u64, bytes: Vec<u8>) {
        self.sections.entry(id).or_insert((offset, bytes));
    }

    pub(super) fn add_build_id(&mut self, misc: Misc, file: HeaderBuildId<'_>) {
        let HeaderBuildId { pid, bytes, len, reserved, path } = file;
        self.build_ids.push((
            misc,
            HeaderBuildId { pid, bytes, len, reserved, path: Text::default() },
            path.as_bytes().to_vec(),
        ));
    }

    pub(super) fn contains(&self, id: FeatureId) -> bool {
        self.sections.contains_key(&id)
    }

    pub(super) fn raw(&self) -> impl Iterator<Item = RawFeature<'_>> {
        self.sections.iter().map(|(&id, (offset, bytes))| RawFeature {
            id,
            bytes,
            offset: *offset,
            order: self.order,
        })
    }

    /// The features that can be decoded, their digest, and a warning for each that cannot.
    pub(super) fn decode(&self) -> (Vec<FeatureSection<'_>>, Env<'_>, Vec<Warning>) {
        let (mut sections, mut env, mut warnings) = (Vec::new(), Env::default(), Vec::new());
        for raw in self.raw() {
            match env.absorb(&raw) {
                Ok(FeatureSection { feature: Feature::BuildIds(_), tail }) if tail.len() >= 8 => {
                    let offset = raw.offset + (raw.bytes.len() - tail.len()) as u64;
                    warnings.push(Warning::new(format!(
                        "The list of build ids cannot be read from byte {offset} on."
                    )));
                }
                Ok(section) => sections.push(section),
                Err(error) => warnings
                    .push(Warning::new(format!("The {:?} feature is left out: {error}.", raw.id))),
            }
        }
        (sections, env, warnings)
    }

    fn get(&self, id: FeatureId) -> Option<Feature<'_>> {
        Some(self.raw().find(|raw| raw.id == id)?.parse(0).ok()?.feature)
    }

    pub(super) fn directory_version(&self) -> Option<u64> {
        if let Feature::DirFormat(version) = self.get(FeatureId::DIR_FORMAT)? {
            Some(version)
        } else {
            None
        }
    }

    pub(super) fn build_id_entries(&self) -> impl Iterator<Item = BuildIdEntry<'_>> {
        let in_table = if let Some(Feature::BuildIds(table)) = self.get(FeatureId::BUILD_ID) {
            table.entries
        } else {
            Default::default()
        };
        let in_records = self.build_ids.iter().map(|&(misc, file, ref path)| BuildIdEntry {
            misc,
            file: HeaderBuildId { path: Text::new(path), ..file },
            ..BuildIdEntry::default()
        });
        in_table.iter().chain(in_records)
    }

    /// Names the events that have no name yet.
    pub(super) fn name_events(&self, events: &mut Events) {
        let Some(Feature::EventDescs(descs)) = self.get(FeatureId::EVENT_DESC) else { return };
        for (event, desc) in events.all.iter_mut().zip(descs.events.iter()) {
            event.name.get_or_insert_with(|| text(desc.name));
        }
    }

    /// Fills in the profile's machine.
    pub(super) fn describe(&self, profile: &mut Profile) {
        let (_, env, warnings) = self.decode();
        profile.env = environment(&env);
        profile.topology = Topology::new(&env);
        profile.warnings.splice(0..0, warnings);
    }

    pub(super) fn environment(&self) -> Environment {
        environment(&self.decode().1)
    }

    pub(super) fn build_ids(&self) -> BuildIds {
        let mut build_ids = BuildIds::default();
        for BuildIdEntry { file, misc, .. } in self.build_id_entries() {
            if !matches!(misc.cpu_mode(), CpuMode::GuestKernel | CpuMode::GuestUser) {
                build_ids.entry(text(file.path)).or_default().insert(file.id(misc).to_vec());
            }
        }
        build_ids
    }
}

fn environment(env: &Env<'_>) -> Environment {
    let filled = |field: Option<Text>| field.map(text).filter(|text| !text.is_empty());
    let numa_nodes = env.numa_nodes.iter().map(|node| NumaNode {
        node: node.node,
        mem_total: node.mem_total,
        mem_free: node.mem_free,
        cpus: text(node.cpus),
    });
    Environment {
        hostname: filled(env.hostname),
        os_release: filled(env.os_release),
        version: filled(env.version),
        arch: filled(env.arch),
        nr_cpus_online: env.nr_cpus.map(|cpus| cpus.online),
        nr_cpus_avail: env.nr_cpus.map(|cpus| cpus.available),
        cpu_desc: filled(env.cpu_desc),
        cpuid: filled(env.cpuid),
        total_mem: env.total_mem,
        nr_cmdline: env.cmdline.len(),
        cmdline: env.cmdline.iter().map(text).collect(),
        nr_sibling_cores: env.topology.sibling_cores.len(),
        sibling_cores: env.topology.sibling_cores.iter().map(text).collect(),
        nr_sibling_threads: env.topology.sibling_threads.len(),
        sibling_threads: env.topology.sibling_threads.iter().map(text).collect(),
        nr_numa_nodes: env.numa_nodes.len(),
        numa_nodes: numa_nodes.collect(),
        nr_pmu_mappings: env.pmu_mappings.len(),
        pmu_mappings: env
            .pmu_mappings
            .iter()
            .map(|pmu| PmuMapping { kind: pmu.kind, name: text(pmu.name) })
            .collect(),
    }
}
