//! Builds the dashboard, and lists its files for `src/http/dashboard.rs` to embed.
//!
//! It works on a copy in `OUT_DIR`, because an installed crate's sources must stay as they are.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const SOURCES: [&str; 7] = [
    ".npmrc",
    "index.html",
    "package.json",
    "package-lock.json",
    "src",
    "tsconfig.json",
    "vite.config.ts",
];

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").context("cargo has not set OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=SEXTON_DASHBOARD");
    let mut table = String::new();
    if env::var_os("SEXTON_DASHBOARD").is_none_or(|choice| choice != "skip") {
        let built = build(&out.join("web")).context(
            "cannot build the dashboard, which needs Node.js 20.19 or later, with npm. \
             To build Sexton without it, set SEXTON_DASHBOARD=skip",
        )?;
        for file in files(&built)? {
            let name = file.strip_prefix(&built)?;
            writeln!(table, "({name:?}, include_bytes!({file:?})),")?;
        }
    }
    Ok(fs::write(out.join("dashboard.rs"), format!("&[{table}]"))?)
}

/// Gives the folder of the finished files.
fn build(copy: &Path) -> Result<PathBuf> {
    if copy.join("src").exists() {
        fs::remove_dir_all(copy.join("src"))?;
    }
    for source in SOURCES.map(|name| Path::new("web").join(name)) {
        println!("cargo::rerun-if-changed={}", source.display());
        for file in files(&source)? {
            let target = copy.join(file.strip_prefix("web")?);
            fs::create_dir_all(target.parent().unwrap_or(copy))?;
            fs::copy(file, target)?;
        }
    }
    let (lock, installed) = (fs::read("web/package-lock.json")?, copy.join("installed.json"));
    if !fs::read(&installed).is_ok_and(|installed| installed == lock) {
        npm(copy, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"])?;
        fs::write(installed, lock)?;
    }
    npm(copy, &["run", "build"])?;
    Ok(copy.join("dist"))
}

fn npm(folder: &Path, arguments: &[&str]) -> Result<()> {
    let mut command = Command::new("npm");
    // Cargo reads this script's standard output as instructions.
    command.args(arguments).current_dir(folder).stdout(std::io::stderr());
    let status = command.env("NODE_ENV", "production").status().context("cannot start `npm`")?;
    ensure!(status.success(), "`npm {}` ended with {status}", arguments.join(" "));
    Ok(())
}

/// A file itself, or all the files under a folder, in order.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(path)? {
        found.extend(files(&entry?.path())?);
    }
    found.sort();
    Ok(found)
}
