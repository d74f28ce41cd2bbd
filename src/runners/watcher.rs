//! One file watcher for all conversations. If it cannot be had, a pane's output still prompts each look.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use notify::{EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::os::lock;

struct Interest {
    folder: PathBuf,
    /// With none, any file in the folder.
    file: Option<PathBuf>,
    bell: Arc<Notify>,
}

#[derive(Default)]
pub struct FileWatcher {
    watcher: Mutex<Option<RecommendedWatcher>>,
    interests: Arc<Mutex<Vec<Interest>>>,
}

impl FileWatcher {
    /// From now on `bell` rings for these alone.
    pub fn set(&self, bell: &Arc<Notify>, folder: Option<&Path>, files: &[PathBuf]) {
        let interest = |folder: &Path, file: Option<&Path>| {
            let folder = folder.canonicalize().ok()?;
            Some(Interest {
                file: file.and_then(Path::file_name).map(|name| folder.join(name)),
                folder,
                bell: bell.clone(),
            })
        };
        let of_files = files.iter().filter_map(|file| interest(file.parent()?, Some(file)));
        let wanted: Vec<_> =
            folder.and_then(|folder| interest(folder, None)).into_iter().chain(of_files).collect();

        let (added, removed): (Vec<_>, Vec<_>) = {
            let mut interests = lock(&self.interests);
            let holds = |interests: &[Interest], folder: &PathBuf| {
                interests.iter().any(|other| other.folder == *folder)
            };
            let added =
                wanted.iter().map(|new| new.folder.clone()).filter(|new| !holds(&interests, new)).collect();
            let old: Vec<_> = interests.extract_if(.., |old| Arc::ptr_eq(&old.bell, bell)).collect();
            interests.extend(wanted);
            (added, old.into_iter().map(|old| old.folder).filter(|old| !holds(&interests, old)).collect())
        };
        let mut watcher = lock(&self.watcher);
        if watcher.is_none() && !added.is_empty() {
            *watcher =
                self.start().inspect_err(|error| tracing::warn!("files cannot be watched: {error}")).ok();
        }
        let Some(watcher) = watcher.as_mut() else { return };
        for folder in removed {
            let _ = watcher.unwatch(&folder);
        }
        for folder in added {
            if let Err(error) = watcher.watch(&folder, RecursiveMode::NonRecursive) {
                tracing::warn!("{} cannot be watched: {error}", folder.display());
            }
        }
    }

    fn start(&self) -> notify::Result<RecommendedWatcher> {
        let interests = self.interests.clone();
        let ring = move |event: notify::Result<notify::Event>| {
            // No paths means that events were lost.
            let paths = event.map(|event| event.paths).unwrap_or_default();
            for Interest { folder, file, bell } in lock(&interests).iter() {
                let concerns = |path: &PathBuf| {
                    file.as_ref().map_or_else(|| path.starts_with(folder), |file| path == file)
                };
                if paths.is_empty() || paths.iter().any(concerns) {
                    bell.notify_one();
                }
            }
        };
        RecommendedWatcher::new(ring, notify::Config::default().with_event_kinds(EventKindMask::CORE))
    }
}
