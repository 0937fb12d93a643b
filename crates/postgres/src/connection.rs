//! One connection, set up so that neither the server's defaults nor its statistics can change what the store does.

use std::collections::HashMap;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row, Statement};

use crate::PostgresUrl;
use crate::error::{PostgresError, Result};

/// How long a server that has accepted a connection may take to log it in.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(10);
/// After this much silence each side starts to probe the other, and after three times as much it gives up.
const KEEP_ALIVE: Duration = Duration::from_secs(3);
/// What the library has for it unless the URL says.
const LIBRARY_KEEP_ALIVE: Duration = Duration::from_secs(2 * 60 * 60);

/// A queue's table is empty one minute and huge the next, so its statistics mislead. Every statement is written for
/// one index, and the planner is left no other way. Older servers lack some of the timeouts. Setting
/// `synchronous_commit` also shields it from a reload.
const SETTINGS: &str = "
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off; SET jit = off;
    SET plan_cache_mode = force_generic_plan; SET max_parallel_workers_per_gather = 0;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config(name, '0', false)
    FROM unnest('{statement,lock,transaction,idle_session,idle_in_transaction_session}'::text[]) kind,
        concat(kind, '_timeout') name
    WHERE current_setting(name, true) IS NOT NULL;
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    SELECT set_config('synchronous_commit',
        CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false)";

pub(crate) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

pub(crate) struct Connection {
    client: Client,
    driver: JoinHandle<()>,
    statements: HashMap<&'static str, Statement>,
}

impl Connection {
    /// Connects to a server that takes writes. Scripts find `holder` in the setting `towline.holder`.
    pub(crate) async fn open_as(url: &PostgresUrl, holder: &str) -> Result<Self> {
        let mut url = url.clone();
        url.config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        let connection = Self::open(&url).await?;
        let name = "SELECT set_config('towline.holder', $1, false)";
        within(LOGIN_TIMEOUT, async { Ok(connection.client.query_typed(name, &[(&holder, Type::TEXT)]).await?) })
            .await?;
        Ok(connection)
    }

    pub(crate) async fn open(url: &PostgresUrl) -> Result<Self> {
        let mut config = url.config.clone();
        if config.get_keepalives_idle() == LIBRARY_KEEP_ALIVE {
            config.keepalives_idle(KEEP_ALIVE).keepalives_interval(KEEP_ALIVE);
        }
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(3 * KEEP_ALIVE);
        }
        let dialling = config.get_connect_timeout().copied().unwrap_or_default();
        let hosts = config.get_hosts().len().try_into().unwrap_or(u32::MAX);
        within(dialling.saturating_mul(hosts).saturating_add(LOGIN_TIMEOUT), async {
            let (client, driver) = config.connect(url.tls.connector()?).await?;
            // Its failure reaches the caller through the client.
            let driver = tokio::spawn(async { drop(driver.await) });
            let connection = Self { client, driver, statements: HashMap::new() };
            connection.run(&format!("SET search_path = {}; {SETTINGS}", url.schema())).await?;
            Ok(connection)
        })
        .await
    }

    /// Sends the script as one message, so that the server runs it to its end even if this process freezes.
    pub(crate) async fn run(&self, script: &str) -> Result<()> {
        Ok(self.client.batch_execute(script).await?)
    }

    /// As [`run`](Self::run), and returns the number that the script selects, if it does.
    pub(crate) async fn run_for_number(&self, script: &str) -> Result<Option<i64>> {
        let replies = self.client.simple_query(script).await?;
        Ok(replies.iter().rev().find_map(|reply| match reply {
            tokio_postgres::SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok(),
            _ => None,
        }))
    }

    /// Prepares the statement at its first use.
    pub(crate) async fn query(&mut self, sql: &'static str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql, self.client.prepare(sql).await?);
        }
        Ok(self.client.query(&self.statements[sql], parameters).await?)
    }
}

impl Drop for Connection {
    /// Left to itself, the driver would wait for replies that may never come.
    fn drop(&mut self) {
        self.driver.abort();
    }
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(PostgresError::Silent(limit)))
}
