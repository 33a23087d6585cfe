//! Containers, through Docker's API, which Podman serves too.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use bytes::{Buf, Bytes, BytesMut};
use futures_util::StreamExt;
use reqwest::{Body, Client, Method, RequestBuilder, Response, StatusCode};
use serde_json::{Map, Value, json};
use tokio::sync::Notify;
use tokio::sync::mpsc::Sender;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;

use super::place::{keeper_command, missing_image};
use super::{Chunk, Place, Runner, Spec, State, Trouble, variable};
use crate::job::Failure;
use crate::supervisor::guard::Engine;

const USUAL_SOCKET: &str = "unix:///var/run/docker.sock";
/// For a call that streams nothing.
const PATIENCE: Duration = Duration::from_mins(2);
/// How long a pull or a copy may stand still. An engine can be silent while it unpacks a large layer.
/// The client's `read_timeout` would also cut a quiet log, and a long upload.
const STALL_LIMIT: Duration = Duration::from_mins(10);

pub struct Docker {
    settings: Runner,
    host: String,
    engine: Engine,
    client: Client,
    stall_limit: Duration,
}

pub fn engine(host: &str) -> Result<Engine, String> {
    match host.split_once("://") {
        Some(("unix", path)) if path.starts_with('/') => Ok(Engine::Socket(path.into())),
        Some(("tcp", address)) if address.contains(':') => {
            Ok(Engine::Tcp(address.trim_end_matches('/').into()))
        }
        _ => {
            Err(format!("expected an engine as `unix:///PATH` or `tcp://HOST:PORT`, not `{host}`"))
        }
    }
}

impl Docker {
    pub fn new(settings: &Runner) -> Result<Self, Trouble> {
        let host = settings.host.clone().or_else(|| variable("DOCKER_HOST"));
        let host = host.unwrap_or(USUAL_SOCKET.into());
        let engine = engine(&host).map_err(Trouble::refused)?;
        sexton_net::install_tls();
        let builder = Client::builder().no_proxy().http1_only().tls_certs_only([]);
        let builder = builder.connect_timeout(Duration::from_secs(10)).pool_max_idle_per_host(8);
        let builder = match &engine {
            Engine::Socket(path) => builder.unix_socket(path.clone()),
            Engine::Tcp(_)
                if settings.host.is_none() && variable("DOCKER_TLS_VERIFY").is_some() =>
            {
                return Err(Trouble::refused(
                    "an engine behind TLS is not supported; use its socket",
                ));
            }
            Engine::Tcp(_) => builder,
        };
        let client = builder.build().map_err(|error| Trouble::unreachable(&host, &error))?;
        Ok(Self { settings: settings.clone(), host, engine, client, stall_limit: STALL_LIMIT })
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let address = if let Engine::Tcp(address) = &self.engine { address } else { "docker" };
        self.client.request(method, format!("http://{address}/{path}"))
    }

    fn cut(&self, error: reqwest::Error) -> Trouble {
        Trouble::unreachable(&self.host, &error)
    }

    /// The inner error is the engine's refusal.
    async fn send(
        &self,
        request: RequestBuilder,
    ) -> Result<Result<Response, (StatusCode, String)>, Trouble> {
        let response = request.send().await.map_err(|error| self.cut(error))?;
        let status = response.status();
        if status.as_u16() < 400 {
            return Ok(Ok(response));
        }
        let said = response.json::<Value>().await.unwrap_or_default();
        let said = said["message"].as_str().map_or_else(|| status.to_string(), Into::into);
        if status.as_u16() > 501 { Err(Trouble::passing(said)) } else { Ok(Err((status, said))) }
    }

    /// Returns `None` if there is no such container.
    async fn of_container(&self, request: RequestBuilder) -> Result<Option<Response>, Trouble> {
        match self.send(request).await? {
            Ok(response) => Ok(Some(response)),
            Err((StatusCode::NOT_FOUND, _)) => Ok(None),
            Err((_, said)) => Err(Trouble::passing(said)),
        }
    }

    /// A refusal, as more tries would hold the step for as long again.
    fn stalled(&self, task: &str) -> Trouble {
        let minutes = self.stall_limit.as_secs() / 60;
        Trouble::refused(format!("{task} has made no progress for {minutes} minutes")).public()
    }

