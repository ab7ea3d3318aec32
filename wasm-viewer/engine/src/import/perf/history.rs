//! Replays forks, execs, renames and mappings in time order, and then answers for any moment:
//! what was this thread called, and what did its process have mapped?

use std::ops::Range;

use foldhash::HashMap;
use profcodec::perf::Fork;

use super::address_space::{AddressSpace, Mapping};
use crate::profile::Thread;
use crate::symbols::ImageId;

/// When a record was written, by either measure.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub(super) time_ns: u64,
    pub(super) samples_before: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Owner {
    Kernel,
    Process(i32),
}

#[derive(Clone, Debug)]
pub(super) enum Change {
    /// `image` is a position in the recording's images; `None` unmaps.
    Map {
        owner: Owner,
        addresses: Range<u64>,
        offset: u64,
        image: Option<usize>,
    },
    Name {
        pid: i32,
        tid: i32,
        name: String,
        is_exec: bool,
    },
    Fork {
        fork: Fork,
        copies_mappings: bool,
    },
}

/// One state of one address space. Equal ids have equal mappings, so they key caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct StateId(pub(super) u32);

/// Addresses that lie in one mapping, or in none.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Region {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) image: Option<ImageId>,
    /// What to add to an address for its offset in the image.
    pub(super) to_offset: u64,
}

impl Region {
    #[inline]
    pub(super) fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

/// Nothing is mapped.
const EMPTY: StateId = StateId(0);

/// What held at each moment: each entry lasts until the next.
struct Timeline<T>(Vec<(u64, T)>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Timeline<T> {
    /// The position of the entry at `when`. Narrows `valid` to the moments that share it.
    fn position(&self, when: u64, valid: &mut Range<u64>) -> Option<usize> {
        let next = self.0.partition_point(|&(start, _)| start <= when);
        valid.end = self.0.get(next).map_or(valid.end, |&(start, _)| start.min(valid.end));
        next.checked_sub(1).inspect(|&index| valid.start = valid.start.max(self.0[index].0))
    }

    fn at(&self, when: u64, valid: &mut Range<u64>) -> Option<&T> {
        self.position(when, valid).map(|index| &self.0[index].1)
    }

    fn last(&self) -> Option<&T> {
        self.0.last().map(|(_, value)| value)
    }
}

/// A thread from its fork on. Its id may later be given to another.
#[derive(Default)]
struct Life {
    names: Timeline<String>,
}

/// A thread under one name, told from all others without a look at what came later.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ThreadKey {
    pid: i32,
    tid: i32,
    name: String,
    /// When it and its process were forked; 0 if before the recording.
    born: u64,
    leader_born: u64,
}

#[derive(Default)]
struct Space {
    mappings: AddressSpace,
    /// What it had when it was forked.
    inherited: StateId,
    owner: Option<i32>,
}

pub(super) struct History {
    by_time: bool,
    spaces: Vec<Space>,
    /// The space and version of each [`StateId`].
    states: Vec<(usize, u32)>,
    kernel: Timeline<StateId>,
    processes: HashMap<i32, Timeline<StateId>>,
    threads: HashMap<i32, Timeline<Life>>,
}

impl History {
    pub(super) fn new(by_time: bool) -> Self {
        Self {
            by_time,
            spaces: vec![Space::default()],
            states: vec![(0, 0)],
            kernel: Timeline::default(),
            processes: HashMap::default(),
            threads: HashMap::default(),
        }
    }

    /// The measure of `moment` that this history is ordered by.
    #[inline]
    pub(super) fn when(&self, moment: Moment) -> u64 {
        if self.by_time { moment.time_ns } else { moment.samples_before }
    }

    /// Changes must come in order. `declare` gives the image at a position.
    pub(super) fn apply(
        &mut self,
        when: u64,
        change: Change,
        declare: impl FnOnce(usize) -> ImageId,
    ) {
        match change {
            Change::Map { owner, addresses, offset, image } => {
                self.map(when, owner, Mapping { addresses, offset, image: image.map(declare) });
            }
            Change::Name { pid, tid, name, is_exec } => {
                if is_exec {
                    self.processes.entry(pid).or_default().0.push((when, EMPTY));
                }
                let lives = &mut self.threads.entry(tid).or_default().0;
                if lives.is_empty() {
                    lives.push((0, Life::default()));
                }
                lives
                    .last_mut()
                    .into_iter()
                    .for_each(|(_, life)| life.names.0.push((when, name.clone())));
            }
            Change::Fork { fork, copies_mappings } => {
                let name = self
                    .threads
                    .get(&fork.ptid)
                    .and_then(|lives| lives.last()?.names.last().cloned());
                let life =
                    Life { names: Timeline(name.map(|name| (when, name)).into_iter().collect()) };
                self.threads.entry(fork.tid).or_default().0.push((when, life));
                if fork.pid != fork.ppid && fork.pid == fork.tid {
                    let parent = self
                        .processes
                        .get(&fork.ppid)
                        .and_then(Timeline::last)
                        .filter(|_| copies_mappings);
                    let state = parent.copied().unwrap_or(EMPTY);
                    self.processes.entry(fork.pid).or_default().0.push((when, state));
                }
            }
        }
    }

