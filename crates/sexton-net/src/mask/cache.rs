//! Caches masks, because building one takes longer than the HTTP step that uses it.

use std::sync::Arc;

use super::Mask;

#[derive(Default)]
pub struct MaskCache(parking_lot::Mutex<foldhash::HashMap<String, Arc<Mask>>>);

impl MaskCache {
    const MOST: usize = 256;
    /// The cache is emptied when its secrets total more bytes than this. A mask is far larger than
    /// its secrets.
    const LARGEST: usize = 256 << 10;

    pub fn get<'a>(&self, secrets: impl Iterator<Item = &'a str>) -> Arc<Mask> {
        let secrets: Vec<_> = secrets.collect();
        // No secret holds a NUL.
        let key = secrets.join("\0");
        if let Some(mask) = self.0.lock().get(&key) {
            return mask.clone();
        }
        let mask = Arc::new(Mask::new(secrets));
        let mut kept = self.0.lock();
        if kept.len() >= Self::MOST || kept.keys().map(String::len).sum::<usize>() > Self::LARGEST {
            kept.clear();
        }
        kept.insert(key, mask.clone());
        mask
    }
}
