//! Bounded memories, so that state does not grow with the log.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

/// A map that forgets its oldest key when it holds more than `MOST`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recent<K: Ord, V, const MOST: usize> {
    entries: BTreeMap<K, V>,
    order: VecDeque<K>,
}

impl<K: Ord, V, const MOST: usize> Default for Recent<K, V, MOST> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), order: VecDeque::new() }
    }
}

impl<K: Ord + Clone, V: Default, const MOST: usize> Recent<K, V, MOST> {
    pub fn contains(&self, key: &K) -> bool {
        self.entries.contains_key(key)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.entries.get_mut(key)
    }

    pub fn remember(&mut self, key: K) -> &mut V {
        if !self.contains(&key) {
            self.order.push_back(key.clone());
            if self.order.len() > MOST
                && let Some(oldest) = self.order.pop_front()
            {
                self.entries.remove(&oldest);
            }
        }
        self.entries.entry(key).or_default()
    }
}

/// Adds to a list that keeps only its newest `most` items.
pub fn push_bounded<T>(list: &mut VecDeque<T>, item: T, most: usize) {
    if list.len() >= most {
        list.pop_front();
    }
    list.push_back(item);
}

/// FNV-1a. It is part of the stored state, so it must never change, which `std`'s hashers may.
pub fn fingerprint(text: &str) -> u64 {
    fingerprint_of(text.bytes())
}

pub fn fingerprint_of(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
