//! The seccomp filter: the system calls that reach past Landlock.
//!
//! The program is assembled here, as `seccompiler` cannot pass a call to a broker, and libseccomp
//! would be one more thing to install.

use std::ffi::c_long;
use std::os::fd::{FromRawFd, OwnedFd};

use nix::errno::Errno;
use nix::libc::*;

use super::broker;

/// The versions of Landlock that first cover each thing.
const TRUNCATION: u8 = 3;
const DEVICE_CONTROL: u8 = 5;
const SIGNALS: u8 = 6;
const UNIX_SOCKETS: u8 = 9;

/// This version came in Linux 5.19, with waits for the broker that only KILL interrupts.
const STEADY_WAITS: u8 = 2;

const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };
/// `setxattrat`. Calls from here on are missing, as on Linux 6.12, and so are those of x32.
const FIRST_UNKNOWN: u32 = 463;

/// The requests that change a file through a descriptor that is only for reading:
/// `FS_IOC_SETFLAGS`, `FS_IOC_SETVERSION`, `FS_IOC_FSSETXATTR` and `FS_IOC_ENABLE_VERITY`.
const FILE_REQUESTS: [u32; 4] = [0x4008_6602, 0x4008_7602, 0x401C_5820, 0x4080_6685];
/// `FIOSETOWN` and `SIOCSPGRP`, which have a socket signal a process.
const OWNER_REQUESTS: [u32; 2] = [0x8901, 0x8902];
const F_SETOWN_EX: u32 = 15;

/// Each call that opens a file, and which argument has its flags.
const OPENS: &[(c_long, u32)] = &[
    #[cfg(target_arch = "x86_64")]
    (SYS_open, 1),
    (SYS_openat, 2),
];
/// What all of a user's processes share, and what watches other processes.
const SHARED: &[c_long] = &[
    SYS_add_key,
    SYS_bpf,
    SYS_keyctl,
    SYS_mq_open,
    SYS_mq_unlink,
    SYS_msgctl,
    SYS_msgget,
    SYS_msgrcv,
    SYS_msgsnd,
    SYS_perf_event_open,
    SYS_request_key,
    SYS_semctl,
    SYS_semget,
    SYS_semop,
    SYS_semtimedop,
    SYS_shmat,
    SYS_shmctl,
    SYS_shmget,
    SYS_syslog,
];
/// A ring would bypass the filter, and a watch tells the names in any folder.
const MISSING: &[c_long] = &[SYS_io_uring_setup, SYS_inotify_add_watch, SYS_fanotify_init];
const ATTRIBUTES: &[c_long] = &[
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
];

const ASK: u32 = SECCOMP_RET_USER_NOTIF;
const LOAD: u32 = BPF_LD | BPF_W | BPF_ABS;

const fn fail(error: c_int) -> u32 {
    SECCOMP_RET_ERRNO | error as u32
}

/// A test of the low half of an argument, by its position.
enum Argument {
    Is(u32, u32),
    IsNot(u32, u32),
    /// With this mask, it has this value.
    Has(u32, u32, u32),
}

pub struct Filter {
    program: Vec<sock_filter>,
    flags: c_ulong,
}

impl Filter {
    fn begin(landlock: u8) -> Self {
        let steady =
            if landlock < STEADY_WAITS { 0 } else { SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV };
        Self { program: Vec::new(), flags: SECCOMP_FILTER_FLAG_NEW_LISTENER | steady }
    }

    pub fn empty() -> Self {
        let mut filter = Self::begin(0);
        filter.push(BPF_RET, SECCOMP_RET_ALLOW);
        filter
    }

