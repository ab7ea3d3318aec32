//! Tables of cost by CPU, core, die, socket or node.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Cost, Filter, Report, Row};
use crate::profile::{CpuGroup, Format};
use crate::{Error, Profile, Result};

pub(super) fn by_cpus(profile: &Profile, filter: &Filter, by: CpuGroup) -> Result<Report> {
    if let Some(event) = profile.events.get(filter.event).filter(|event| !event.has_cpu) {
        let remedy = match event.counter {
            _ if profile.format == Format::Oprofile => "`operf --separate-cpu`",
            _ if profile.format == Format::Fb => "no FB file",
            Some(_) => "`perf stat record -a`",
            None => "`perf record --sample-cpu` or `-a`",
        };
        let name = &event.name;
        return Err(Error::Unavailable(format!(
            "{name} was recorded without the CPU; {remedy} records it"
        )));
    }
    let mut by_cpu: HashMap<u32, Cost> = HashMap::default();
    filter.for_each(profile, |sample| *by_cpu.entry(sample.cpu).or_default() += sample.into());

    let mut report = Report::default();
    let mut groups: BTreeMap<_, Cost> = BTreeMap::new();
    for (cpu, cost) in BTreeMap::from_iter(by_cpu) {
        *groups
            .entry(
                profile.topology.group(cpu, by).ok_or_else(|| unplaced(profile.format, cpu, by))?,
            )
            .or_default() += cost;
        report.total += cost;
    }
    report.rows.extend(groups.into_iter().map(|(group, cost)| Row {
        id: group.cpu.filter(|_| by == CpuGroup::Cpu).map(u32::cast_signed),
        ..Row::named(group.to_string()).costing(cost, cost)
    }));
    Ok(report)
}

fn unplaced(format: Format, cpu: u32, by: CpuGroup) -> Error {
    if format == Format::Oprofile {
        return Error::Unavailable("OProfile does not record which CPUs belong together".into());
    }
    let (group, source) = match by {
        CpuGroup::Die => ("die", "from version 5.3, on x86-64 and s390"),
        CpuGroup::Node => ("NUMA node", "on a kernel with NUMA support"),
        CpuGroup::Socket => ("socket", "when it ends normally"),
        CpuGroup::Core | CpuGroup::Cpu => ("core", "when it ends normally"),
    };
    Error::Unavailable(format!(
        "the file does not say which {group} CPU {cpu} is in; `perf record -o FILE` stores that {source}"
    ))
}
