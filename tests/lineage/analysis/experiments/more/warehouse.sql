-- Model-written from the feature's description alone, before its code was read.
CREATE EXTENSION tablefunc;
CREATE SCHEMA stg; CREATE SCHEMA dw; CREATE SCHEMA etl;
CREATE TABLE stg.customer (code text, name text, city text);
CREATE TABLE stg.sale (code text, qty int, price numeric, sold date);
CREATE TABLE dw.dim_customer (sk serial, code text, name text, city text, is_current boolean DEFAULT true);
CREATE TABLE dw.fact (sk int, qty int, price numeric, total numeric GENERATED ALWAYS AS (qty * price) STORED);
CREATE TABLE dw.city_total (city text PRIMARY KEY, total numeric);
CREATE TABLE etl.log (step text, detail text, n bigint);
CREATE TABLE etl.config (key text, value text);
CREATE TABLE dw.events (day date, payload text);
CREATE TABLE dw.events_2025 () INHERITS (dw.events);
CREATE TABLE dw.clicks (day date, url text) PARTITION BY RANGE (day);
CREATE TABLE dw.clicks_2025 PARTITION OF dw.clicks FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
CREATE TABLE dw.clicks_rest PARTITION OF dw.clicks DEFAULT;
INSERT INTO stg.customer VALUES ('a', 'Ada', 'Oslo'), ('b', 'Bo', 'Rome'), ('c', 'Cy', 'Oslo');
INSERT INTO stg.sale VALUES ('a', 2, 10, '2025-01-05'), ('b', 1, 7, '2025-02-05'), ('a', 5, 3, '2025-03-01');
INSERT INTO dw.dim_customer (code, name, city) VALUES ('a', 'Ada', 'Oslo'), ('b', 'Bo', 'Bern');
INSERT INTO dw.fact VALUES (1, 2, 10), (2, 3, 4);
INSERT INTO dw.city_total VALUES ('Oslo', 5);
INSERT INTO etl.config VALUES ('source', 'sale'), ('min_qty', '2');
INSERT INTO dw.events_2025 VALUES ('2025-04-01', 'seen');

CREATE PROCEDURE etl.note(p_step text, p_detail text DEFAULT NULL, p_n bigint DEFAULT 0) LANGUAGE sql
AS $$ INSERT INTO etl.log VALUES (p_step, p_detail, p_n) $$;
CREATE FUNCTION etl.setting(p_key text) RETURNS text STABLE LANGUAGE sql AS $$ SELECT value FROM etl.config WHERE key = p_key $$;
CREATE PROCEDURE etl.scd2() LANGUAGE plpgsql AS $$
DECLARE v_rows bigint;
BEGIN
  UPDATE dw.dim_customer d SET is_current = false FROM stg.customer s
  WHERE s.code = d.code AND d.is_current AND md5(ROW(s.name, s.city)::text) <> md5(ROW(d.name, d.city)::text);
  GET DIAGNOSTICS v_rows = ROW_COUNT;
  CALL etl.note('expire', p_n => v_rows);
  INSERT INTO dw.dim_customer (code, name, city)
  SELECT s.* FROM stg.customer s WHERE NOT EXISTS (SELECT FROM dw.dim_customer d WHERE d.code = s.code AND d.is_current);
END $$;
CREATE PROCEDURE etl.merge_customers() LANGUAGE plpgsql AS $$
BEGIN
  MERGE INTO dw.dim_customer d USING stg.customer s ON s.code = d.code
  WHEN MATCHED AND d.city IS DISTINCT FROM s.city THEN UPDATE SET city = s.city
  WHEN NOT MATCHED THEN INSERT (code, name, city) VALUES (s.code, initcap(s.name), s.city);
END $$;
CREATE PROCEDURE etl.load_facts(OUT loaded bigint, INOUT worth numeric) LANGUAGE plpgsql AS $$
BEGIN
  DROP TABLE IF EXISTS tmp_sale;
  CREATE TEMP TABLE tmp_sale ON COMMIT DROP AS SELECT code, qty, price FROM stg.sale WHERE qty >= etl.setting('min_qty')::int;
  ALTER TABLE tmp_sale ADD COLUMN sk int;
  CREATE INDEX ON tmp_sale (code);
  ANALYZE tmp_sale;
  UPDATE tmp_sale t SET sk = d.sk FROM dw.dim_customer d WHERE d.code = t.code;
  WITH ins AS (INSERT INTO dw.fact (sk, qty, price) SELECT sk, qty, price FROM tmp_sale RETURNING total)
  SELECT count(*), worth + sum(total) INTO loaded, worth FROM ins;
END $$;
CREATE FUNCTION etl.rollup() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  c CURSOR (least_qty int) FOR SELECT d.city, sum(f.total) FROM dw.fact f JOIN dw.dim_customer d USING (sk) WHERE qty >= least_qty GROUP BY 1;
  v_city text; v_total numeric;
BEGIN
  OPEN c(least_qty := 1);
  LOOP
    FETCH c INTO v_city, v_total;
    EXIT WHEN NOT FOUND;
    INSERT INTO dw.city_total AS t VALUES (v_city, v_total) ON CONFLICT (city) DO UPDATE SET total = t.total + EXCLUDED.total;
  END LOOP;
  CLOSE c;
END $$;
CREATE PROCEDURE etl.rebuild() LANGUAGE plpgsql AS $$
DECLARE v_sql text; v_target CONSTANT text := 'city_total';
BEGIN
  EXECUTE format('TRUNCATE %I.%I', 'dw', v_target);
  v_sql := 'INSERT INTO dw.' || quote_ident(v_target) || ' SELECT city, count(*) FROM stg.customer ';
  v_sql := v_sql || 'WHERE name <> $1 GROUP BY city';
  EXECUTE v_sql USING 'Bo';
