//! Applies a confinement on Linux.
#![allow(unsafe_code, reason = "seccomp and a thread's own credentials have no safe form")]

mod broker;
mod files;
mod filter;
mod shared_memory;

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::libc;
use nix::sys::signal::{SigSet, SigmaskHow};
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::unistd::{Pid, getgrouplist, getpgrp, setpgid, setsid};

use self::broker::Broker;
use self::filter::Filter;
use super::Confinement;
use crate::supervisor::protocol::User;

/// The kernel's version of Landlock, or 0 if it lacks that or the filter.
pub fn landlock_version() -> u8 {
    const VERSION: u32 = 1;
    // SAFETY: with this flag the call reads no memory.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, VERSION) };
    // A filter binds only its own thread. It is refused where a container has a broker already.
    let filtered = std::thread::spawn(|| Filter::empty().install()).join();
    u8::try_from(version).ok().filter(|_| matches!(filtered, Ok(Ok(_)))).unwrap_or(0)
}

pub fn apply(
    confinement: Confinement,
    command: &mut Command,
    user: Option<&User>,
) -> io::Result<()> {
    let (mut rulesets, pinned) = files::rulesets(&confinement)?;
    let filter = Filter::new(confinement.landlock);
    let ((ours, theirs), group) = (UnixStream::pair()?, getpgrp());
    start_broker(Broker { confinement, keeper: Pid::this() }, ours, user, pinned)?;
    let enter = move || {
        // In a session of its own, it cannot join another step's process group. The leader of a
        // group cannot start a session, so it first leaves that.
        setpgid(Pid::this(), group)?;
        setsid()?;
        drop_capabilities()?;
        rulesets.drain(..).try_for_each(files::enforce)?;
        let listener = filter.install()?;
        let passed = [ControlMessage::ScmRights(&[listener.as_raw_fd()])];
        sendmsg::<()>(theirs.as_raw_fd(), &[IoSlice::new(b"!")], &passed, MsgFlags::empty(), None)?;
        Ok(())
    };
    // SAFETY: the only other threads are brokers. This takes no lock but the allocator's, which a
    // fork leaves free.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// Starts the thread that answers a command's filter. It ends with the command's last process, or
/// when `socket` closes because the command has not started.
fn start_broker(
    broker: Broker,
    socket: UnixStream,
    user: Option<&User>,
    pinned: Vec<OwnedFd>,
) -> io::Result<()> {
    let groups = user.map(|user| getgrouplist(&user.name, user.gid.into())).transpose()?;
    let groups = Vec::from_iter(groups.into_iter().flatten().map(|group| group.as_raw()));
    let ids = user.map(|user| (user.uid, user.gid));
    let serve = move || {
        let _pinned = pinned;
        ids.map_or(Ok(()), |(uid, gid)| become_user(uid, gid, &groups))?;
        drop_capabilities()?;
        broker.serve(&receive(&socket)?)
    };
    // The thread inherits this mask, so that the keeper's signals still reach the keeper.
    let blocked = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let started = std::thread::Builder::new().spawn(serve);
    blocked.thread_set_mask()?;
    started.map(drop)
}

fn receive(socket: &UnixStream) -> nix::Result<OwnedFd> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!(RawFd));
    let (mut buffers, flags) = ([IoSliceMut::new(&mut byte)], MsgFlags::MSG_CMSG_CLOEXEC);
    let message = recvmsg::<()>(socket.as_raw_fd(), &mut buffers, Some(&mut space), flags)?;
    match message.cmsgs()?.next() {
        // SAFETY: the kernel has just opened it for us, and nothing else owns it.
        Some(ControlMessageOwned::ScmRights(passed)) => {
            Ok(unsafe { OwnedFd::from_raw_fd(passed[0]) })
        }
        _ => Err(Errno::EPIPE),
    }
}

/// Changes the user of this thread alone, where the C library would change that of all.
fn become_user(uid: u32, gid: u32, groups: &[u32]) -> nix::Result<()> {
    // SAFETY: the list outlives the call, and the others take only numbers.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_setgroups, groups.len(), groups.as_ptr()))?;
        Errno::result(libc::syscall(libc::SYS_setresgid, gid, gid, gid))?;
        Errno::result(libc::syscall(libc::SYS_setresuid, uid, uid, uid)).map(drop)
    }
}

/// Drops those of this thread. Under `no_new_privs`, not even root gets them back at an exec.
fn drop_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, none) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: the arrays have the layouts of the header and of two sets of capabilities.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), none.as_ptr()) })
        .map(drop)
}
