//! Typed 32-bit handles, and the tables that they index.

use std::hash::{BuildHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use zerocopy::{Immutable, IntoBytes};

/// A handle to a row of a [`Table`] or [`Lists`].
pub trait Id: Copy {
    /// The handle of row `index`.
    fn from_index(index: usize) -> Self;
    /// The row that this handle names.
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Immutable, IntoBytes)]
        pub struct $name(pub u32);

        impl Hash for $name {
            #[inline]
            fn hash<H: Hasher>(&self, state: &mut H) {
                state.write_u32(self.0);
            }

            /// Several times faster than one id after another.
            #[inline]
            fn hash_slice<H: Hasher>(ids: &[Self], state: &mut H) {
                state.write(ids.as_bytes());
            }
        }

        impl Id for $name {
            #[inline]
            fn from_index(index: usize) -> Self {
                Self(index as u32)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// Names an [`Event`](super::Event).
    EventId,
    /// Names a [`Thread`](super::Thread).
    ThreadId,
    /// Names a [`Module`](super::Module).
    ModuleId,
    /// Names a [`Function`](super::Function).
    FunctionId,
    /// Names the functions that one address lies in: more than one where code was inlined.
    FrameId,
    /// Names a call stack.
    StackId,
    /// Names a source file in [`Lines`](super::Lines).
    FileId,
    /// Names the source lines of a stack in [`Lines`](super::Lines).
    LinesId,
}

/// Rows of `T`, named by `I`.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<I, T> {
    rows: Vec<T>,
    id: PhantomData<I>,
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Self { rows: Vec::new(), id: PhantomData }
    }
}

impl<I: Id, T> Table<I, T> {
    /// Appends a row.
    pub fn push(&mut self, row: T) -> I {
        self.rows.push(row);
        I::from_index(self.rows.len() - 1)
    }

    /// The row, if `id` is from this table.
    pub fn get(&self, id: I) -> Option<&T> {
        self.rows.get(id.index())
    }

    /// The rows in order.
    pub fn rows(&self) -> &[T] {
        &self.rows
    }

    /// Each row with its handle.
    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.rows.iter().enumerate().map(|(index, row)| (I::from_index(index), row))
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
    }
}

/// Distinct lists of `T`, stored end to end and named by `I`.
#[derive(Clone, Debug)]
pub struct Lists<I, T> {
    items: Vec<T>,
    spans: Vec<Span>,
    /// Holds the span too, which saves a cache miss on every lookup.
    by_content: HashTable<(Span, I)>,
    hasher: RandomState,
}

#[derive(Clone, Copy, Debug)]
struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    fn of<T>(self, items: &[T]) -> &[T] {
        &items[self.start as usize..self.end as usize]
    }
}

/// Without a branch for each item, so that several are compared at once.
#[inline(always)]
fn are_equal<T: Eq>(a: &[T], b: &[T]) -> bool {
    a.len() == b.len() && a.iter().zip(b).fold(true, |all, (a, b)| all & (a == b))
}

impl<I, T> Default for Lists<I, T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            spans: Vec::new(),
            by_content: HashTable::new(),
            hasher: RandomState::default(),
        }
    }
}

impl<I: Id, T: Copy + Eq + Hash> Lists<I, T> {
    /// The handle of `list`, which is stored if it is new.
    #[inline]
    pub fn intern(&mut self, list: &[T]) -> I {
        self.intern_hashed(self.hasher.hash_one(list), list)
    }

    /// The handle of each of `lists`. A lookup waits for memory three times in a row, so each step
    /// is taken for all of them together, and the waits overlap.
    pub(crate) fn intern_all<'l>(&mut self, lists: impl Iterator<Item = &'l [T]> + Clone) -> Vec<I>
    where
        T: 'l,
    {
        let hashes: Vec<_> = lists.clone().map(|list| self.hasher.hash_one(list)).collect();
        let likely = hashes.iter().map(|&hash| self.by_content.find(hash, |_| true).copied());
        let likely: Vec<_> = likely.collect();
        for (span, _) in likely.iter().flatten() {
            std::hint::black_box(self.items.get(span.start as usize).copied());
        }
        let found = lists.zip(hashes).zip(likely).map(|((list, hash), likely)| match likely {
            Some((span, id)) if are_equal(span.of(&self.items), list) => id,
            _ => self.intern_hashed(hash, list),
        });
        found.collect()
    }

    #[inline]
    fn intern_hashed(&mut self, hash: u64, list: &[T]) -> I {
        let Self { items, spans, by_content, hasher } = self;
        if let Some(&(_, id)) = by_content.find(hash, |(span, _)| are_equal(span.of(items), list)) {
            return id;
        }
        let id = I::from_index(spans.len());
        let span = Span { start: items.len() as u32, end: (items.len() + list.len()) as u32 };
        items.extend_from_slice(list);
        spans.push(span);
        by_content.insert_unique(hash, (span, id), |(span, _)| hasher.hash_one(span.of(items)));
        id
    }

    /// Stores `list` under a handle of its own, which [`Self::intern`] never gives out.
    #[inline]
    pub fn push(&mut self, list: &[T]) -> I {
        let start = self.items.len() as u32;
        self.items.extend_from_slice(list);
        self.spans.push(Span { start, end: self.items.len() as u32 });
        I::from_index(self.spans.len() - 1)
    }

    /// How many lists there are.
    pub fn count(&self) -> usize {
        self.spans.len()
    }
}

impl<I: Id, T> Index<I> for Lists<I, T> {
    type Output = [T];

    #[inline]
    fn index(&self, id: I) -> &[T] {
        self.spans[id.index()].of(&self.items)
    }
}
