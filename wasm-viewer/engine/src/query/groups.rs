//! Sums by key, for tables of millions of rows.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Keys with a value each, in the order that they were first seen.
///
/// One large hash table would wait for memory at every lookup. This has many small ones, and
/// keys that come together should share one.
pub(super) struct Groups<K, V> {
    pub(super) rows: Vec<(K, V)>,
    parts: Vec<HashTable<u32>>,
    hasher: RandomState,
}

impl<K: Hash + Eq, V: Default> Groups<K, V> {
    pub(super) fn with_capacity(rows: usize) -> Self {
        Self { rows: Vec::with_capacity(rows), parts: Vec::new(), hasher: RandomState::default() }
    }

    /// The value of `key`, which must always come with the same `part`.
    #[inline]
    pub(super) fn value(&mut self, part: usize, key: K) -> &mut V {
        let Self { rows, parts, hasher } = self;
        if parts.len() <= part {
            parts.resize_with(part + 1, HashTable::new);
        }
        let entry = parts[part].entry(
            hasher.hash_one(&key),
            |&row| rows[row as usize].0 == key,
            |&row| hasher.hash_one(&rows[row as usize].0),
        );
        let row = *entry.or_insert(rows.len() as u32).get() as usize;
        if row == rows.len() {
            rows.push((key, V::default()));
        }
        &mut rows[row].1
    }
}
