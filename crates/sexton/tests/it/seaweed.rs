//! A SeaweedFS server, which stands in for S3. `scripts/test` installs it.

use std::fs::File;
use std::net::TcpListener;
use std::process::{Child, Command};

use reqwest::blocking::Client;
use serde_json::json;

use crate::Folder;
use crate::server::{eventually, http_client};

pub struct Seaweed {
    process: Child,
    /// The URL of its S3 interface.
    pub url: String,
    client: Client,
    folder: Folder,
}

impl Seaweed {
    pub const SECRET: &str = "a-secret-key-for-tests";

    /// Starts a server with one empty bucket, `kept`, which anybody may list.
    pub fn start() -> Self {
        let key = json!({ "accessKey": "sexton", "secretKey": Self::SECRET });
        let identities = json!({ "identities": [
            { "name": "sexton", "credentials": [key], "actions": ["Read", "Write"] },
            { "name": "anonymous", "actions": ["List"] },
        ] });
        let folder = Folder::with(&[("s3.json", &identities.to_string())]);
        let mut command = Command::new("weed");
        let flags = "server -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -master.telemetry=false \
            -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=30 -volume.minFreeSpace=0 \
            -filer -filer.localSocket=filer.sock \
            -s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.port.iceberg=0";
        command.args(flags.split(' ')).current_dir(folder.path()).env("HOME", folder.path());
        // With these it would add a user of its own.
        command.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        let listeners = [(); 8].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let ports = listeners.map(|listener| listener.local_addr().unwrap().port());
        for (part, ports) in ["s3", "filer", "master", "volume"].into_iter().zip(ports.chunks(2)) {
            command.arg(format!("-{part}.port={}", ports[0]));
            command.arg(format!("-{part}.port.grpc={}", ports[1]));
        }
        let log = File::create(folder.path().join("log")).unwrap();
        command.stdout(log.try_clone().unwrap()).stderr(log);
        let process = command.spawn().expect("SeaweedFS's `weed` on the PATH");
        let client = http_client().build().unwrap();
        let url = format!("http://127.0.0.1:{}", ports[0]);
        let mut weed = Self { process, url, client, folder };

        let bucket = format!("http://127.0.0.1:{}/buckets/kept/", ports[2]);
        eventually("SeaweedFS to start", || {
            let exit = weed.process.try_wait().unwrap();
            assert!(exit.is_none(), "SeaweedFS exited: {}", weed.folder.read("log"));
            weed.client.post(&bucket).send().ok()?;
            weed.list()
        });
        weed
    }

    /// The table for `sexton.toml`.
    pub fn settings(&self, secret: &str) -> String {
        format!(
            "[artifacts]\nendpoint = '{}'\nbucket = 'kept'\naccess_key_id = 'sexton'\nsecret_access_key = '{secret}'\n",
            self.url
        )
    }

    /// The keys of the objects in the bucket.
    pub fn keys(&self) -> Vec<String> {
        self.list().unwrap()
    }

    fn list(&self) -> Option<Vec<String>> {
        let listed = self.client.get(format!("{}/kept?list-type=2", self.url)).send().ok()?;
        let text = listed.error_for_status().ok()?.text().ok()?;
        let keys = text.split("<Key>").skip(1).filter_map(|rest| rest.split('<').next());
        Some(keys.filter(|key| !key.ends_with('/')).map(str::to_owned).collect())
    }
}

impl Drop for Seaweed {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
