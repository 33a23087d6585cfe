//! Backs up and restores a SQLite installation. A copy gets its final name only once it is complete
//! and checked.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use sexton_core::{Pause, SharedPauses};
use sexton_store::{Concerned, Db, Location, Store, copy_sqlite};
use tempfile::NamedTempFile;

use crate::config::Config;
use crate::data::{DATABASE, DataFolder};

/// Copies and checks `from`, into a private temporary file that is deleted unless it is passed to
/// `keep`.
fn copy_into(folder: &Path, from: &Path) -> Result<NamedTempFile> {
    let copy = tempfile::Builder::new().prefix(".sexton-copy").tempfile_in(folder);
    let copy = copy.with_context(|| format!("cannot write in {}", folder.display()))?;
    copy_sqlite(from, copy.path()).with_context(|| format!("cannot copy {}", from.display()))?;
    Ok(copy)
}

fn keep(copy: NamedTempFile, folder: &Path, path: &Path) -> Result<()> {
    copy.as_file().sync_all()?;
    copy.persist_noclobber(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(File::open(folder)?.sync_all()?)
}

/// Copies the database to `to`. The server may be running.
pub fn back_up(config: &Config, to: &Path) -> Result<()> {
    ensure!(config.database.is_none(), "this server uses PostgreSQL; back it up with pg_dump");
    let database = config.data.join(DATABASE);
    let hint =
        || format!("cannot read {}; --data or --config names another folder", database.display());
    File::open(&database).with_context(hint)?;
    ensure!(!to.exists(), "{} exists, and is left as it is; choose another name", to.display());
    let folder = to.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    keep(copy_into(folder, &database)?, folder, to)
}

/// Restores a backup, and returns where the previous database was moved. With `paused`, also pauses
/// the whole installation, so that projects which the backup lacks wait too.
pub fn restore(config: &Config, from: &Path, paused: bool) -> Result<Option<PathBuf>> {
    ensure!(config.database.is_none(), "this server uses PostgreSQL; restore it with pg_restore");
    let data = DataFolder::open(&config.data)?;
    let copy = copy_into(&data.path, from)?;
    // This also refuses the backup of a later release.
    let store = Store::open(Location::Sqlite(copy.path().into()), config.limits())?;
    store.write(|db| {
        db.renew_identity().and_then(|()| if paused { pause_all(db) } else { Ok(()) })
    })?;
    drop(store);

    let database = data.path.join(DATABASE);
    let mut aside = None;
    // The write-ahead log moves with its database, or SQLite would replay it into the restored
    // copy.
    for name in ["", "-wal", "-shm"].map(|suffix| format!("{DATABASE}{suffix}")) {
        if data.path.join(&name).exists() {
            let folder = match aside.take() {
                Some(folder) => folder,
                None => tempfile::Builder::new().prefix("replaced-").tempdir_in(&data.path)?.keep(),
            };
            fs::rename(data.path.join(&name), aside.insert(folder).join(&name))?;
        }
    }
    // After `sudo sexton restore`, the files must belong to the server's user.
    let owner = fs::metadata(&data.path)?;
    if owner.uid() != copy.as_file().metadata()?.uid() {
        for path in [copy.path(), &data.path.join("lock")] {
            chown(path, Some(owner.uid()), Some(owner.gid()))?;
        }
    }
    keep(copy, &data.path, &database)?;
    Ok(aside)
}

fn pause_all(db: &mut Db) -> sexton_store::Result<()> {
    let since = Timestamp::now();
    let why = Some("A backup was restored.".to_owned());
    let pause = Pause { by: "sexton restore".into(), why, since, until: None };
    db.change_setting(|shared: &mut SharedPauses| {
        shared.installation = Some(pause);
        Ok::<_, sexton_store::Error>(())
    })?;
    db.wake_workflows(Concerned::All, since)
}
