//! Guards: files that name this machine's containers, so that the supervisor can stop them when the
//! lease lapses, as keepers stop their commands.

use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

const EXTENSION: &str = "guard";
const PATIENCE: Option<Duration> = Some(Duration::from_secs(2));

/// Where Docker's API is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Engine {
    Socket(PathBuf),
    Tcp(String),
}

#[derive(Serialize, Deserialize)]
pub struct Guard {
    pub engine: Engine,
    pub container: String,
}

impl Guard {
    /// The guard of the command that has, or would have, this spool.
    pub fn path(spool: &Path) -> PathBuf {
        spool.with_extension(EXTENSION)
    }

    pub fn write(&self, spool: &Path) -> io::Result<()> {
        fs::write(Self::path(spool), serde_json::to_vec(self)?)
    }

    pub(super) fn all(spools: &Path) -> Vec<PathBuf> {
        let paths = fs::read_dir(spools).into_iter().flatten().flatten().map(|it| it.path());
        paths.filter(|path| path.extension().is_some_and(|it| it == EXTENSION)).collect()
    }

    /// Kills the containers of these guards, and with `removes` removes them too. A guard stays
    /// until the engine has answered.
    pub(super) fn fire(paths: &[PathBuf], removes: bool) {
        let ask = |path: &PathBuf| {
            let Self { engine, container } = serde_json::from_slice(&fs::read(path)?)?;
            let request = match removes {
                true => format!("DELETE /containers/{container}?force=1&v=1"),
                false => format!("POST /containers/{container}/kill"),
            };
            let request = request + " HTTP/1.0\r\nHost: docker\r\nContent-Length: 0\r\n\r\n";
            io::Result::<Box<dyn Read>>::Ok(match engine {
                Engine::Socket(path) => {
                    let mut socket = UnixStream::connect(path)?;
                    socket.set_read_timeout(PATIENCE)?;
                    socket.write_all(request.as_bytes()).map(|()| Box::new(socket))?
                }
                Engine::Tcp(address) => {
                    let mut socket = TcpStream::connect(address)?;
                    socket.set_read_timeout(PATIENCE)?;
                    socket.write_all(request.as_bytes()).map(|()| Box::new(socket))?
                }
            })
        };
        // All are asked before any answer is awaited, as each may take a second.
        for (path, asked) in Vec::from_iter(paths.iter().map(|path| (path, ask(path)))) {
            if asked.and_then(|mut answer| answer.read_exact(&mut [0])).is_ok() {
                let _ = fs::remove_file(path);
            }
        }
    }
}
