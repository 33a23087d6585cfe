//! A process's memory and processor time, from `/proc`.

use std::time::Duration;

use crate::server::Server;

fn read(process: u32, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{process}/{file}")).unwrap()
}

pub fn memory_mib(process: u32, field: &str) -> u64 {
    let status = read(process, "status");
    let kib = status.split_once(field).unwrap().1.split_whitespace().nth(1).unwrap();
    kib.parse::<u64>().unwrap() / 1024
}

impl Server {
    pub fn memory_mib(&self, field: &str) -> u64 {
        memory_mib(self.id(), field)
    }

    /// The percentage of a core that the server uses over the next `seconds`.
    pub fn cpu_percent(&self, seconds: u64) -> f64 {
        let before = self.cpu_ticks();
        std::thread::sleep(Duration::from_secs(seconds));
        (self.cpu_ticks() - before) as f64 / seconds as f64
    }

    /// In hundredths of a second.
    fn cpu_ticks(&self) -> u64 {
        let stat = read(self.id(), "stat");
        let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
        fields.skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
    }
}
