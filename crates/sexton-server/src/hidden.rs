//! The server's files that no confined command reaches, also within a folder that its project is given.

use std::env::{split_paths, var, var_os};
use std::path::PathBuf;

use sexton_steps::Runner;

use crate::app::App;
use crate::local::LocalServer;

/// Whoever reaches one of these can do all that a runner can, whether or not one is declared.
const USUAL_ACCESS: [&str; 2] = ["/var/run/docker.sock", "/var/run/secrets/kubernetes.io"];

pub fn paths(app: &App) -> Vec<PathBuf> {
    // Keys are often kept beside the settings.
    let files = app.config.file.iter().cloned().chain(LocalServer::path());
    let mut paths = Vec::from_iter(files.flat_map(|file| [file.with_file_name(""), file]));
    paths.extend(app.config.workflows.clone());
    paths.extend(USUAL_ACCESS.map(PathBuf::from));
    paths.extend(var_os("DOCKER_CONFIG").map(PathBuf::from));
    let (host, kubeconfig) = (var("DOCKER_HOST").ok(), var("KUBECONFIG").ok());
    paths.extend(access_to(&Runner { host, kubeconfig, ..Runner::default() }));
    if let Some(vault) = app.vault.last_read() {
        paths.extend(vault.runners.values().flat_map(access_to));
    }
    paths
}

fn access_to(Runner { host, key_file, kubeconfig, .. }: &Runner) -> impl Iterator<Item = PathBuf> {
    let socket = host.as_deref().and_then(|host| host.strip_prefix("unix://"));
    let files = socket.into_iter().chain(key_file.as_deref()).map(PathBuf::from);
    files.chain(kubeconfig.iter().flat_map(split_paths))
}
