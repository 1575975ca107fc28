//! The tasks after some commit, worked out naively, and what must hold of every commit.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct Model {
    /// The fields that commits have set.
    pub tasks: BTreeMap<String, Rc<Value>>,
    last_claim: u64,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn is_finished(task: &Value) -> bool {
    matches!(text(&task["status"]), "completed" | "cancelled")
}

impl Model {
    pub fn after(&self, commit: &Value) -> Self {
        let mut after = self.clone();
        for entry in items(&commit["changes"]) {
            let id = text(&entry["id"]);
            let before = after.tasks.remove(id);
            if entry["delete"] == true {
                assert!(before.is_some(), "{id} is deleted twice");
                continue;
            }
            let mut task = before.as_deref().cloned().unwrap_or(json!({ "status": "pending", "version": 0 }));
            let version = task["version"].as_u64().unwrap_or_default();
            entry["set"].as_object().into_iter().flatten().for_each(|(name, value)| task[name] = value.clone());
            assert_eq!(task["version"], version + 1, "a change of {id} was decided on an old version");
            if let (Some(before), Some(claim)) = (&before, entry["set"]["claim"].as_u64()) {
                let is_free = before["leaseExpiresAt"].as_str().is_none_or(|end| end <= text(&commit["at"]));
                assert!(is_free && !is_finished(before), "{id} gets a second holder");
                assert!(!self.is_waiting(id), "{id} is claimed while it waits");
                assert!(claim > after.last_claim, "claim number {claim} is given out again");
                after.last_claim = claim;
            }
            if matches!(text(&commit["operation"]), "checkpoint" | "renew" | "keep_alive") {
                assert_eq!(task["owner"], commit["agent"], "{id} is worked on by another than its holder");
            }
            after.tasks.insert(id.to_owned(), Rc::new(task));
        }
        for id in after.tasks.keys() {
            after.check_edges(id, &mut Vec::new());
        }
        after
    }

    fn check_edges<'a>(&'a self, id: &'a str, path: &mut Vec<&'a str>) {
        assert!(!path.contains(&id), "a cycle: {path:?}");
        let task = self.tasks.get(id).unwrap_or_else(|| panic!("{path:?} leads to {id}, which does not exist"));
        assert!(task["parent"].as_str().is_none_or(|parent| self.tasks.contains_key(parent)), "{id} is an orphan");
        path.push(id);
        items(&task["blockedBy"]).for_each(|blocker| self.check_edges(text(blocker), path));
        path.pop();
    }

    fn is_waiting(&self, id: &str) -> bool {
        let mut lineage = std::iter::successors(self.tasks.get(id), |task| self.tasks.get(task["parent"].as_str()?));
        let is_unmet = |blocker: &Value| self.tasks[text(blocker)]["status"] != "completed";
        self.tasks.values().any(|child| child["parent"] == id && !is_finished(child))
            || lineage.any(|task| task["status"] == "cancelled" || items(&task["blockedBy"]).any(is_unmet))
    }

    /// Whether `shown`, from a reply or a file, is one of these tasks.
    pub fn has(&self, shown: &Value) -> bool {
        let id = text(&shown["id"]);
        let Some(Value::Object(task)) = self.tasks.get(id).map(Rc::as_ref) else { return false };
        let state = || if self.is_waiting(id) { "blocked" } else { "ready" };
        let dependents = self.tasks.values().filter(|other| items(&other["blockedBy"]).any(|blocker| blocker == id));
        task.iter().all(|(name, value)| shown[name] == *value)
            && (task["status"] != "pending" || shown.get("state").is_none_or(|shown| shown == state()))
            && shown["blocks"].as_array().is_none_or(|blocks| blocks.len() == dependents.count())
    }

    /// Whether `list` is all these tasks.
    pub fn is(&self, list: &Value) -> bool {
        let count = self.tasks.len();
        list["total"] == count && items(&list["tasks"]).count() == count && items(&list["tasks"]).all(|it| self.has(it))
    }
}
