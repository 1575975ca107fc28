//! What the runner is doing, on standard error: a line for each event, and on a terminal a live one for each worker.

use std::collections::HashMap;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use taskstore::reply::Claimed;
use taskstore::{State, Task, TaskId};
use taskstore_commands::line_of;

use super::job::Job;

pub struct Progress {
    bars: MultiProgress,
    workers: HashMap<TaskId, (ProgressBar, Instant)>,
    last_wait: Option<String>,
}

impl Progress {
    pub fn new() -> Self {
        Self { bars: MultiProgress::new(), workers: HashMap::new(), last_wait: None }
    }

    pub fn started(&mut self, job: &Job) {
        let Claimed { task, handover } = &job.claimed;
        // A job ends after its task does, and a dependent must not seem to have started too early.
        handover.blockers.iter().chain(&handover.children).for_each(|done| self.end(&done.id, "completed", ""));
        let title = format!("{}  {}", task.id, line_of(&task.subject, 80));
        let style = ProgressStyle::with_template("{spinner} {elapsed:>4}  {wide_msg}").expect("the template is valid");
        let bar = self.bars.add(ProgressBar::new_spinner().with_style(style).with_message(title.clone()));
        let verb = if task.checkpoint.is_some() { "resumed" } else { "started" };
        if self.bars.is_hidden() {
            self.say(&format!("{verb:9}  {title}"));
        } else {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        self.workers.insert(job.id.clone(), (bar, Instant::now()));
        self.last_wait = None;
    }

    /// `task` is how the job's task now stands, unless it was deleted.
    pub fn ended(&mut self, job: &Job, task: Option<&Task>) {
        let log = format!("; see {}", line_of(&job.log.display().to_string(), usize::MAX));
        let (verb, more) = match task.map(|task| task.state) {
            None => ("deleted".to_owned(), ""),
            Some(State::Running | State::Reclaimable) => ("lost".to_owned(), ""),
            Some(State::Ready | State::Blocked) => ("released".to_owned(), ""),
            Some(State::Scheduled) => ("to retry".to_owned(), log.as_str()),
            Some(state) => (state.to_string(), if state == State::Failed { log.as_str() } else { "" }),
        };
        self.end(&job.id, &verb, more);
    }

    /// Does nothing if the end has been told already.
    fn end(&mut self, id: &TaskId, verb: &str, more: &str) {
        let Some((bar, start)) = self.workers.remove(id) else { return };
        bar.finish_and_clear();
        self.bars.remove(&bar);
        self.say(&format!("{verb:9}  {id}  after {:.1} s{more}", start.elapsed().as_secs_f64()));
    }

    /// Says once why no worker is running.
    pub fn waiting(&mut self, awaited: Option<&Task>, is_watching: bool) {
        let cause = match awaited.map(|task| (&task.id, &task.owner)) {
            Some((id, Some(owner))) => format!("{id}, which {} holds", line_of(owner, 80)),
            Some((id, None)) => format!("{id}, which is scheduled"),
            None if is_watching => "new tasks".to_owned(),
            None => return,
        };
        if self.last_wait.as_ref() != Some(&cause) {
            self.say(&format!("waiting    for {cause}"));
            self.last_wait = Some(cause);
        }
    }

    /// Work goes on if nobody is listening.
    fn say(&self, line: &str) {
        self.bars.suspend(|| io::stderr().write_all(format!("{line}\n").as_bytes()).ok());
    }
}
