CREATE TABLE IF NOT EXISTS lineage_stamps.tables (
    id bigint PRIMARY KEY,
    relation regclass NOT NULL UNIQUE,
    keeps_values boolean NOT NULL,
    has_column boolean NOT NULL,
    since timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- One row for each statement and table. No sequence is used anywhere: it would change the client's lastval().
CREATE TABLE IF NOT EXISTS lineage_stamps.writes (
    stamp uuid PRIMARY KEY,
    table_id bigint NOT NULL,
    xid xid8 NOT NULL,
    began timestamptz NOT NULL,
    at timestamptz NOT NULL,
    root oid NOT NULL,           -- while the table has this oid, a position in `columns` is a column's number
    depth smallint NOT NULL,     -- above 1 inside another trigger
    announced boolean NOT NULL,  -- a gateway was told
    emptied boolean NOT NULL,    -- TRUNCATE of the whole table
    target text[] NOT NULL,      -- the table or partition that the statement named
    columns text[] NOT NULL,
    key_columns smallint[] NOT NULL
);
CREATE INDEX IF NOT EXISTS writes_emptied ON lineage_stamps.writes (table_id) WHERE emptied;

-- One row for each changed row. Keys and values are row literals, such as (7,"a b").
CREATE TABLE IF NOT EXISTS lineage_stamps.changes (
    stamp uuid,
    n bigint,                    -- negative for the entry that a row leaves under its old key
    key_hash bigint NOT NULL,
    operation "char" NOT NULL,   -- insert, update, delete, truncate, or move to another key
    key text NOT NULL,
    old_key text,
    changed smallint[],          -- null for every column
    old_values text,
    new_values text,
    PRIMARY KEY (stamp, n)
);
CREATE INDEX IF NOT EXISTS changes_by_key ON lineage_stamps.changes (key_hash);

-- The gateway is told a secret, and rows carry its hash. So to have seen a stamp is not enough to claim it.
CREATE OR REPLACE FUNCTION lineage_stamps.stamp_of(secret text) RETURNS uuid LANGUAGE sql STABLE
RETURN encode(substr(sha256(textsend(secret)), 1, 16), 'hex')::uuid;

CREATE OR REPLACE FUNCTION lineage_stamps.announce(secret text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    nonce text := set_config('lineage.stamp_nonce', NULL, true);  -- as at login, whatever the client has set since
BEGIN
    IF nonce <> '' THEN
        RAISE INFO USING ERRCODE = 'LG001', MESSAGE = secret, DETAIL = nonce;
    END IF;
    RETURN coalesce(nonce <> '', false);
END
$$;

-- A setting holds the statements that are running on a table, innermost first, as {began, depth, mark, ...}.
-- A client can write to any setting, so the stamps of the side tables never come from there.
CREATE OR REPLACE FUNCTION lineage_stamps.running(table_id text) RETURNS text[] LANGUAGE sql
RETURN nullif(current_setting('lineage_stamps.running_' || table_id, true), '')::text[];

-- A mark that is used again in another transaction or message gives another stamp.
CREATE OR REPLACE FUNCTION lineage_stamps.secret_of(mark text) RETURNS text LANGUAGE sql
RETURN concat_ws(' ', pg_current_xact_id(), extract(epoch FROM statement_timestamp()), mark);

-- A table's column names by number, with null for a dropped one. pg_attribute would be as old as the snapshot.
CREATE OR REPLACE FUNCTION lineage_stamps.columns_of(relation oid) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    names text[] := '{}';
    name text;
BEGIN
    LOOP
        name := (pg_identify_object_as_address('pg_class'::regclass, relation, cardinality(names) + 1)).object_names[3];
        EXIT WHEN name IS NULL;
        names := names || CASE WHEN NOT starts_with(name, '........pg.dropped.') THEN name END;
    END LOOP;
    RETURN names;
END
$$;

-- The statement that fills `changes` for stamp $1 and table $2. It compares bytes and prints with output functions,
-- so it suits every type, and runs no cast or operator that a user has defined.
CREATE OR REPLACE FUNCTION lineage_stamps.recording(
    operation text, old_rows text, new_rows text, columns text[], keys smallint[], keeps_values boolean, in_step boolean
) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    key text; fields text; differences text; kept text; number int;
BEGIN
    FOREACH number IN ARRAY keys LOOP
        key := concat_ws(', ', key, 't.' || quote_ident(columns[number]));
    END LOOP;
    IF operation <> 'UPDATE' THEN
        FOR number IN 1 .. CASE WHEN keeps_values AND operation <> 'TRUNCATE' THEN cardinality(columns) ELSE 0 END LOOP
            kept := concat_ws(', ', kept, coalesce('t.' || quote_ident(columns[number]), 'NULL'));
        END LOOP;
        RETURN format(
            'INSERT INTO lineage_stamps.changes (stamp, n, key_hash, operation, key, %s)
             SELECT $1, row_number() OVER (), hashtextextended(key, $2), %L, key, kept
             FROM (SELECT ROW(%s)::text COLLATE "C" AS key, %s::text AS kept FROM %s t OFFSET 0) r',
            CASE operation WHEN 'INSERT' THEN 'new_values' ELSE 'old_values' END, lower(left(operation, 1) COLLATE "C"),
            key, coalesce('ROW(' || kept || ')', 'NULL'), CASE operation WHEN 'INSERT' THEN new_rows ELSE old_rows END);
    END IF;
    FOR number IN 1 .. cardinality(columns) LOOP
        IF columns[number] IS NULL THEN
            kept := concat_ws(', ', kept, 'NULL');
            CONTINUE;
        END IF;
        fields := concat_ws(', ', fields, format('t.%I AS c%s', columns[number], number));
        differences := concat_ws(', ', differences,
            format('CASE WHEN record_image_ne(ROW(o.c%1$s), ROW(n.c%1$s)) THEN %1$s END', number));
        kept := concat_ws(', ', kept, format('CASE WHEN %1$s = ANY(d.changed) THEN @.c%1$s END', number));
    END LOOP;
    kept := CASE WHEN keeps_values THEN 'ROW(' || kept || ')::text' ELSE 'NULL' END;
    -- Old and new rows come in the same order, which is the only link between them when the key changes.
    RETURN format(
        $sql$WITH updated AS (
            INSERT INTO lineage_stamps.changes
            SELECT $1, row_number() OVER (), hashtextextended(coalesce(n.key, o.key), $2),
                CASE WHEN o.key IS NULL THEN 'i' WHEN n.key IS NULL THEN 'd' ELSE 'u' END::"char",
                coalesce(n.key, o.key), CASE WHEN o.key <> n.key THEN o.key END,
                CASE WHEN o.key IS NOT NULL AND n.key IS NOT NULL THEN d.changed END, %6$s, %7$s
            FROM (SELECT row_number() OVER () AS place, ROW(%1$s)::text COLLATE "C" AS key, %2$s FROM %3$s t) o
            FULL JOIN (SELECT row_number() OVER () AS place, ROW(%1$s)::text COLLATE "C" AS key, %2$s FROM %4$s t) n
                USING (%8$s),
            LATERAL (SELECT array_remove(ARRAY[%5$s], NULL) AS changed OFFSET 0) d
            WHERE d.changed <> '{}' RETURNING n, old_key
        ), moved AS (
            INSERT INTO lineage_stamps.changes
            SELECT $1, -n, hashtextextended(old_key, $2), 'm', old_key FROM updated WHERE old_key IS NOT NULL
        ) SELECT FROM updated LIMIT 1$sql$,
        key, fields, old_rows, new_rows, differences, replace(kept, '@', 'o'), replace(kept, '@', 'n'),
        CASE WHEN in_step THEN 'place' ELSE 'key' END);
END
$$;

-- The fields of a row literal, still quoted, from the order of `own` into that of `columns`.
CREATE OR REPLACE FUNCTION lineage_stamps.fields_of(literal text, own text[], columns text[]) RETURNS text[]
LANGUAGE plpgsql STRICT AS $$
DECLARE
    fields text[] := array_fill(''::text, ARRAY[cardinality(columns)]);
    names text[] := array_remove(own, NULL);
    place int := 1;
    piece text; field text; number int;
BEGIN
    FOREACH piece IN ARRAY string_to_array(substr(literal, 2, length(literal) - 2), ',') LOOP
        field := coalesce(field || ',', '') || piece;
        CONTINUE WHEN (length(field) - length(replace(field, '"', ''))) % 2 = 1;  -- The comma is inside quotes.
        number := array_position(columns, names[place]);
        IF number IS NOT NULL THEN
            fields[number] := field;
        END IF;
        field := NULL;
        place := place + 1;
    END LOOP;
    RETURN fields;
END
$$;

-- What `recording` does, for one row. Planning that statement would cost ten times as much as this.
CREATE OR REPLACE FUNCTION lineage_stamps.record_row(
    stamp uuid, table_id bigint, old_fields text[], new_fields text[], keys smallint[], keeps_values boolean
) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    old_key text; new_key text; changed smallint[]; number int;
BEGIN
    FOREACH number IN ARRAY keys LOOP
        old_key := coalesce(old_key || ',', '(') || old_fields[number];
        new_key := coalesce(new_key || ',', '(') || new_fields[number];
    END LOOP;
    old_key := old_key || ')';
    new_key := new_key || ')';
    IF old_fields = new_fields THEN
        RETURN 0;
    ELSIF old_fields <> new_fields THEN
        FOR number IN 1 .. cardinality(new_fields) LOOP
            IF old_fields[number] = new_fields[number] THEN
                old_fields[number] := '';
                new_fields[number] := '';
            ELSE
                changed := changed || number::smallint;
            END IF;
        END LOOP;
    END IF;
    INSERT INTO lineage_stamps.changes VALUES (
        stamp, 1, hashtextextended(coalesce(new_key, old_key) COLLATE "C", table_id),
        CASE WHEN old_key IS NULL THEN 'i' WHEN new_key IS NULL THEN 'd' ELSE 'u' END::"char",
        coalesce(new_key, old_key), CASE WHEN old_key <> new_key THEN old_key END, changed,
        CASE WHEN keeps_values THEN '(' || array_to_string(old_fields, ',') || ')' END,
        CASE WHEN keeps_values THEN '(' || array_to_string(new_fields, ',') || ')' END);
    IF old_key <> new_key THEN
        INSERT INTO lineage_stamps.changes
        VALUES (stamp, -1, hashtextextended(old_key COLLATE "C", table_id), 'm', old_key);
    END IF;
    RETURN 1;
END
$$;

-- Every trigger has the arguments: table id, keeps values, has the stamp column, is a partition's own.
CREATE OR REPLACE FUNCTION lineage_stamps.begin_statement() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mark text := CASE WHEN TG_ARGV[2]::boolean AND TG_OP <> 'DELETE' THEN gen_random_uuid() END;
    running text[] := ARRAY[extract(epoch FROM clock_timestamp())::text, pg_trigger_depth()::text, mark];
    unused text;  -- An assignment is several times faster than PERFORM.
BEGIN
    running := running || lineage_stamps.running(TG_ARGV[0]);
    unused := set_config('lineage_stamps.running_' || TG_ARGV[0], running::text, true);
    IF mark IS NOT NULL THEN
        unused := lineage_stamps.announce(lineage_stamps.secret_of(mark));
    END IF;
    RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION lineage_stamps.record_changes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
SET TimeZone = 'UTC' SET DateStyle = 'ISO, MDY' SET IntervalStyle = postgres SET extra_float_digits = 1
SET bytea_output = hex AS $$
DECLARE
    running text[] := lineage_stamps.running(TG_ARGV[0]);
    began timestamptz := clock_timestamp();
    root oid := pg_partition_root(TG_RELID);
    old_rows text := 'old_rows';
    new_rows text := 'new_rows';
    in_step boolean := true;
    changed bigint := 0;
    olds text[] := '{}';  -- the first two rows as literals, with null for a large one
    news text[] := '{}';
    secret text; own text[]; columns text[]; keys smallint[]; emptied boolean; unused text; number int;
BEGIN
    IF TG_LEVEL = 'ROW' THEN
        -- Of a partition that has no statement triggers of its own. Those of its parent see what is sent through it.
        IF running[2]::int >= pg_trigger_depth() AND running[1]::numeric >= extract(epoch FROM statement_timestamp())
        THEN
            RETURN NULL;
        END IF;
        old_rows := '(SELECT ($3).*)';
        new_rows := '(SELECT ($4).*)';
        IF TG_OP <> 'INSERT' THEN
            olds := ARRAY[CASE WHEN pg_column_size(OLD) < 2000 THEN format('%s', OLD) END];
        END IF;
        IF TG_OP <> 'DELETE' THEN
            news := ARRAY[CASE WHEN pg_column_size(NEW) < 2000 THEN format('%s', NEW) END];
        END IF;
    ELSIF TG_OP = 'TRUNCATE' THEN
        old_rows := CASE WHEN has_table_privilege(TG_RELID, 'SELECT') AND NOT row_security_active(TG_RELID)
            AND has_schema_privilege(TG_TABLE_SCHEMA, 'USAGE') THEN 'ONLY ' || TG_RELID::regclass END;
    ELSE
        began := coalesce(to_timestamp(running[1]::float8), began);
        unused := set_config('lineage_stamps.running_' || TG_ARGV[0], coalesce(running[4:]::text, ''), true);
        IF TG_OP <> 'INSERT' THEN
            olds := ARRAY(
                SELECT CASE WHEN pg_column_size(t.*) < 2000 THEN format('%s', t.*) END FROM old_rows t LIMIT 2);
        END IF;
        IF TG_OP <> 'DELETE' THEN
            news := ARRAY(
                SELECT CASE WHEN pg_column_size(t.*) < 2000 THEN format('%s', t.*) END FROM new_rows t LIMIT 2);
        END IF;
        IF cardinality(olds || news) = 0 THEN
            RETURN NULL;
        END IF;
    END IF;
    IF root IS NOT NULL AND TG_OP = 'UPDATE' AND cardinality(olds) > 1 THEN
        -- A trigger may drop a row on its way to another partition.
        in_step := (SELECT count(*) FROM old_rows) = (SELECT count(*) FROM new_rows);
    END IF;

    root := CASE WHEN TG_ARGV[3]::boolean THEN root ELSE TG_RELID END;
    SELECT (indkey::smallint[])[:indnkeyatts - 1] INTO keys FROM pg_index WHERE indrelid = root AND indisprimary;
    own := lineage_stamps.columns_of(TG_RELID);
    columns := CASE root WHEN TG_RELID THEN own ELSE lineage_stamps.columns_of(root) END;
    IF TG_ARGV[2]::boolean THEN
        columns := array_replace(columns, 'lineage_stamp', NULL);
    END IF;
    IF keys IS NULL OR array_positions(columns, NULL) && keys::int[] THEN
        RETURN NULL;  -- The partition was detached, or the primary key dropped. That must not fail the client's write.
    END IF;

    secret := gen_random_uuid();
    IF greatest(cardinality(olds), cardinality(news)) = 1 AND array_position(olds || news, NULL) IS NULL
        AND length(concat(olds[1], news[1])) < 4000
    THEN
        changed := lineage_stamps.record_row(
            lineage_stamps.stamp_of(secret), TG_ARGV[0]::bigint, lineage_stamps.fields_of(olds[1], own, columns),
            lineage_stamps.fields_of(news[1], own, columns), keys, TG_ARGV[1]::boolean);
    ELSIF old_rows IS NOT NULL THEN
        -- To name a virtual column of a transition table is an error. One newer than the snapshot can only be tried.
        FOR number IN
            SELECT n FROM generate_subscripts(columns, 1) n WHERE columns[n] IS NOT NULL AND TG_OP <> 'TRUNCATE'
            EXCEPT SELECT attnum FROM pg_attribute WHERE attrelid = root AND attgenerated <> 'v'
        LOOP
            BEGIN
                EXECUTE format('SELECT ROW(t.%I) FROM %s t LIMIT 1', columns[number],
                    CASE WHEN cardinality(news) = 0 THEN old_rows ELSE new_rows END) USING 0, 0, OLD, NEW;
            EXCEPTION WHEN internal_error THEN
                columns[number] := NULL;
            END;
        END LOOP;
        EXECUTE lineage_stamps.recording(TG_OP, old_rows, new_rows, columns, keys, TG_ARGV[1]::boolean, in_step)
        USING lineage_stamps.stamp_of(secret), TG_ARGV[0]::bigint, OLD, NEW;
        GET DIAGNOSTICS changed = ROW_COUNT;
    END IF;
    emptied := TG_OP = 'TRUNCATE' AND root = TG_RELID;
    IF changed > 0 OR emptied THEN
        INSERT INTO lineage_stamps.writes VALUES (
            lineage_stamps.stamp_of(secret), TG_ARGV[0]::bigint, pg_current_xact_id(), began, clock_timestamp(), root,
            pg_trigger_depth(), lineage_stamps.announce(secret), emptied, ARRAY[TG_TABLE_SCHEMA, TG_TABLE_NAME],
            columns, keys);
    END IF;
    RETURN NULL;
END
$$;

-- Sets the column through JSON, which does nothing, where an assignment would fail, once the column is gone.
CREATE OR REPLACE FUNCTION lineage_stamps.fill_column() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    mark text := (lineage_stamps.running(TG_ARGV[0]))[3];
    secret text := lineage_stamps.secret_of(coalesce(mark, gen_random_uuid()::text));
    stamp jsonb := jsonb_build_object('lineage_stamp', lineage_stamps.stamp_of(secret));
BEGIN
    NEW := jsonb_populate_record(NEW, stamp);
    IF TG_OP = 'UPDATE' AND record_image_eq(NEW, jsonb_populate_record(OLD, stamp)) THEN
        RETURN OLD;
    END IF;
    IF mark IS NULL THEN
        PERFORM lineage_stamps.announce(secret);
    END IF;
    RETURN NEW;
END
$$;

-- Nobody else may write these tables or attach these functions to a table, whatever the default privileges say.
DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC' UNION SELECT acl.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) acl
        WHERE acl.grantee <> 0 AND pg_get_userbyid(acl.grantee) <> current_user
    LOOP
        EXECUTE format('REVOKE ALL ON SCHEMA lineage_stamps FROM %1$s;
                        REVOKE ALL ON ALL TABLES IN SCHEMA lineage_stamps FROM %1$s;
                        REVOKE ALL ON ALL FUNCTIONS IN SCHEMA lineage_stamps FROM %1$s', grantee);
    END LOOP;
END
$$;
