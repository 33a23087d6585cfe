//! Starts the server's parts, and stops them in order.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use sexton_scheduler::{Decider, Handle, Scheduler};
use sexton_steps::gateway::Gateway;
use sexton_steps::{Executor, Leases, Leave, Runners, Workers};
use sexton_store::{Db, LeaseTerms, Location, NodeInfo, Store};
use tokio::signal::unix::{SignalKind, signal};

use crate::app::{App, AppState};
use crate::commands::CommandRecords;
use crate::config::{Config, NodeRole};
use crate::data::DataFolder;
use crate::folder::Folder;
use crate::housekeeping::keep_house;
use crate::local::LocalServer;
use crate::step_host::StepHost;
use crate::step_storage::StepStorage;

const SHORTEST_TOKEN: usize = 16;
/// The signal for a file past its size limit. It has this number on Linux and on macOS.
const SIGXFSZ: i32 = 25;

/// Runs the server until a signal stops it. `supervisor` is the command that supervises steps'
/// processes.
pub fn serve(mut config: Config, supervisor: Vec<OsString>) -> Result<()> {
    if config.role == NodeRole::Api {
        config.slots = 0;
    }
    config.slots = sexton_steps::descriptors::usable_workers(config.slots);
    // It depends on the parent process, which may change.
    config.outlive = Some(config.outlives());
    let data = DataFolder::open(&config.data)?;
    let listener = std::net::TcpListener::bind(config.listen)
        .with_context(|| format!("cannot listen on {}", config.listen))?;
    let (admin_token, sign_in) = admin_token(&data)?;
    let location = config
        .database
        .clone()
        .map_or_else(|| data.database().map(Location::Sqlite), |url| Ok(Location::Postgres(url)))?;
    // The store outlives the runtime, as a PostgreSQL connection cannot be closed from inside one.
    let store = Arc::new(open_store(&location, &config)?);
    let runners = Runners::new(&store.id, &data.path.join("work"), config.site());
    let vault = crate::vault::Vault::new(crate::vault::Key::load(&data, &store)?, runners);
    crate::outbox::prepare(&store, &config)?;
    let public_url = match config.site() {
        Some(site) => site,
        None => url(listener.local_addr()?),
    };
    let gateway_key = store.write(Db::gateway_key)?;
    let gateway = Arc::new(Gateway::new(Some(&gateway_key), url(listener.local_addr()?)));
    let runtime = tokio::runtime::Runtime::new()?;
    // With this signal handled, a write past the file size limit fails as on a full disk, and does
    // not kill the server.
    let _too_large = runtime.block_on(async { signal(SignalKind::from_raw(SIGXFSZ)) })?;

    let (handle, messages) = Handle::new();
    let app = Arc::new(AppState {
        content: crate::content::ContentStore::new(store.clone(), &config)?,
        config,
        public_url,
        gateway,
        vault,
        outbox: Default::default(),
        store: store.clone(),
        scheduler: handle.clone(),
        loops: Default::default(),
        admin_token,
        access: Default::default(),
        histories: Default::default(),
        written: Default::default(),
    });
    let steps = steps_runtime()?;
    let executor = Arc::new(executor(&app, &data, supervisor, &steps)?);
    let (lease, lost_after) = (app.config.lease.unsigned_abs(), app.config.lost_after());
    let leases = Leases { node: store.is_shared().then_some(lease), commands: Some(lost_after) };
    let workers =
        Workers::new(StepHost(app.clone()), executor.clone(), leases, steps.handle().clone());
    let folder = data.id()?;
    let terms = LeaseTerms {
        lease,
        lost_after,
        seat: data.seat(),
        folder: folder.clone(),
        key_mark: app.vault.key_mark(),
    };
    runtime.block_on(async {
        // The scheduler must know the runners before it rescues a run.
        app.known_vault().await?;
        supervise(&app, "housekeeping", move |app| {
            keep_house(app, executor.clone(), folder.clone())
        });
        anyhow::Ok(())
    })?;
    let info = NodeInfo {
        name: gethostname::gethostname().to_string_lossy().into(),
        version: env!("CARGO_PKG_VERSION").into(),
        labels: app.config.labels.clone(),
        slots: app.config.slots,
        terms,
    };
    let decider = Decider::join(store.clone(), info, Timestamp::now())?;
    let scheduler = Scheduler::new(decider, workers, handle.clone(), messages);
    let (stopped, has_stopped) = tokio::sync::oneshot::channel::<()>();
    let thread = std::thread::Builder::new().name("scheduler".into()).spawn(move || {
        // A panic drops this too, so that the server exits instead of running with no scheduler.
        let _stopped = stopped;
        scheduler.run();
    })?;
    listen_to_other_nodes(&app)?;

    let leave = if app.config.outlives() { Leave::All } else { Leave::Roaming };
    let served = runtime.block_on(front(app, listener, &sign_in, leave, has_stopped));
    handle.stop(Duration::ZERO, Duration::ZERO, leave);
    let joined = thread.join().map_err(|_| anyhow!("the scheduler failed"));
    runtime.shutdown_timeout(Duration::from_secs(1));
    steps.shutdown_timeout(Duration::from_secs(1));
    served.and(joined)
}

/// Builds the runtime for steps. It is separate from the API's, so that no request waits behind a
/// burst. Steps mostly wait, and more threads would only compete with the scheduler.
fn steps_runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(threads).thread_name("steps").enable_all().build()
}

/// Waits for a PostgreSQL that is not up yet, or that another node is migrating.
fn open_store(location: &Location, config: &Config) -> Result<Store> {
    let mut tries = 0_u32;
    loop {
        tries += 1;
        match Store::open(location.clone(), config.limits()) {
            Err(error) if error.is_unreachable() => {
                if tries.is_power_of_two() {
                    tracing::warn!("waiting for the database: {error}");
                }
                std::thread::sleep(Duration::from_millis(100) * tries.min(10));
            }
            opened => return opened.context("cannot open the database"),
        }
    }
}