END $$;
CREATE FUNCTION etl.count_source() RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE n numeric;
BEGIN EXECUTE format('SELECT sum(qty) FROM stg.%I', etl.setting('source')) INTO n; RETURN n; END $$;
CREATE FUNCTION dw.route_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NEW.day >= DATE '2025-01-01' THEN INSERT INTO dw.events_2025 VALUES (NEW.*);
  ELSE RAISE EXCEPTION 'no partition for %', NEW.day;
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER route BEFORE INSERT ON dw.events FOR EACH ROW EXECUTE FUNCTION dw.route_event();
CREATE FUNCTION dw.log_click() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO etl.log VALUES (TG_TABLE_NAME, NEW.url, 1); RETURN NULL; END $$;
CREATE TRIGGER logged AFTER INSERT ON dw.clicks_2025 FOR EACH ROW EXECUTE FUNCTION dw.log_click();
CREATE FUNCTION dw.days(lo date, hi date) RETURNS SETOF int LANGUAGE sql AS $$ SELECT generate_series(1, (hi - lo) / 20) $$;
CREATE FUNCTION dw.weighted_step(s numeric[], v numeric, w int) RETURNS numeric[] LANGUAGE sql RETURN ARRAY[s[1] + v * w, s[2] + w];
CREATE FUNCTION dw.weighted_end(s numeric[]) RETURNS numeric LANGUAGE sql RETURN s[1] / nullif(s[2], 0);
CREATE AGGREGATE dw.weighted(numeric, int) (SFUNC = dw.weighted_step, STYPE = numeric[], FINALFUNC = dw.weighted_end, INITCOND = '{0,0}');
CREATE TYPE dw.profile AS (label text, spent numeric);
CREATE FUNCTION dw.profile_of(p_code text) RETURNS dw.profile LANGUAGE plpgsql AS $$
DECLARE p dw.profile;
BEGIN
  SELECT name INTO p.label FROM stg.customer WHERE code = p_code;
  p.spent := (SELECT sum(price) FROM stg.sale WHERE code = p_code);
  RETURN p;
END $$;
CREATE FUNCTION etl.checks() RETURNS TABLE (rule text, culprit text) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE names text[] := '{}'; r record; one text;
BEGIN
  FOR r IN SELECT * FROM stg.customer ORDER BY code LOOP
    CONTINUE WHEN r.city = 'Rome';
    names := array_append(names, r.name);
  END LOOP;
  FOREACH one IN ARRAY names LOOP rule := 'named'; culprit := one; RETURN NEXT; END LOOP;
  RETURN QUERY EXECUTE $q$SELECT 'cheap', code FROM stg.sale WHERE price < $1$q$ USING 8;
END $$;
CREATE FUNCTION dw.first_set(VARIADIC items anyarray) RETURNS anyelement LANGUAGE sql
AS $$ SELECT x FROM unnest(items) x WHERE x IS NOT NULL LIMIT 1 $$;
CREATE PROCEDURE etl.clear(VARIADIC tables text[]) LANGUAGE plpgsql AS $$
DECLARE t text;
BEGIN FOREACH t IN ARRAY tables LOOP EXECUTE 'DELETE FROM ' || t; END LOOP; END $$;

-- case: scd2
CALL etl.scd2()
-- case: merge
CALL etl.merge_customers()
-- case: temp_table_and_out
CALL etl.load_facts(NULL, 1)
-- case: cursor_upsert
SELECT etl.rollup()
-- case: built_constant_text
CALL etl.rebuild()
-- case: table_from_config gap
SELECT etl.count_source()
-- case: tables_from_array gap
CALL etl.clear('stg.' || etl.setting('source'))
-- case: routed_insert
INSERT INTO dw.events SELECT sold, code FROM stg.sale
-- case: update_inheritance_parent
UPDATE dw.events SET payload = (SELECT max(name) FROM stg.customer) WHERE day > '2025-01-01'
-- case: delete_inheritance_child
DELETE FROM dw.events_2025 WHERE payload = 'seen'
-- case: trigger_on_one_partition
INSERT INTO dw.clicks SELECT sold, code FROM stg.sale
-- case: rows_from_arguments
SELECT s.code FROM stg.sale s, dw.days('2024-12-01', s.sold)
-- case: aggregate
SELECT code, dw.weighted(price, qty) FROM stg.sale GROUP BY 1
-- case: composite
SELECT (dw.profile_of(code)).* FROM dw.dim_customer
-- case: arrays_and_return_next
SELECT * FROM etl.checks()
-- case: variadic_polymorphic
SELECT dw.first_set(nullif(city, 'Oslo'), name) FROM stg.customer
-- case: crosstab
SELECT * FROM crosstab('SELECT city, code, name FROM stg.customer ORDER BY 1, 2') AS t (city text, one text, two text)
-- case: backfill_block
DO $$
DECLARE d date := (SELECT min(sold) FROM stg.sale); n int := 0;
BEGIN
  <<months>> WHILE n < 2 LOOP
    INSERT INTO etl.log SELECT 'month', code, qty FROM stg.sale WHERE date_trunc('month', sold) = date_trunc('month', d);
    d := d + interval '1 month'; n := n + 1;
  END LOOP months;
END $$
-- case: generated
UPDATE dw.fact SET qty = (SELECT max(qty) FROM stg.sale) WHERE sk = 1 RETURNING total
