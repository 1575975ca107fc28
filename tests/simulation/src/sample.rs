//! A small store to damage, and a short way to ask a store something.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};
use taskstore_rules::request::*;
use taskstore_rules::{Caller, Request, Result};

use crate::{Calm, Disk, Process};

/// Each file's path and bytes.
pub type Files = BTreeMap<String, Vec<u8>>;

/// From a new handle: the reply, and whether there was a warning.
pub fn ask(disk: &Rc<Disk>, request: impl Into<Request>) -> (Result<Value>, bool) {
    let mut store = Process::start(disk, Rc::new(Calm));
    let caller = Caller { agent: "tester".to_owned(), token: Some("token".to_owned()), ..Caller::default() };
    let reply = store.execute(&caller, &request.into());
    store.flush();
    (reply.map(|reply| json!(reply)), !store.take_warnings().is_empty())
}

/// The reply to a request that must succeed.
#[track_caller]
pub fn done(disk: &Rc<Disk>, request: impl Into<Request>) -> Value {
    ask(disk, request).0.expect("the request succeeds")
}

/// With side files, an index of several runs, and commits beyond that.
pub fn sample(is_pruned: bool) -> Files {
    let (disk, task) = (Disk::new(1, 512), |id: &str| NewTask::new(id).id(id));
    done(&disk, task("first"));
    done(&disk, Plan::new([task("a"), task("b").blocked_by(["a"]), task("c").parent("b"), task("gone"), task("old")]));
    done(&disk, Claim::new().id("a"));
    done(&disk, Cancel::new("old"));
    done(&disk, Delete::new("gone"));
    if is_pruned {
        done(&disk, Prune::new(1_u32));
    }
    done(&disk, Checkpoint::new("a", "half"));
    done(&disk, Complete::new("a").result("all"));
    done(&disk, task("d").blocked_by(["c"]));
    done(&disk, Claim::new().id("c"));
    done(&disk, Edit::new("d").subject("edited"));
    assert!(
        disk.files().keys().any(|path| path.contains("index/"))
            && is_pruned != disk.files().keys().any(|it| it.contains("large/"))
    );
    disk.files()
}