    async fn unless_stalled<T>(
        &self,
        task: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, Trouble> {
        timeout(self.stall_limit, work).await.map_err(|_| self.stalled(task))
    }

    async fn next_chunk(&self, task: &str, of: &mut Response) -> Result<Option<Bytes>, Trouble> {
        self.unless_stalled(task, of.chunk()).await?.map_err(|error| self.cut(error))
    }

    /// The container's state, or null.
    async fn inspect(&self, name: &str) -> Result<Value, Trouble> {
        let request = self.request(Method::GET, &format!("containers/{name}/json"));
        let Some(found) = self.of_container(request.timeout(PATIENCE)).await? else {
            return Ok(Value::Null);
        };
        Ok(found.json::<Value>().await.map_err(|error| self.cut(error))?["State"].take())
    }

    async fn pull(&self, image: &str) -> Result<(), Trouble> {
        // With no tag, the engine would pull them all.
        let has_tag = image.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
        let tagged = if has_tag { image.into() } else { format!("{image}:latest") };
        let mut request =
            self.request(Method::POST, "images/create").query(&[("fromImage", tagged)]);
        if let Some(login) = login(image) {
            request = request.header("X-Registry-Auth", BASE64_URL_SAFE.encode(login.to_string()));
        }
        let task = format!("the pull of `{image}`");
        let response = self.unless_stalled(&task, self.send(request)).await??;
        let mut response = response.map_err(|(_, said)| missing_image(image, &said))?;
        let mut progress = Vec::new();
        while let Some(bytes) = self.next_chunk(&task, &mut response).await? {
            progress.extend_from_slice(&bytes);
        }
        let mut lines = serde_json::Deserializer::from_slice(&progress).into_iter::<Value>();
        let error = lines.find_map(|line| Some(line.ok()?["error"].as_str()?.to_owned()));
        error.map_or(Ok(()), |why| Err(missing_image(image, &why).into()))
    }

    async fn upload(&self, name: &str, package: File) -> Result<(), Trouble> {
        let progress = Arc::new(Notify::new());
        let (file, sent) = (tokio::fs::File::from_std(package), progress.clone());
        let body = Body::wrap_stream(ReaderStream::new(file).inspect(move |_| sent.notify_one()));
        let request = self.request(Method::PUT, &format!("containers/{name}/archive?path=/"));
        let request = request.header("Content-Type", "application/x-tar").body(body);
        let stall = async { while timeout(self.stall_limit, progress.notified()).await.is_ok() {} };
        tokio::select! {
            answer = self.send(request) => answer?.map(drop).map_err(|(_, said)| Trouble::refused(said)),
            () = stall => Err(self.stalled("the upload of the step's files")),
        }
    }
}

/// What `docker login` has stored for an image's registry.
fn login(image: &str) -> Option<Value> {
    let folder = variable("DOCKER_CONFIG").or_else(|| Some(variable("HOME")? + "/.docker"))?;
    let config = std::fs::read(PathBuf::from(folder).join("config.json")).ok()?;
    let first = image.split_once('/').map(|(first, _)| first);
    let registry = first.filter(|it| it.contains(['.', ':']) || *it == "localhost");
    let registry = registry.filter(|it| *it != "docker.io").unwrap_or("index.docker.io");
    let is_its =
        |address: &str| address.trim_start_matches("https://").split('/').next() == Some(registry);
    let config: Value = serde_json::from_slice(&config).ok()?;
    let (address, stored) =
        config["auths"].as_object()?.iter().find(|(address, _)| is_its(address))?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(stored["auth"].as_str()?).ok()?).ok()?;
    let (username, password) = pair.split_once(':')?;
    Some(json!({ "username": username, "password": password, "serveraddress": address }))
}

#[async_trait]
impl Place for Docker {
    async fn check(&self) -> Result<(), Trouble> {
        let request = self.request(Method::GET, "_ping").timeout(Duration::from_secs(10));
        self.send(request).await?.map(drop).map_err(|(_, said)| Trouble::refused(said))
    }

    async fn create(&self, spec: &Spec<'_>) -> Result<(), Trouble> {
        let command = keeper_command(spec.name, "container");
        let labels = spec.labels.iter().map(|(key, value)| (format!("sexton.{key}"), json!(value)));
        let container = json!({
            "Image": spec.image,
            "Entrypoint": command[..1],
            "Cmd": command[1..],
            "User": self.settings.user,
            "Labels": Map::from_iter(labels),
            "Healthcheck": { "Test": ["NONE"] },
            "StopSignal": "SIGTERM",
            "HostConfig": {
                "Binds": self.settings.mounts,
                "NetworkMode": self.settings.network,
                "NanoCpus": spec.cpu.map(|cpu| cpu * 1_000_000),
                "Memory": spec.memory,
                "MemorySwap": spec.memory,
                // The keeper must be the first process, and its log must be readable.
                "Init": false,
                "LogConfig": { "Type": "json-file" },
            },
        });
        let mut has_pulled = false;
        loop {
            let request = self.request(Method::POST, "containers/create").timeout(PATIENCE);
            match self.send(request.query(&[("name", spec.name)]).json(&container)).await? {
                Ok(_) => return Ok(()),
                Err((StatusCode::NOT_FOUND, _)) if !has_pulled => {
                    (spec.note)(&format!("pulling {}", spec.image));
                    self.pull(spec.image).await?;
                    has_pulled = true;
                }
                Err(_) if !self.inspect(spec.name).await?.is_null() => return Ok(()),
                Err((_, said)) => return Err(Trouble::refused(said).public()),
            }
        }
    }

