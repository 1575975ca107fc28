//! Keeps up to N jobs going, until nothing is left that could still become ready. The rules say what is ready.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use taskstore::request::{List, Log, Ready};
use taskstore::{Error, Result, State, Task, TaskId, Timestamp};

use super::Runner;
use super::job::{Job, unless_refused};
use super::progress::Progress;
use super::summary::Summary;
use crate::confine::caught;

enum Event {
    StoreChanged,
    Signal(i32),
    /// With whether its task is to be retried.
    JobEnded(Arc<Job>, Result<bool>),
}

pub struct Scheduler {
    runner: Arc<Runner>,
    events: (Sender<Event>, Receiver<Event>),
    progress: Progress,
    /// One for each task at most, until its worker has ended.
    jobs: HashMap<TaskId, Arc<Job>>,
    retries: HashMap<TaskId, u32>,
    /// Tasks that came back ready, with their claim and version then. Starting one again would be a retry, and perhaps
    /// one without end, until someone has done something to it other than to try it too.
    given_back: HashMap<TaskId, (Option<u64>, u64)>,
    /// The tasks that this run has completed.
    completed: Vec<TaskId>,
    signal: Option<i32>,
    fault: Option<Error>,
}

impl Scheduler {
    pub fn new(runner: Arc<Runner>) -> Result<Self> {
        let events = mpsc::channel();
        let mut signals = Signals::new(caught(&[SIGINT, SIGTERM, SIGHUP]))
            .map_err(|cause| Error::unavailable(format_args!("Cannot catch signals: {cause}"), false))?;
        let (on_signal, on_change) = (events.0.clone(), events.0.clone());
        thread::spawn(move || signals.forever().try_for_each(|signal| on_signal.send(Event::Signal(signal))).ok());
        let mut watch = runner.store.watch();
        thread::spawn(move || {
            while on_change.send(Event::StoreChanged).is_ok() {
                watch.wait(Duration::MAX);
            }
        });
        let (jobs, retries, given_back, completed, signal, fault) = Default::default();
        Ok(Self { runner, events, progress: Progress::new(), jobs, retries, given_back, completed, signal, fault })
    }