    /// Programs cope with a call that is missing or unsupported, so some fail in that way.
    pub fn new(landlock: u8) -> Self {
        use Argument::*;
        let mut filter = Self::begin(landlock);
        filter.push(LOAD, 4);
        filter.jump(BPF_JEQ, ARCHITECTURE, 1, 0);
        filter.push(BPF_RET, fail(ENOSYS));
        filter.push(LOAD, 0);
        filter.jump(BPF_JGE, FIRST_UNKNOWN, 0, 1);
        filter.push(BPF_RET, fail(ENOSYS));

        filter.always(SHARED, fail(EPERM));
        filter.always(MISSING, fail(ENOSYS));
        filter.always(ATTRIBUTES, fail(EOPNOTSUPP));
        filter.always(broker::CHANGES, ASK);
        filter.always(&[SYS_setpriority, SYS_ioprio_set], ASK);
        for call in broker::TUNES {
            filter.when(*call, IsNot(0, 0), ASK);
        }
        for request in FILE_REQUESTS {
            filter.when(SYS_ioctl, Is(1, request), fail(EOPNOTSUPP));
        }
        let listener = SECCOMP_FILTER_FLAG_NEW_LISTENER as u32;
        filter.when(SYS_seccomp, Has(1, listener, listener), fail(EPERM));

        let (mode, truncate) = (O_ACCMODE as u32 & 3, O_TRUNC as u32);
        if landlock < TRUNCATION {
            filter.always(&[SYS_truncate], ASK);
            for (call, flags) in OPENS {
                filter.when(*call, Has(*flags, mode | truncate, truncate), fail(EACCES));
            }
        }
        if landlock < DEVICE_CONTROL {
            // The filter cannot see its flags.
            filter.always(&[SYS_openat2], fail(ENOSYS));
            // Landlock lets any file be opened for neither reading nor writing.
            for (call, flags) in OPENS {
                filter.when(*call, Has(*flags, mode, mode), fail(EACCES));
            }
        }
        if landlock < SIGNALS {
            filter.always(broker::SIGNALS, ASK);
            filter.always(&[SYS_pidfd_send_signal], fail(ENOSYS));
            filter.when(SYS_fcntl, Is(1, F_SETOWN as u32), ASK);
            filter.when(SYS_fcntl, Is(1, F_SETOWN_EX), fail(EPERM));
            for request in OWNER_REQUESTS {
                filter.when(SYS_ioctl, Is(1, request), fail(EPERM));
            }
        }
        if landlock < UNIX_SOCKETS {
            filter.when(SYS_socket, Is(0, AF_UNIX as u32), fail(EACCES));
            // Such a pair could send to any other socket.
            for kind in [SOCK_DGRAM, SOCK_RAW] {
                filter.when(SYS_socketpair, Has(1, 0xF, kind as u32), fail(EACCES));
            }
        }

        // How the C library uses `/dev/shm`. These come last, as the broker lets most of them go on.
        for (call, flags) in OPENS {
            for sign in [O_NOFOLLOW as u32, O_EXCL as u32] {
                filter.when(*call, Has(*flags, mode | sign, O_RDWR as u32 | sign), ASK);
            }
        }
        for call in [SYS_linkat, SYS_unlinkat] {
            filter.when(call, Is(0, AT_FDCWD as u32), ASK);
        }
        #[cfg(target_arch = "x86_64")]
        filter.always(&[SYS_link, SYS_unlink], ASK);
        filter.push(BPF_RET, SECCOMP_RET_ALLOW);
        filter
    }

    /// Binds this thread and all that it starts. Returns the descriptor that a broker listens on.
    pub fn install(&self) -> nix::Result<OwnedFd> {
        nix::sys::prctl::set_no_new_privs()?;
        let program =
            sock_fprog { len: self.program.len() as u16, filter: self.program.as_ptr().cast_mut() };
        let flags = self.flags;
        // SAFETY: the program outlives the call, which returns a descriptor that nothing else owns.
        unsafe {
            let listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &raw const program);
            Ok(OwnedFd::from_raw_fd(Errno::result(listener)? as _))
        }
    }

    fn always(&mut self, calls: &[c_long], action: u32) {
        for call in calls {
            self.jump(BPF_JEQ, *call as u32, 0, 1);
            self.push(BPF_RET, action);
        }
    }

    fn when(&mut self, call: c_long, test: Argument, action: u32) {
        let (position, mask, value, is_equal) = match test {
            Argument::Is(position, value) => (position, u32::MAX, value, true),
            Argument::IsNot(position, value) => (position, u32::MAX, value, false),
            Argument::Has(position, mask, value) => (position, mask, value, true),
        };
        self.jump(BPF_JEQ, call as u32, 0, 5);
        self.push(LOAD, 16 + 8 * position);
        self.push(BPF_ALU | BPF_AND, mask);
        self.jump(BPF_JEQ, value, u8::from(!is_equal), u8::from(is_equal));
        self.push(BPF_RET, action);
        self.push(LOAD, 0);
    }

    fn push(&mut self, code: u32, k: u32) {
        self.program.push(sock_filter { code: code as u16, jt: 0, jf: 0, k });
    }

    /// Skips `jt` instructions if the test holds, and else `jf`.
    fn jump(&mut self, test: u32, k: u32, jt: u8, jf: u8) {
        self.program.push(sock_filter { code: (BPF_JMP | test) as u16, jt, jf, k });
    }
}
