//! One connection to the server, used from blocking code.

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use taskstore_rules::Error;
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio_postgres::types::ToSql;
use tokio_postgres::{AsyncMessage, Client, Row, Statement};

use super::{Address, Failure};

pub type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub struct Session {
    client: Client,
    statements: RefCell<HashMap<&'static str, Statement>>,
    /// Told of each commit to the store, once it listens, and of the connection's end.
    woken: Arc<Notify>,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
}

impl Session {
    pub fn open(address: &Address) -> Result<Self, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime =
            runtime.map_err(|cause| Error::unavailable(format_args!("Cannot open a socket: {cause}"), false))?;
        let (tls, patience) = (address.tls()?, address.config.get_connect_timeout().copied().unwrap_or_default());
        let connected =
            runtime.block_on(async { tokio::time::timeout(3 * patience, address.config.connect(tls)).await });
        let (client, mut connection) =
            connected.map_err(|_| Failure::Lost("the server does not answer".to_owned()))??;
        let (woken, store) = (Arc::<Notify>::default(), address.store.clone());
        let waker = woken.clone();
        runtime.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await {
                if matches!(message, AsyncMessage::Notification(it) if it.payload() == store) {
                    waker.notify_one();
                }
            }
            waker.notify_one();
        });
        Ok(Self { client, statements: RefCell::default(), woken, runtime: Some(runtime) })
    }

    pub fn wait_for<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.as_ref().expect("it is not dropped").block_on(work)
    }

    pub fn run(&self, sql: &str) -> Result<(), Failure> {
        Ok(self.wait_for(self.client.batch_execute(sql))?)
    }

    pub fn query(&self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>, Failure> {
        self.query_between("", sql, parameters, "")
    }

    /// Sends all three before it waits for any.
    pub fn query_between(
        &self,
        before: &str,
        sql: &'static str,
        parameters: Parameters<'_>,
        after: &str,
    ) -> Result<Vec<Row>, Failure> {
        if !self.statements.borrow().contains_key(sql) {
            self.statements.borrow_mut().insert(sql, self.wait_for(self.client.prepare(sql))?);
        }
        let statement = self.statements.borrow()[sql].clone();
        let run = async |sql: &str| if sql.is_empty() { Ok(()) } else { self.client.batch_execute(sql).await };
        let all = async { tokio::join!(biased; run(before), self.client.query(&statement, parameters), run(after)) };
        let (before, rows, after) = self.wait_for(all);
        Ok(before.and(rows).and_then(|rows| after.map(|()| rows))?)
    }

    /// Returns false once the connection has ended.
    pub fn await_commit(&self, at_most: Duration) -> bool {
        self.wait_for(async { tokio::time::timeout(at_most, self.woken.notified()).await.ok() });
        !self.client.is_closed()
    }
}

impl Drop for Session {
    /// A plain drop panics in async code.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
