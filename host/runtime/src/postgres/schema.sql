-- The tables are taskstore's own. The two views are for anyone to read.
CREATE TABLE taskstore.version AS SELECT 1 AS version;

CREATE TABLE taskstore.stores (store integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE);

-- The last is the store's head. Those before it are for a writer that must find out whether its own is among them.
CREATE TABLE taskstore.commits (
    store integer, sequence bigint, nonce bigint NOT NULL, summary text NOT NULL,
    PRIMARY KEY (store, sequence)
);

CREATE TABLE taskstore.task_rows (
    store integer, id text COLLATE "C", task text NOT NULL, custody text NOT NULL,
    shelf text COLLATE "C" NOT NULL, priority integer NOT NULL, place bigint NOT NULL,
    PRIMARY KEY (id, store)
);
CREATE INDEX ON taskstore.task_rows (shelf, store, priority, place);

CREATE TABLE taskstore.links (
    store integer, target text COLLATE "C", relation integer, place bigint, member text NOT NULL,
    PRIMARY KEY (target, store, relation, place)
);

CREATE TABLE taskstore.deletions (store integer, digest bytea, PRIMARY KEY (digest, store));

CREATE TABLE taskstore.event_rows (
    store integer, sequence bigint, part integer, at bigint NOT NULL, agent text NOT NULL, operation text NOT NULL,
    task text COLLATE "C" NOT NULL, deletes boolean NOT NULL, entry text NOT NULL,
    PRIMARY KEY (store, sequence, part)
);
CREATE INDEX ON taskstore.event_rows (task, store, sequence, part);

-- A task's text may hold the character U+0000, which jsonb cannot.
CREATE FUNCTION taskstore.parsed(text) RETURNS jsonb LANGUAGE sql IMMUTABLE
    AS $$ SELECT regexp_replace($1, '(?<!\\)((?:\\\\)*)\\u0000', '\1\\ufffd', 'g')::jsonb $$;

CREATE VIEW taskstore.tasks AS
SELECT name AS store, id, fields->>'subject' AS subject, fields->>'status' AS status, shelf = 'blocked' AS is_blocked,
    priority, fields->>'owner' AS owner, (fields->>'leaseExpiresAt')::timestamptz AS lease_expires_at,
    (fields->>'updatedAt')::timestamptz AS updated_at, place AS creation_order, fields
FROM taskstore.task_rows JOIN taskstore.stores USING (store), taskstore.parsed(task) AS fields;

CREATE VIEW taskstore.events AS
SELECT name AS store, event.sequence, to_timestamp(at / 1000.0) AS at, agent, operation, task AS id,
    coalesce(taskstore.parsed(entry)->'set', '{}') AS changes
FROM taskstore.event_rows AS event JOIN taskstore.stores USING (store);
