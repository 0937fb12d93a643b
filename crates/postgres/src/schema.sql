-- Version 1 of a group's schema. The lease's holder runs this in the transaction that takes the lease.

-- The fence. Every write moves this one row on by a step, in its own transaction.
-- Without its key, each write would read all the pages that the row has filled while a long snapshot was open.
CREATE TABLE head (
    epoch bigint PRIMARY KEY,
    step bigint NOT NULL,
    -- An id is never used again, since an entry of a discarded shelf may outlast its message.
    last_message bigint NOT NULL
) WITH (vacuum_truncate = off);
INSERT INTO head VALUES (0, 0, 0);

-- A list has a shelf for its lasting entries and one for its volatile ones. A shelf with no list was discarded whole.
CREATE TABLE shelves (
    id bigint PRIMARY KEY,
    list bigint,
    entries bigint NOT NULL DEFAULT 0,
    bytes bigint NOT NULL DEFAULT 0,
    -- Each change is added to it, and it is never worked out anew, which would hide damage.
    parity bigint NOT NULL,
    volatile boolean NOT NULL
) WITH (fillfactor = 50, vacuum_truncate = off);

-- One wrong bit here could discard a whole backlog.
CREATE FUNCTION is_sound(shelf shelves) RETURNS boolean LANGUAGE sql IMMUTABLE AS $is_sound$
    SELECT shelf.parity = shelf.id # coalesce(shelf.list, -1) # shelf.entries # shelf.bytes # shelf.volatile::integer
$is_sound$;

CREATE TABLE entries (
    shelf bigint NOT NULL,
    message bigint NOT NULL,
    expiration bigint NOT NULL,
    bytes integer NOT NULL,
    redeliveries integer NOT NULL,
    checksum integer NOT NULL,
    shared boolean NOT NULL,
    place bytea NOT NULL,
    PRIMARY KEY (shelf, place)
) WITH (vacuum_truncate = off);
-- An entry of a plain queue is in none of these.
CREATE INDEX entries_shared ON entries (message) WHERE shared;
CREATE INDEX entries_expiring ON entries (shelf, expiration) WHERE expiration > 0;
CREATE INDEX entries_ranked ON entries (shelf, substr(place, 9)) WHERE substr(place, 1, 8) <> int8send(0);

CREATE TABLE messages (id bigint PRIMARY KEY, body bytea NOT NULL)
    WITH (toast_tuple_target = 8160, vacuum_truncate = off);
-- Compression would cost more than the rest of a write.
ALTER TABLE messages ALTER body SET STORAGE EXTERNAL;

-- A key may be too long for an index.
CREATE TABLE records (digest bytea PRIMARY KEY, checksum integer NOT NULL, key bytea NOT NULL, value bytea NOT NULL)
    WITH (fillfactor = 50, vacuum_truncate = off);

-- Makes one step's changes, and returns what each shelf that changed now holds.
CREATE FUNCTION apply(
    own_epoch bigint, next_step bigint,
    message_ids bigint[], message_bodies bytea[],
    discarded bigint[], opened bigint[], opened_lists bigint[], opened_volatile boolean[],
    gone_shelves bigint[], gone_places bytea[],
    new_shelves bigint[], new_messages bigint[], new_expirations bigint[], new_bytes integer[],
    new_redeliveries integer[], new_checksums integer[], new_shared boolean[], new_places bytea[],
    recounted_shelves bigint[], recounted_places bytea[], recounts integer[],
    put_keys bytea[], put_values bytea[], put_checksums integer[], deleted_keys bytea[]
) RETURNS SETOF shelves LANGUAGE plpgsql AS $apply$
DECLARE
    lost_shelves bigint[];
    lost_messages bigint[];
    lost_bytes integer[];
    change record;
    changed shelves;
BEGIN
    UPDATE head SET step = next_step, last_message = greatest(last_message, message_ids[cardinality(message_ids)])
    WHERE epoch = own_epoch AND step = next_step - 1;
    IF NOT FOUND THEN
        RAISE 'step % of epoch % is out of turn', next_step, own_epoch USING ERRCODE = 'TL001';
    END IF;

    IF cardinality(message_ids) > 0 THEN
        INSERT INTO messages SELECT unnest(message_ids), unnest(message_bodies);
    END IF;
    IF cardinality(discarded) > 0 THEN
        UPDATE shelves SET list = NULL, parity = parity # (~list) WHERE id = ANY (discarded);
    END IF;
    IF cardinality(opened) > 0 THEN
        INSERT INTO shelves (id, list, volatile, parity)
        SELECT id, list, volatile, id # list # volatile::integer
        FROM unnest(opened, opened_lists, opened_volatile) AS o (id, list, volatile);
    END IF;

    IF cardinality(gone_shelves) > 0 THEN
        WITH lost AS (
            DELETE FROM entries WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM entries WHERE shelf = gone.shelf AND place = gone.place)
                FROM unnest(gone_shelves, gone_places) gone (shelf, place)))
            RETURNING shelf, message, bytes)
        SELECT array_agg(shelf), array_agg(message), array_agg(bytes) INTO lost_shelves, lost_messages, lost_bytes
        FROM lost;
    END IF;
    IF cardinality(new_shelves) > 0 THEN
        INSERT INTO entries SELECT unnest(new_shelves), unnest(new_messages), unnest(new_expirations),
            unnest(new_bytes), unnest(new_redeliveries), unnest(new_checksums), unnest(new_shared), unnest(new_places);
    END IF;
    IF lost_messages IS NOT NULL THEN
        DELETE FROM messages WHERE id = ANY (ARRAY(
            SELECT lost FROM unnest(lost_messages) lost
            WHERE NOT EXISTS (SELECT FROM entries WHERE shared AND message = lost OFFSET 0)));
    END IF;
    IF cardinality(recounts) > 0 THEN
        FOR change IN SELECT * FROM unnest(recounted_shelves, recounted_places, recounts) AS c (shelf, place, count) LOOP
            UPDATE entries SET redeliveries = change.count, checksum = checksum # redeliveries # change.count
            WHERE shelf = change.shelf AND place = change.place;
        END LOOP;
    END IF;

    IF cardinality(put_keys) > 0 THEN
        INSERT INTO records
        SELECT sha256(key), checksum, key, value
        FROM unnest(put_keys, put_values, put_checksums) put (key, value, checksum)
        ON CONFLICT (digest) DO UPDATE SET checksum = excluded.checksum, value = excluded.value;
    END IF;
    IF cardinality(deleted_keys) > 0 THEN
        DELETE FROM records WHERE digest = ANY (ARRAY(SELECT sha256(key) FROM unnest(deleted_keys) key));
    END IF;

    FOR change IN
        SELECT shelf, sum(count) AS entries, sum(size) AS bytes
        FROM (SELECT unnest(new_shelves), 1, unnest(new_bytes)
            UNION ALL SELECT unnest(lost_shelves), -1, -unnest(lost_bytes)) AS c (shelf, count, size)
        GROUP BY shelf
    LOOP
        UPDATE shelves SET entries = entries + change.entries, bytes = bytes + change.bytes,
            parity = parity # entries # (entries + change.entries) # bytes # (bytes + change.bytes)
        WHERE id = change.shelf
        RETURNING * INTO changed;
        IF is_sound(changed) IS NOT TRUE THEN
            RAISE 'the shelf % fails its checksum', change.shelf USING ERRCODE = 'data_corrupted';
        ELSIF changed.entries = 0 THEN
            DELETE FROM shelves WHERE id = change.shelf;
        END IF;
        RETURN NEXT changed;
    END LOOP;
END
$apply$;
