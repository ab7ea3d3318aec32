//! The counters of `perf stat record`, which arrive as running totals, a round at a time.

use foldhash::HashMap;
use profcodec::perf::{Body, CpuMap, Stat, Update};

use super::events::Events;
use super::text;
use crate::Profile;
use crate::profile::{Counter, EventId, Id, Sample, Thread};
use crate::symbols::Symbolizer;

#[derive(Default)]
pub(super) struct Counters {
    cpus: Vec<Option<u32>>,
    threads: Vec<(i32, String)>,
    settings: HashMap<usize, Settings>,
    /// Each with its event and the number of its round.
    readings: Vec<(usize, usize, Stat)>,
    round_ends_ns: Vec<u64>,
}

#[derive(Clone, Default)]
struct Settings {
    unit: String,
    scale: Option<f64>,
    /// If it counts on other CPUs than the rest, as the counters of a memory controller do.
    cpus: Option<Vec<Option<u32>>>,
}

fn list(map: &CpuMap<'_>) -> Vec<Option<u32>> {
    let mut cpus = Vec::new();
    map.for_each(|cpu| cpus.push(cpu));
    cpus
}

impl Counters {
    pub(super) fn note(&mut self, body: &Body<'_>, events: &Events) {
        match body {
            Body::CpuMap(map) => self.cpus = list(map),
            Body::ThreadMap(map) => {
                self.threads = map
                    .threads
                    .iter()
                    .map(|thread| (thread.pid as i32, text(thread.name)))
                    .collect()
            }
            Body::Stat(stat) => self.readings.extend(
                events.with_id(stat.id).map(|event| (event, self.round_ends_ns.len(), *stat)),
            ),
            Body::StatRound(round) => self.round_ends_ns.push(round.time_ns),
            _ => {}
        }
    }

    pub(super) fn update(&mut self, event: usize, update: Update<'_>) {
        let settings = self.settings.entry(event).or_default();
        match update {
            Update::Unit(unit) => settings.unit = text(unit),
            Update::Scale(scale) => settings.scale = Some(scale),
            Update::Cpus(map) => settings.cpus = Some(list(&map)),
            Update::Name(_) | Update::Unknown(_) => {}
        }
    }

    /// Adds a row for what each counter gained in each round.
    pub(super) fn add_to(
        &self,
        profile: &mut Profile,
        events: &Events,
        symbolizer: &mut Symbolizer<'_>,
    ) {
        if self.readings.is_empty() {
            return;
        }
        let marker = symbolizer.marker(profile, "[all code]");
        let stack = profile.stacks.intern(&[marker]);
        let (mut threads, mut previous) = (HashMap::default(), HashMap::default());
        let mut times_ns: HashMap<usize, (f64, f64)> = HashMap::default();
        for &(index, round, stat) in &self.readings {
            // As in `perf stat report`, readings after the last round belong to no interval.
            let Some(&time_ns) =
                self.round_ends_ns.get(round).or(self.round_ends_ns.is_empty().then_some(&0))
            else {
                break;
            };
            let before = previous
                .insert((index, stat.cpu_index, stat.thread_index), stat)
                .unwrap_or_default();
            let value = stat.value.saturating_sub(before.value);
            let enabled_ns = stat.time_enabled_ns.saturating_sub(before.time_enabled_ns);
            let running_ns = stat.time_running_ns.saturating_sub(before.time_running_ns);
            // Events take turns when there are too few hardware counters.
            let scaled = (u128::from(value) * u128::from(enabled_ns))
                .checked_div(running_ns.into())
                .unwrap_or_default();
            let times_ns = times_ns.entry(index).or_default();
            *times_ns = (times_ns.0 + enabled_ns as f64, times_ns.1 + running_ns as f64);

            let cpus = self
                .settings
                .get(&index)
                .and_then(|settings| settings.cpus.as_ref())
                .unwrap_or(&self.cpus);
            let cpu = cpus.get(stat.cpu_index as usize).copied().flatten();
            let thread = *threads
                .entry(stat.thread_index)
                .or_insert_with(|| profile.threads.push(self.thread(stat.thread_index)));

            let weight = scaled.try_into().unwrap_or(u64::MAX);
            let event = &mut profile.events[EventId::from_index(index)];
            event.has_cpu = cpu.is_some();
            event.samples.push(Sample {
                lines: Default::default(),
                time_ns,
                thread,
                cpu: cpu.unwrap_or_default(),
                stack,
                leaf_offset: 0,
                count: 0,
                weight,
            });
        }
        for (index, (enabled_ns, running_ns)) in times_ns {
            let Settings { unit, scale, .. } =
                self.settings.get(&index).cloned().unwrap_or_default();
            let event = &mut profile.events[EventId::from_index(index)];
            let running_share = if enabled_ns > 0.0 { running_ns / enabled_ns } else { 0.0 };
            event.counter = Some(Counter {
                scale: scale.filter(|scale| scale.is_finite()).unwrap_or(1.0),
                unit,
                running_share,
            });
            (event.unit, event.has_time, event.has_stacks) =
                (events.all[index].counted_unit(), true, false);
        }
    }

    fn thread(&self, index: u32) -> Thread {
        let (tid, name) = match self.threads.get(index as usize) {
            Some((tid, name)) if *tid >= 0 => {
                (*tid, if name.is_empty() { format!(":{tid}") } else { name.clone() })
            }
            _ => (-1, "all threads".into()),
        };
        Thread { pid: tid, tid, final_name: name.clone(), process_name: name.clone(), name }
    }
}