    async fn launch(&self, name: &str, package: File) -> Result<(), Trouble> {
        if self.inspect(name).await?["Status"] != "created" {
            return Ok(());
        }
        self.upload(name, package).await?;
        let start = self.request(Method::POST, &format!("containers/{name}/start"));
        self.send(start.timeout(PATIENCE))
            .await?
            .map_err(|(_, said)| Failure::cannot_start(&said))?;
        Ok(())
    }

    async fn follow(&self, name: &str, log: &Sender<Chunk>) -> Result<State, Trouble> {
        let path = format!("containers/{name}/logs?follow=1&stdout=1&stderr=1");
        let mut unread = BytesMut::new();
        if let Some(mut response) = self.of_container(self.request(Method::GET, &path)).await? {
            while let Some(bytes) = response.chunk().await.map_err(|error| self.cut(error))? {
                unread.extend(bytes);
                // A frame has its stream's number, three empty bytes, its length and its content.
                while let Some([stream, _, _, _, length @ ..]) = unread.first_chunk::<8>().copied()
                    && let length = u32::from_be_bytes(length) as usize
                    && unread.len() >= 8 + length
                {
                    unread.advance(8);
                    let _ =
                        log.send((usize::from(stream != 1), unread.split_to(length).into())).await;
                }
            }
        }
        let state = self.inspect(name).await?;
        Ok(match state["Status"].as_str() {
            Some("exited" | "stopped") if state["ExitCode"] == 0 => {
                State::Succeeded { has_files: true }
            }
            Some("exited" | "stopped" | "dead") | None => {
                State::Gone((state["OOMKilled"] == true).then(Failure::out_of_memory))
            }
            Some(_) => State::Alive,
        })
    }

    async fn stop(&self, name: &str) -> Result<(), Trouble> {
        let request = self.request(Method::POST, &format!("containers/{name}/kill?signal=USR1"));
        // It refuses if the container does not run.
        self.send(request.timeout(PATIENCE)).await.map(drop)
    }

    async fn fetch(&self, name: &str, tar: &Sender<Chunk>) -> Result<(), Trouble> {
        // The keeper exits at once. Podman sends an empty archive of a container that does so
        // meanwhile.
        let ended = async {
            while self.inspect(name).await?["Running"] == true {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            Ok::<_, Trouble>(())
        };
        timeout(Duration::from_secs(5), ended).await.unwrap_or(Ok(()))?;
        let path = format!("containers/{name}/archive?path=/sexton/result");
        let (task, request) =
            ("the download of the step's files", self.request(Method::GET, &path));
        let response = self.unless_stalled(task, self.send(request)).await??;
        let mut response = response.map_err(|(_, said)| Trouble::refused(said))?;
        while let Some(bytes) = self.next_chunk(task, &mut response).await? {
            let _ = tar.send((0, bytes)).await;
        }
        Ok(())
    }

    async fn remove(&self, name: &str) -> Result<(), Trouble> {
        // Podman would otherwise ask nicely first, and wait.
        let kill = self.request(Method::POST, &format!("containers/{name}/kill"));
        let _ = self.send(kill.timeout(PATIENCE)).await?;
        let request = self.request(Method::DELETE, &format!("containers/{name}?force=1&v=1"));
        self.of_container(request.timeout(PATIENCE)).await.map(drop)
    }

    fn engine(&self) -> Option<Engine> {
        Some(self.engine.clone())
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn an_engine_that_stalls_fails_a_pull_and_an_upload() {
        let engine = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = Some(format!("tcp://{}", engine.local_addr().unwrap()));
        // It begins its answer to a pull, never answers an upload, and closes no connection.
        std::thread::spawn(move || {
            for mut client in engine.incoming().flatten() {
                let mut method = [0; 4];
                if client.read_exact(&mut method).is_ok() && method == *b"POST" {
                    let _ = client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{}");
                }
                let _ = std::io::copy(&mut client, &mut std::io::sink());
            }
        });
        let docker =
            Docker::new(&Runner { kind: crate::RunnerKind::Docker, host, ..Runner::default() });
        let docker = Docker { stall_limit: Duration::from_millis(200), ..docker.unwrap() };

        let pulled = docker.pull("registry.invalid/report:1").await;
        let uploaded = docker.upload("step", tempfile::tempfile().unwrap()).await;
        for (result, task) in [(pulled, "the pull"), (uploaded, "the upload")] {
            let trouble = result.unwrap_err();
            assert!(!trouble.is_passing && !trouble.is_private, "{trouble:?}");
            let cause = trouble.problem("docker").cause;
            assert!(cause.starts_with(task) && cause.contains("no progress"), "{cause}");
        }
    }
}