    fn map(&mut self, when: u64, owner: Owner, mapping: Mapping) {
        let (timeline, pid) = match owner {
            Owner::Kernel => (&mut self.kernel, None),
            Owner::Process(pid) => (self.processes.entry(pid).or_default(), Some(pid)),
        };
        let current = timeline.last().copied().unwrap_or(EMPTY);
        let (mut space, version) = self.states[current.0 as usize];
        // A child shares its parent's state until it maps something itself.
        if current == EMPTY
            || self.spaces[space].owner != pid
            || self.spaces[space].mappings.latest_version() != version
        {
            space = self.spaces.len();
            self.spaces.push(Space {
                mappings: AddressSpace::default(),
                inherited: current,
                owner: pid,
            });
        }
        let mappings = &mut self.spaces[space].mappings;
        mappings.push(mapping);
        timeline.0.push((when, StateId(self.states.len() as u32)));
        self.states.push((space, mappings.latest_version()));
    }

    /// The state of `owner`'s mappings at `when`. Narrows `valid` to the moments that share it.
    pub(super) fn state(&self, owner: Owner, when: u64, valid: &mut Range<u64>) -> StateId {
        let timeline = match owner {
            Owner::Kernel => Some(&self.kernel),
            Owner::Process(pid) => self.processes.get(&pid),
        };
        timeline.and_then(|timeline| timeline.at(when, valid)).copied().unwrap_or(EMPTY)
    }

    /// The thread as it was at `when`. Narrows `valid` to the moments that share its name.
    pub(super) fn thread(
        &self,
        pid: i32,
        tid: i32,
        when: u64,
        valid: &mut Range<u64>,
    ) -> ThreadKey {
        let (own, leader) = (self.life(tid, when, valid), self.life(pid, when, valid));
        let name = own.and_then(|(_, life)| life.names.at(when, valid).cloned());
        let [born, leader_born] = [own, leader].map(|life| life.map_or(0, |&(born, _)| born));
        ThreadKey { pid, tid, name: name.unwrap_or_else(|| unnamed(tid)), born, leader_born }
    }

    /// The thread with the last names that it and its process had, once every change is applied.
    pub(super) fn with_last_names(&self, key: ThreadKey) -> Thread {
        let ThreadKey { pid, tid, name, born, leader_born } = key;
        let last_name = |tid, born| {
            let life = self.life(tid, born, &mut (0..u64::MAX));
            life.and_then(|(_, life)| life.names.last().cloned()).unwrap_or_else(|| unnamed(tid))
        };
        let (final_name, process_name) = (last_name(tid, born), last_name(pid, leader_born));
        Thread { pid, tid, name, final_name, process_name }
    }

    fn life(&self, tid: i32, when: u64, valid: &mut Range<u64>) -> Option<&(u64, Life)> {
        let lives = self.threads.get(&tid)?;
        lives.position(when, valid).map(|index| &lives.0[index])
    }

    /// What is mapped at `address`, and around it.
    #[inline(never)]
    pub(super) fn region(&self, mut state: StateId, address: u64) -> Region {
        let (mut alike, mut found) = (0..u64::MAX, None);
        while state != EMPTY && found.is_none() {
            let (space, version) = self.states[state.0 as usize];
            found = self.spaces[space].mappings.find(address, version, &mut alike);
            state = self.spaces[space].inherited;
        }
        let found = found.filter(|mapping| mapping.image.is_some());
        Region {
            start: alike.start,
            end: alike.end,
            image: found.and_then(|mapping| mapping.image),
            to_offset: found.map_or(0, |it| it.offset.wrapping_sub(it.addresses.start)),
        }
    }
}

fn unnamed(tid: i32) -> String {
    if tid == 0 { "swapper".into() } else { format!(":{tid}") }
}
