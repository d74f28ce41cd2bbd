//! Small things that an adapter remembers to save a call or a mistake. A restart forgets them.

use std::{collections::BTreeMap, mem, sync::Mutex, time::Duration};

use tokio::time::Instant;

use super::Failure;
use crate::{
    events::{Millis, Refusal},
    os::lock,
};

/// Holds at least the newest `GENERATION` entries, and at most twice as many.
pub struct Memo<V>(Mutex<[BTreeMap<String, V>; 2]>);

const GENERATION: usize = 2048;

impl<V> Default for Memo<V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<V: Clone> Memo<V> {
    pub fn get(&self, key: &str) -> Option<V> {
        lock(&self.0).iter().find_map(|generation| generation.get(key)).cloned()
    }

    pub fn set(&self, key: &str, value: V) {
        let [new, old] = &mut *lock(&self.0);
        if new.len() >= GENERATION {
            *old = mem::take(new);
        }
        new.insert(key.into(), value);
    }

    pub fn forget(&self, key: &str) {
        for generation in &mut *lock(&self.0) {
            generation.remove(key);
        }
    }

    pub async fn get_or_fetch(
        &self,
        key: &str,
        fetch: impl Future<Output = Result<V, Failure>>,
    ) -> Result<V, Failure> {
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let value = fetch.await?;
        self.set(key, value.clone());
        Ok(value)
    }
}

/// Rate limits that the platform has announced, so that no call is made that it is sure to refuse.
#[derive(Default)]
pub struct Pauses(Memo<Instant>);

impl Pauses {
    const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

    pub fn pause(&self, bucket: &str, wait: Millis) {
        self.0.set(bucket, Instant::now() + Duration::from_millis(wait).min(Self::LONGEST));
    }

    pub fn check(&self, bucket: &str) -> Result<(), Failure> {
        match self.0.get(bucket).map(|until| until.saturating_duration_since(Instant::now())) {
            None | Some(Duration::ZERO) => Ok(()),
            Some(left) => {
                Err(Failure::refused(Refusal::RateLimited(left.as_millis() as Millis + 1), "rate limited"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_memo_keeps_the_newest_and_lets_the_oldest_go() {
        let memo = Memo::default();
        let count = 3 * GENERATION;
        (0..count).for_each(|n| memo.set(&n.to_string(), n));
        assert!((count - GENERATION..count).all(|n| memo.get(&n.to_string()) == Some(n)));
        assert_eq!(memo.get("0"), None);
    }
}
