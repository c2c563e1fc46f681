//! The FUSE file system. Like sysfs, it makes a file's text afresh for each read.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use fuser::{
    FileAttr, FileType, Filesystem, ReplyAttr, ReplyData, ReplyDirectory, ReplyEntry, ReplyOpen,
    Request,
};

use crate::activity::Activity;
use crate::model::Model;
use crate::spec::File;

const CACHE_TIME: Duration = Duration::from_secs(3600);
const TICK: Duration = Duration::from_millis(2);

/// The inode of a node is its index plus one.
pub struct Tree(Vec<Node>);

struct Node {
    mode: u16,
    content: Content,
}

enum Content {
    Folder(BTreeMap<String, u64>),
    Text(String),
    Meter(Arc<Mutex<Model>>),
}

impl Node {
    fn folder() -> Node {
        Node {
            mode: 0o555,
            content: Content::Folder(BTreeMap::new()),
        }
    }

    fn file(file: File, activity: &Arc<Activity>) -> Node {
        let meter = file
            .meter
            .map(|meter| Content::Meter(start(Model::new(meter, activity.clone()))));
        Node {
            mode: if file.root_only { 0o400 } else { 0o444 },
            content: meter.unwrap_or(Content::Text(file.text)),
        }
    }
}

fn start(model: Model) -> Arc<Mutex<Model>> {
    let needs_a_ticker = model.needs_a_ticker();
    let model = Arc::new(Mutex::new(model));
    if needs_a_ticker {
        let model = model.clone();
        std::thread::spawn(move || {
            loop {
                model.lock().unwrap().read();
                std::thread::sleep(TICK);
            }
        });
    }
    model
}

impl Tree {
    /// A path that ends in `/` is an empty folder.
    pub fn new(files: BTreeMap<String, File>, activity: &Arc<Activity>) -> Tree {
        let mut tree = Tree(vec![Node::folder()]);
        for (path, file) in files {
            let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
            let folders = folders.split_terminator('/');
            let parent = folders.fold(fuser::FUSE_ROOT_ID, |parent, name| {
                tree.add(parent, name, Node::folder())
            });
            if !name.is_empty() {
                tree.add(parent, name, Node::file(file, activity));
            }
        }
        tree
    }

    fn add(&mut self, parent: u64, name: &str, node: Node) -> u64 {
        let unused = self.0.len() as u64 + 1;
        let Content::Folder(children) = &mut self.0[parent as usize - 1].content else {
            panic!("the folder of {name} is a file");
        };
        let inode = *children.entry(name.to_owned()).or_insert(unused);
        if inode == unused {
            self.0.push(node);
        }
        inode
    }

    fn node(&self, inode: u64) -> &Node {
        &self.0[inode as usize - 1]
    }

    fn children(&self, inode: u64) -> Option<&BTreeMap<String, u64>> {
        match &self.node(inode).content {
            Content::Folder(children) => Some(children),
            _ => None,
        }
    }

    fn attributes(&self, inode: u64) -> FileAttr {
        FileAttr {
            ino: inode,
            size: 4096,
            blocks: 0,
            atime: UNIX_EPOCH,
            mtime: UNIX_EPOCH,
            ctime: UNIX_EPOCH,
            crtime: UNIX_EPOCH,
            kind: if self.children(inode).is_some() {
                FileType::Directory
            } else {
                FileType::RegularFile
            },
            perm: self.node(inode).mode,
            nlink: 1,
            uid: 0,
            gid: 0,
            rdev: 0,
            blksize: 4096,
            flags: 0,
        }
    }
}

impl Filesystem for Tree {
    fn lookup(&mut self, _: &Request, parent: u64, name: &OsStr, reply: ReplyEntry) {
        match self
            .children(parent)
            .and_then(|children| children.get(name.to_str()?))
        {
            Some(&inode) => reply.entry(&CACHE_TIME, &self.attributes(inode), 0),
            None => reply.error(libc::ENOENT),
        }
    }

    fn getattr(&mut self, _: &Request, inode: u64, _: Option<u64>, reply: ReplyAttr) {
        reply.attr(&CACHE_TIME, &self.attributes(inode));
    }

    fn open(&mut self, _: &Request, _: u64, _: i32, reply: ReplyOpen) {
        reply.opened(0, fuser::consts::FOPEN_DIRECT_IO);
    }

    fn read(
        &mut self,
        _: &Request,
        inode: u64,
        _: u64,
        offset: i64,
        size: u32,
        _: i32,
        _: Option<u64>,
        reply: ReplyData,
    ) {
        let text = match &self.node(inode).content {
            Content::Folder(_) => return reply.error(libc::EISDIR),
            Content::Text(text) => format!("{text}\n"),
            // The count may have grown by a digit since the read that took its start.
            Content::Meter(_) if offset > 0 => String::new(),
            Content::Meter(model) => match model.lock().unwrap().read() {
                Some(value) => format!("{value}\n"),
                None => return reply.error(libc::EIO),
            },
        };
        let rest = text.as_bytes().get(offset as usize..).unwrap_or_default();
        reply.data(&rest[..rest.len().min(size as usize)]);
    }

    fn readdir(&mut self, _: &Request, inode: u64, _: u64, offset: i64, mut reply: ReplyDirectory) {
        for ((name, &child), next) in self
            .children(inode)
            .into_iter()
            .flatten()
            .zip(1..)
            .skip(offset as usize)
        {
            if reply.add(child, next, self.attributes(child).kind, name) {
                break;
            }
        }
        reply.ok();
    }
}