    /// Also returns the signal that cut the run short, if one did. No worker is left when this returns.
    pub fn drain(mut self) -> Result<(Summary, Option<i32>)> {
        loop {
            let mut patience = Duration::MAX;
            if self.signal.is_none() && self.fault.is_none() {
                match self.step() {
                    Ok(Step::Done(summary)) => return Ok((summary, None)),
                    Ok(Step::Wait(duration)) => patience = duration,
                    Err(error) => self.fault = Some(error),
                }
            }
            if self.signal.is_some() || self.fault.is_some() {
                self.jobs.values().for_each(|job| job.stopper.stop());
                if self.jobs.is_empty() {
                    return self.fault.take().map_or_else(|| Ok((self.summary()?, self.signal)), Err);
                }
            }
            let first = self.events.1.recv_timeout(patience).ok();
            for event in first.into_iter().chain(self.events.1.try_iter()).collect::<Vec<_>>() {
                if let Err(error) = self.handle(event) {
                    self.fault.get_or_insert(error);
                }
            }
        }
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::StoreChanged => {}
            Event::Signal(signal) => self.signal = Some(signal),
            Event::JobEnded(job, outcome) => {
                self.jobs.remove(&job.id);
                let task = unless_refused(self.runner.store.show(&job.id))?;
                self.progress.ended(&job, task.as_ref());
                match task {
                    Some(task) if task.state == State::Completed => self.completed.push(task.stored.id),
                    Some(task) if task.state == State::Ready && !job.session.has_handed_on(&job.id) => {
                        self.given_back.insert(job.id.clone(), (task.claim, task.version));
                    }
                    _ => {}
                }
                if outcome? {
                    *self.retries.entry(job.id.clone()).or_default() += 1;
                }
            }
        }
        Ok(())
    }

    fn step(&mut self) -> Result<Step> {
        for job in self.jobs.values() {
            if job.session.has_lost(&job.id)? {
                job.stopper.stop();
            }
        }
        let sequence = self.sequence()?;
        self.start_jobs()?;
        if self.jobs.len() == self.runner.settings.jobs.get() {
            return Ok(Step::Wait(Duration::MAX));
        }
        let timed = self.runner.store.list(List::new().states(["running", "scheduled"]).all(true))?.tasks;
        // By the store's clock, since this machine's may be off.
        let now = if timed.is_empty() { Timestamp::default() } else { self.runner.store.status()?.now };
        let ends = timed.iter().filter_map(|task| task.lease_expires_at.or(task.not_before));
        let until_first = ends.min().map(|end| Duration::from_millis(end.millis_since(now).max(1) as u64));
        if !self.jobs.is_empty() {
            return Ok(Step::Wait(until_first.unwrap_or(Duration::MAX)));
        }
        let awaited = self.awaited(&timed, now)?;
        self.progress.waiting(awaited, self.runner.settings.watch);
        let summary = (awaited.is_none() && !self.runner.settings.watch).then(|| self.summary()).transpose()?;
        if !self.startable()?.is_empty() || self.sequence()? != sequence {
            // The clock or the store has moved on between these readings.
            return Ok(Step::Wait(Duration::ZERO));
        }
        Ok(summary.map_or(Step::Wait(until_first.unwrap_or(Duration::MAX)), Step::Done))
    }

    /// What is ready for this run, with some to spare for those that another runner gets first.
    fn startable(&self) -> Result<Vec<TaskId>> {
        let settings = &self.runner.settings;
        let limit = u32::try_from(self.given_back.len() + settings.jobs.get().saturating_add(4)).unwrap_or(u32::MAX);
        let ready = self.runner.store.ready(Ready { label: settings.label.clone(), ..Ready::new().limit(limit) })?;
        let is_given_back = |task: &Task| {
            self.given_back
                .get(&task.id)
                .is_some_and(|&(claim, version)| task.claim != claim || task.version == version)
        };
        let startable =
            ready.tasks.into_iter().filter(|task| !is_given_back(task) && !self.jobs.contains_key(&task.id));
        Ok(startable.map(|task| task.stored.id).collect())
    }

    fn start_jobs(&mut self) -> Result<()> {
        let is_full = |this: &Self| this.jobs.len() == this.runner.settings.jobs.get();
        if is_full(self) {
            return Ok(());
        }
        for id in self.startable()? {
            let Some(job) = Job::claim(&self.runner, &id)? else { continue };
            let (events, retried) = (self.events.0.clone(), self.retries.get(&id).copied().unwrap_or(0));
            self.progress.started(&job);
            self.given_back.remove(&id);
            self.jobs.insert(id, job.clone());
            thread::spawn(move || events.send(Event::JobEnded(job.clone(), job.work(retried))).ok());
            if is_full(self) {
                break;
            }
        }
        Ok(())
    }

    /// One of the `timed` tasks, which others hold or which are scheduled, that can still bring this run work.
    fn awaited<'t>(&self, timed: &'t [Task], now: Timestamp) -> Result<Option<&'t Task>> {
        let settings = &self.runner.settings;
        let is_asked = |task: &Task| settings.label.as_ref().is_none_or(|it| task.labels.contains(&it.trim().into()));
        // A lease no longer than ours may be a dead runner's. A longer one is someone's who is to be left to it.
        let horizon = now.plus_seconds(settings.lease.max(*taskstore::limits::LEASE_SECONDS.start()));
        let may_fall_to_us = |task: &&Task| is_asked(task) && task.lease_expires_at.is_none_or(|end| end <= horizon);
        if timed.is_empty() || timed.iter().any(|task| may_fall_to_us(&task)) {
            return Ok(timed.iter().find(may_fall_to_us));
        }
        let blocked = self.runner.store.list(List::new().states(["blocked", "reclaimable"]).all(true))?.tasks;
        let waits: HashMap<&TaskId, &[TaskId]> = blocked.iter().map(|task| (&task.id, &task.waiting_on[..])).collect();
        let mut stack: Vec<&TaskId> = blocked.iter().filter(|task| is_asked(task)).map(|task| &task.id).collect();
        let mut needed = HashSet::new();
        while let Some(id) = stack.pop() {
            stack.extend(waits.get(id).copied().unwrap_or_default().iter().filter(|&id| needed.insert(id)));
        }
        Ok(timed.iter().find(|task| task.state == State::Running && needed.contains(&task.id)))
    }

    fn sequence(&self) -> Result<u64> {
        Ok(self.runner.store.log(Log::new().after(u64::MAX))?.sequence)
    }

    fn summary(&self) -> Result<Summary> {
        let unfinished = List { label: self.runner.settings.label.clone(), ..List::new().limit(u32::MAX) };
        let logs = self.runner.logs.is_dir().then(|| self.runner.logs.display().to_string());
        Ok(Summary::new(self.completed.clone(), self.runner.store.list(unfinished)?.tasks, logs))
    }
}

enum Step {
    /// For at most this long, if nothing happens.
    Wait(Duration),
    Done(Summary),
}
