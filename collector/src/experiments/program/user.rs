//! The user as whom a program runs. Under `sudo` that is its caller, with the groups and the
//! environment that they had.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{env, fs, io, iter};

use anyhow::{Context, Result};
use rustix::process::getppid;

use super::processes::stat_of;
use crate::store::owner::sudo_caller;

pub type Environment = BTreeMap<OsString, OsString>;

/// sudo gives these root's values, or its own.
const SET_BY_SUDO: [&str; 6] = ["HOME", "LOGNAME", "MAIL", "PATH", "SHELL", "USER"];
/// Linux's `NGROUPS_MAX`.
const MOST_GROUPS: usize = 65536;

pub struct User {
    pub environment: Environment,
    /// Whether sudo has reset the environment, and the caller's own could not be found.
    pub lost_environment: bool,
    /// `None` where this process is that user already.
    ids: Option<Ids>,
}

struct Ids {
    user: u32,
    group: u32,
    groups: Vec<u32>,
}

impl User {
    pub fn find() -> Result<User> {
        let is_rigs = |name: &OsString| name.as_bytes().starts_with(b"SPINWATT_");
        let mut environment: Environment =
            env::vars_os().filter(|(name, _)| !is_rigs(name)).collect();
        let Some((user, group)) = sudo_caller().filter(|&(user, _)| user != 0) else {
            return Ok(User {
                environment,
                lost_environment: false,
                ids: None,
            });
        };
        let account = Account::of(user);
        let group = group.or(account.as_ref().map(|account| account.group));
        let group = group.context("cannot tell the group of sudo's caller: SUDO_GID is not set")?;
        let groups = account
            .as_ref()
            .map_or(vec![group], |account| account.groups(group));

        let callers = environment_before_sudo();
        let lost_environment = callers.is_none();
        let path = environment.get(OsStr::new("PATH")).cloned();
        environment.retain(|name, _| {
            !SET_BY_SUDO.iter().any(|own| name == own) && !name.as_bytes().starts_with(b"SUDO_")
        });
        // What stays was either kept by sudo or set after it, as in `sudo NAME=1 spinwatt`.
        let mut whole = callers.unwrap_or_else(|| {
            let of_account = account.into_iter().flat_map(|account| account.variables);
            of_account
                .chain(path.map(|path| ("PATH".into(), path)))
                .collect()
        });
        whole.extend(environment);
        whole.retain(|name, _| !is_rigs(name));
        Ok(User {
            environment: whole,
            lost_environment,
            ids: Some(Ids {
                user,
                group,
                groups,
            }),
        })
    }

    /// Gives up root for good. Call this in a child process.
    pub fn adopt(&self) -> Result<()> {
        let Some(Ids {
            user,
            group,
            groups,
        }) = &self.ids
        else {
            return Ok(());
        };
        // SAFETY: `setgroups` reads as many ids as it is told, and the others take plain numbers.
        let is_done = unsafe {
            libc::setgroups(groups.len(), groups.as_ptr()) == 0
                && libc::setgid(*group) == 0
                && libc::setuid(*user) == 0
        };
        anyhow::ensure!(
            is_done,
            "cannot become user {user}: {}",
            io::Error::last_os_error()
        );
        Ok(())
    }
}

/// sudo stays on as our ancestor, and the kernel keeps the environment that it was started with.
fn environment_before_sudo() -> Option<Environment> {
    let parent = stat_of(getppid()?.as_raw_nonzero().get());
    let sudo =
        iter::successors(parent, |stat| stat_of(stat.ppid)).find(|stat| stat.comm == "sudo")?;
    let bytes = fs::read(format!("/proc/{}/environ", sudo.pid)).ok()?;
    let variables = bytes.split(|&byte| byte == 0).filter_map(|entry| {
        let (name, value) = entry.split_at(memchr::memchr(b'=', entry)?);
        Some((
            OsStr::from_bytes(name).into(),
            OsStr::from_bytes(&value[1..]).into(),
        ))
    });
    Some(variables.collect())
}

/// A user's entry in the password database.
struct Account {
    name: CString,
    group: u32,
    variables: Environment,
}

impl Account {
    fn of(user: u32) -> Option<Account> {
        // SAFETY: no other thread reads that database, and the entry's texts are copied at once.
        let (group, [name, home, shell]) = unsafe {
            let entry = libc::getpwuid(user).as_ref()?;
            let texts = [entry.pw_name, entry.pw_dir, entry.pw_shell];
            (
                entry.pw_gid,
                texts.map(|text| CStr::from_ptr(text).to_owned()),
            )
        };
        let variables = [
            ("USER", &name),
            ("LOGNAME", &name),
            ("HOME", &home),
            ("SHELL", &shell),
        ];
        let variables =
            variables.map(|(key, text)| (key.into(), OsStr::from_bytes(text.as_bytes()).into()));
        Some(Account {
            name,
            group,
            variables: variables.into(),
        })
    }

    fn groups(&self, first: u32) -> Vec<u32> {
        let (mut groups, mut count) = (vec![first; MOST_GROUPS], MOST_GROUPS as libc::c_int);
        // SAFETY: the call writes at most `count` ids.
        unsafe { libc::getgrouplist(self.name.as_ptr(), first, groups.as_mut_ptr(), &mut count) };
        groups.truncate(count as usize);
        groups
    }
}
