//! Every statement. They store and fetch; none knows what a task's status means.

pub const SCHEMA_VERSION: u32 = 1;
pub const SCHEMA: &str = include_str!("schema.sql");

/// Each statement has one good plan whatever the tables' sizes, so none is planned twice.
pub const SET_UP: &str =
    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off; SET tcp_user_timeout = '10s';
    SET idle_in_transaction_session_timeout = '5s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub const BEGIN_READ: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = '60s'";
pub const BEGIN_WRITE: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
pub const BEGIN_WRITE_MANY: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'";

/// The first query refuses a replica or a mere reader, also where the request would turn out to change nothing.
pub fn take_turn(begin: &str, store: &str) -> String {
    let key = xxhash_rust::xxh64::xxh64(store.as_bytes(), 0) >> 1;
    format!("{begin}; SELECT FROM taskstore.stores WHERE false FOR UPDATE; SELECT pg_advisory_lock({key})")
}

/// A turn outlasts a commit only inside the next transaction, so that the timeout for idling there always applies.
pub const COMMIT_AND_GO_ON: &str = "COMMIT AND CHAIN";
pub const COMMIT: &str = "COMMIT; SELECT pg_advisory_unlock_all()";
pub const ROLLBACK: &str = "ROLLBACK; SELECT pg_advisory_unlock_all()";

/// From the catalogue's rows, which unlike its caches are as of this statement.
pub const HAS_SCHEMA: &str = "SELECT count(*) > 0, count(pg_class.oid) > 0 FROM pg_namespace
    LEFT JOIN pg_class ON relnamespace = pg_namespace.oid AND relname = 'version' WHERE nspname = 'taskstore'";
pub const LOCK_SCHEMA: &str =
    "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext('taskstore'))";
pub const VERSION: &str = "SELECT version FROM taskstore.version";

pub const HEAD: &str = "SELECT store, coalesce(sequence, 0), coalesce(nonce, 0), summary, clock_timestamp()
    FROM taskstore.stores LEFT JOIN LATERAL (
        SELECT sequence, nonce, summary FROM taskstore.commits WHERE store = stores.store ORDER BY sequence DESC LIMIT 1
    ) AS last ON true WHERE name = $1";
pub const ADD_STORE: &str = "INSERT INTO taskstore.stores (name) VALUES ($1) ON CONFLICT DO NOTHING";

/// Adds the first `$2` links of each row's id.
macro_rules! with_links {
    ($rows:literal) => {
        concat!(
            "SELECT found.*, relations, places, members FROM (", $rows, ") AS found, LATERAL (
                SELECT array_agg(relation) AS relations, array_agg(place) AS places, array_agg(member) AS members
                FROM (SELECT * FROM taskstore.links WHERE store = $1 AND target = found.id ORDER BY relation, place LIMIT $2) AS first
            ) AS links"
        )
    };
}

pub const TASKS: &str = with_links!(
    "SELECT asked.id, task, custody, shelf, priority, place FROM unnest($3::text[]) AS asked (id)
     LEFT JOIN LATERAL (SELECT * FROM taskstore.task_rows WHERE store = $1 AND id = asked.id LIMIT 1) AS kept ON true"
);
pub const SHELF: &str = with_links!(
    "SELECT id, task, custody, shelf, priority, place FROM taskstore.task_rows
     WHERE store = $1 AND shelf = $3 AND priority = $4 AND place >= $5 ORDER BY place LIMIT $6"
);
pub const LINKS: &str = "SELECT place, member FROM taskstore.links
    WHERE store = $1 AND target = $2 AND relation = $3 AND place >= $4 ORDER BY place LIMIT $5";
pub const WAS_DELETED: &str = "SELECT FROM taskstore.deletions WHERE store = $1 AND digest = $2";

macro_rules! events {
    ($filter:literal) => {
        concat!(
            "SELECT sequence, part, at, agent, operation, task, deletes, entry FROM taskstore.event_rows
             WHERE store = $1 AND (sequence, part) >= ($2, $3) AND ",
            $filter,
            " ORDER BY sequence, part LIMIT $4"
        )
    };
}

pub const ALL_EVENTS: &str = events!("$5::text IS NULL");
pub const EVENTS_OF_TASK: &str = events!("task = $5");

/// How many commits are kept, and after how many the earlier ones go.
pub const KEPT_COMMITS: i64 = 1 << 16;
pub const TRIM_INTERVAL: i64 = 1 << 10;
pub const TRIM: &str = "DELETE FROM taskstore.commits WHERE store = $1 AND sequence <= $2";

/// The key of `commits` refuses it if the store has moved on.
pub const APPEND: &str = "WITH
    head AS (INSERT INTO taskstore.commits VALUES ($1, $2, $3, $4)),
    events AS (INSERT INTO taskstore.event_rows SELECT $1, $2, *
        FROM unnest($6::integer[], $7::bigint[], $8::text[], $9::text[], $10::text[], $11::boolean[], $12::text[])),
    kept AS (INSERT INTO taskstore.task_rows SELECT $1, *
        FROM unnest($13::text[], $14::text[], $15::text[], $16::text[], $17::integer[], $18::bigint[])
        ON CONFLICT (id, store) DO UPDATE SET task = excluded.task, custody = excluded.custody, shelf = excluded.shelf,
            priority = excluded.priority, place = excluded.place)
    SELECT pg_notify('taskstore', $5)";

/// Most commits do without this.
pub const RELINK: &str = "WITH
    joined AS (INSERT INTO taskstore.links SELECT $1, * FROM unnest($2::text[], $3::integer[], $4::bigint[], $5::text[])),
    departed AS (DELETE FROM taskstore.links WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM taskstore.links WHERE (store, target, relation, place) = ($1, it.target, it.relation, it.place))
        FROM unnest($6::text[], $7::integer[], $8::bigint[]) AS it (target, relation, place)))),
    removed AS (DELETE FROM taskstore.task_rows WHERE store = $1 AND id = ANY ($9))
    INSERT INTO taskstore.deletions SELECT $1, * FROM unnest($10::bytea[]) ON CONFLICT DO NOTHING";

pub const NONCE: &str = "SELECT nonce FROM taskstore.commits WHERE store = $1 AND sequence = $2";

macro_rules! old_events {
    ($verb:literal, $end:literal) => {
        concat!(
            "WITH old AS (",
            $verb,
            " FROM taskstore.event_rows AS event WHERE store = $1 AND (at <= $2
                OR task IN (SELECT unnest($3::text[])) OR EXISTS (SELECT FROM taskstore.event_rows
                    WHERE store = $1 AND task = event.task AND sequence >= event.sequence AND deletes)) ",
            $end,
            ")
             SELECT count(*) FROM old WHERE operation <> 'prune'"
        )
    };
}

pub const COUNT_OLD: &str = old_events!("SELECT operation", "");
pub const ERASE_OLD: &str = old_events!("DELETE", "RETURNING operation");
