//! The group's schema, and the statements that take, keep and give up its lease.
//!
//! The `lease` table is the same in every version, so that any release can tell whether it may take over.

use std::time::Duration;

use crate::PostgresUrl;
use crate::connection::Connection;
use crate::error::{PostgresError, Result};

/// Each brings the schema to the next version.
const MIGRATIONS: [&str; 1] = [include_str!("schema.sql")];
const VERSION: i32 = MIGRATIONS.len() as i32;

/// A client that froze or was cut off within a transaction would hold the fence's row for good. Ending its session
/// rolls the transaction back, unless it has committed already.
const END_WRITERS: &str = "
    PERFORM pg_terminate_backend(pid) FROM pg_locks
    WHERE relation = 'head'::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database());";

const IS_OURS: &str = "holder = current_setting('towline.holder')";

/// What the lease's row says.
pub(crate) struct State {
    pub(crate) version: i32,
    /// Who else holds the lease, and for how much longer.
    pub(crate) rival: Option<(String, Duration)>,
}

/// Reads the lease, and refuses a newer schema.
pub(crate) async fn state(connection: &mut Connection) -> Result<State> {
    let sql = "
        SELECT version, nullif(holder, current_setting('towline.holder', true)),
            greatest(0, date_part('epoch', expires - clock_timestamp()))
        FROM lease";
    let rows = connection.query(sql, &[]).await?;
    let row = rows.first().ok_or_else(|| PostgresError::Damaged("the table `lease` is empty".into()))?;
    let (version, holder): (i32, Option<String>) = (row.try_get(0)?, row.try_get(1)?);
    if version > VERSION {
        return Err(PostgresError::NewerSchema { found: version, known: VERSION });
    }
    let remaining = Duration::try_from_secs_f64(row.try_get(2)?).unwrap_or(Duration::MAX);
    Ok(State { version, rival: holder.zip(Some(remaining)).filter(|_| !remaining.is_zero()) })
}

/// The role that owns the group's tables, and whether this connection has its rights. None if there are no tables.
pub(crate) async fn owner(connection: &mut Connection, url: &PostgresUrl) -> Result<Option<(String, bool)>> {
    let sql = "
        SELECT relowner::regrole::text, pg_has_role(relowner, 'USAGE')
        FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
        WHERE relname = 'lease' AND nspname = 'towline_' || $1";
    Ok(connection.query(sql, &[&url.group]).await?.first().map(|row| (row.get(0), row.get(1))))
}

/// Makes the schema with nothing but its lease. One that an administrator has made needs no right on the database.
pub(crate) async fn create(connection: &Connection, url: &PostgresUrl) -> Result<()> {
    let schema = url.schema();
    let script = format!(
        "DO $$ BEGIN
            PERFORM pg_advisory_xact_lock(hashtextextended('{schema}', 0));
            IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'towline_{group}') THEN
                CREATE SCHEMA {schema};
            END IF;
            CREATE TABLE IF NOT EXISTS {schema}.lease (
                version integer NOT NULL, epoch bigint PRIMARY KEY, holder text, expires timestamptz NOT NULL);
            INSERT INTO {schema}.lease SELECT 0, 0, NULL, now() WHERE NOT EXISTS (SELECT FROM {schema}.lease);
        END $$",
        group = url.group
    );
    connection.run(&script).await
}

/// Takes the lease if it is free or already ours, and returns the new epoch. Once this has committed, no write of an
/// earlier epoch can.
pub(crate) async fn take(connection: &Connection, length: Duration) -> Result<Option<i64>> {
    let migrate = |(from, script)| format!("IF was.version = {from} THEN {script} was.version := {from} + 1; END IF;");
    let (migrations, expiry) = (MIGRATIONS.iter().enumerate().map(migrate).collect::<String>(), expiry(length));
    let script = format!(
        "SET LOCAL lock_timeout = 250;
        DO $take$ DECLARE was lease; BEGIN
            SELECT * INTO was FROM lease
            WHERE (holder IS NULL OR expires <= clock_timestamp() OR {IS_OURS}) AND version <= {VERSION} FOR UPDATE;
            IF NOT FOUND THEN RETURN; END IF;
            IF was.version > 0 THEN {END_WRITERS} END IF;
            {migrations}
            UPDATE head SET epoch = was.epoch + 1, step = 0;
            UPDATE shelves SET list = NULL, parity = parity # (~list)
            WHERE volatile AND list IS NOT NULL AND is_sound(shelves);
            UPDATE lease SET version = {VERSION}, epoch = was.epoch + 1, holder = current_setting('towline.holder'),
                expires = {expiry};
        END $take$;
        SELECT epoch FROM lease WHERE {IS_OURS} AND version = {VERSION}"
    );
    connection.run_for_number(&script).await
}

/// Returns false if the lease has passed to another.
pub(crate) async fn renew(connection: &Connection, epoch: i64, length: Duration) -> Result<bool> {
    let expiry = expiry(length);
    let script = format!("UPDATE lease SET expires = {expiry} WHERE epoch = {epoch} AND {IS_OURS} RETURNING epoch");
    Ok(connection.run_for_number(&script).await?.is_some())
}

pub(crate) async fn release(connection: &Connection, epoch: i64) -> Result<()> {
    let script = format!("UPDATE lease SET holder = NULL, expires = now() WHERE epoch = {epoch} AND {IS_OURS}");
    connection.run(&script).await
}

/// Settles what a lost connection left open, and returns the last step that committed. None if the lease has passed.
///
/// It writes, because a commit can be visible before the replicas have it, and this one waits for them.
pub(crate) async fn look_up_step(connection: &Connection, epoch: i64) -> Result<Option<i64>> {
    let is_held = format!("EXISTS (SELECT FROM lease WHERE epoch = {epoch} AND {IS_OURS} FOR SHARE)");
    let script = format!(
        "SET LOCAL lock_timeout = 250;
        DO $$ BEGIN IF {is_held} THEN {END_WRITERS} END IF; END $$;
        UPDATE head SET step = step WHERE epoch = {epoch} AND {is_held} RETURNING step"
    );
    connection.run_for_number(&script).await
}

fn expiry(length: Duration) -> String {
    format!("clock_timestamp() + interval '{} milliseconds'", length.as_millis())
}