/// Returns the admin's token, and the words that tell a person where to find it.
fn admin_token(data: &DataFolder) -> Result<(String, String)> {
    if let Some(token) = std::env::var("SEXTON_ADMIN_TOKEN").ok().filter(|token| !token.is_empty())
    {
        ensure!(
            token.trim().len() >= SHORTEST_TOKEN,
            "SEXTON_ADMIN_TOKEN must have at least {SHORTEST_TOKEN} characters"
        );
        return Ok((token.trim().into(), "with the token in SEXTON_ADMIN_TOKEN".into()));
    }
    let (token, _) = data.key("admin-token")?;
    Ok((token, format!("with the token in {}", data.path.join("admin-token").display())))
}

fn executor(
    app: &App,
    data: &DataFolder,
    supervisor: Vec<OsString>,
    runtime: &tokio::runtime::Runtime,
) -> Result<Executor> {
    let entered = runtime.enter();
    let shared = app.clone();
    let settings = sexton_steps::Settings {
        data_dir: Some(data.path.clone()),
        hidden: Arc::new(move || crate::hidden::paths(&shared)),
        pass_env: app.config.pass_env.clone(),
        run_as: app.config.run_as.clone(),
        outlives: app.config.outlives(),
        runners: app.vault.runners.clone(),
        ..sexton_steps::Settings::new(data.path.join("work"), supervisor)
    };
    let executor = Executor::new(settings)?.with_storage(StepStorage(app.clone()));
    let executor = executor.with_records(CommandRecords { app: app.clone(), folder: data.id()? });
    drop(entered);
    executor.folders().remove_leftovers();
    crate::run_folders::check_all(&app.store, executor.folders())?;
    Ok(executor)
}

fn listen_to_other_nodes(app: &App) -> Result<()> {
    let (store, scheduler) = (app.store.clone(), app.scheduler.clone());
    let heard = move |news| {
        if news {
            scheduler.nudge();
        }
        true
    };
    std::thread::Builder::new().name("listener".into()).spawn(move || store.listen(heard))?;
    Ok(())
}

/// Serves the API and follows the folder, until the scheduler has stopped. `at_term` is what SIGTERM
/// leaves running.
async fn front(
    app: App,
    listener: std::net::TcpListener,
    sign_in: &str,
    at_term: Leave,
    mut has_stopped: tokio::sync::oneshot::Receiver<()>,
) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    if let Some(path) = &app.config.workflows {
        let mut folder = Folder::open(app.clone(), path).await?;
        folder.sync().await?;
        let (mut opened, path) = (Some(folder), path.clone());
        supervise(&app, "folder watcher", move |app| watch(app, path.clone(), opened.take()));
    }
    app.scheduler.begin();
    supervise(&app, "pruner", crate::pruner::prune);
    supervise(&app, "outbox", crate::outbox::deliver);
    supervise(&app, "deadline watcher", crate::deadlines::watch);
    supervise(&app, "calendar fetcher", crate::calendars::feeds::follow);
    supervise(&app, "heartbeat", crate::heartbeat::beat);
    listener.set_nonblocking(true)?;
    let local = LocalServer { url: url(listener.local_addr()?), token: app.admin_token.clone() };
    let listener = tokio::net::TcpListener::from_std(listener)?;
    tokio::spawn(crate::http::serve(listener, app.clone()));
    if app.config.role != NodeRole::Worker
        && let Err(error) = local.announce()
    {
        tracing::debug!("the command line will need SEXTON_URL and SEXTON_TOKEN: {error}");
    }
    let greeting = crate::http::greeting(&app, &local.url, sign_in).await?;
    if app.config.json_log {
        tracing::info!(url = local.url, "{}", greeting.trim_end());
    } else {
        // The log may be on a full disk.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), greeting.as_bytes());
    }

    let mut grace = app.config.grace();
    loop {
        let leave = tokio::select! {
            _ = &mut has_stopped => break,
            _ = terminate.recv() => at_term,
            _ = interrupt.recv() => Leave::Nothing,
        };
        let which = match leave {
            Leave::All => "commands go on, for the next server to attach to; other steps",
            Leave::Roaming => "steps on Kubernetes and over SSH go on; other steps",
            Leave::Nothing => "running steps",
        };
        tracing::info!(
            "stopping: {which} have {} to finish; a second signal stops them now",
            sexton_time::format_duration(grace.try_into()?)
        );
        let is_first = !app.scheduler.is_stopping();
        let lingers = is_first && app.store.is_shared() && app.config.role != NodeRole::Worker;
        let linger = if lingers { app.config.linger.unsigned_abs() } else { Duration::ZERO };
        app.scheduler.stop(std::mem::take(&mut grace), linger, leave);
    }
    local.withdraw();
    Ok(())
}

fn supervise<F: Future<Output = ()> + Send + 'static>(
    app: &App,
    name: &'static str,
    mut start: impl FnMut(App) -> F + Send + 'static,
) {
    let shared = app.clone();
    app.loops.supervise(name, move || start(shared.clone()));
}

/// Watches the folder. After a failure `opened` is `None`, and the folder is opened again.
async fn watch(app: App, path: std::path::PathBuf, opened: Option<Folder>) {
    match opened {
        Some(folder) => folder.watch().await,
        None => match Folder::open(app, &path).await {
            Ok(folder) => folder.watch().await,
            Err(error) => tracing::error!("cannot watch {}: {error}", path.display()),
        },
    }
}

fn url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(IpAddr::V4(Ipv4Addr::LOCALHOST));
    }
    format!("http://{address}")
}
