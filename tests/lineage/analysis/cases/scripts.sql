-- The expected lines describe each script's last statement, over schemas/reports.json. Model-labelled.
-- case temporary_keeps_its_conditions
SELECT a.x INTO TEMP w FROM a JOIN b USING (id) WHERE y > 0;
SELECT * FROM w;
--> x: a.x
--> filter: b.y
--> join: a.id b.id
-- case temporary_filled_later
CREATE TEMP TABLE w (p int, q int, r int);
INSERT INTO w SELECT x FROM a;
UPDATE w SET p = y, q = p FROM b;
TABLE w;
--> p: a.x b.y
--> q: a.x
--> r:
-- case temporary_from_temporary
CREATE TEMP TABLE v AS SELECT x FROM a;
CREATE TABLE pg_temp.w AS SELECT x + 1 AS y FROM v;
DROP TABLE v;
SELECT y FROM w;
--> y: a.x
-- case temporary_truncated
CREATE TEMP TABLE w AS SELECT x FROM a WHERE id > 1;
TRUNCATE w;
INSERT INTO w SELECT y FROM b;
SELECT x FROM w;
--> x: b.y
-- case temporary_filled_in_a_cte
CREATE TEMP TABLE w (p int);
WITH i AS (INSERT INTO w SELECT x FROM a) INSERT INTO w SELECT y FROM b;
TABLE w;
--> p: a.x b.y
-- case temporary_hides_a_table
CREATE TEMP TABLE t AS SELECT y AS x FROM b;
SELECT t.x, p.x FROM t, public.t p;
--> x: b.y
--> x: t.x
-- case temporary_follows_renames
CREATE TEMP TABLE w AS SELECT x FROM a;
ALTER TABLE a RENAME x TO k;
ALTER TABLE a RENAME TO c;
ALTER TABLE w RENAME COLUMN x TO v;
TABLE w;
--> v: c.k
-- case temporary_column_dropped_and_added
CREATE TEMP TABLE w AS SELECT x, id FROM a;
ALTER TABLE w DROP x;
ALTER TABLE w ADD x int;
TABLE w;
--> id: a.id
--> x:
-- case temporary_keeps_its_gaps
CREATE TEMP TABLE w AS SELECT mine(x) AS x FROM a;
TABLE w;
--> x: a.x
--> gap user_function
-- case view_stays_bound_through_a_swap
CREATE VIEW v AS SELECT y FROM b;
CREATE TABLE fresh (y int);
ALTER TABLE b RENAME TO backup;
ALTER TABLE fresh RENAME TO b;
TABLE v;
--> y: backup.y
-- case view_stays_bound_to_its_columns
CREATE VIEW v (p, q) AS SELECT * FROM b;
ALTER TABLE b ADD z int;
ALTER TABLE b RENAME y TO w;
ALTER TABLE b SET SCHEMA scratch;
TABLE v;
--> p: b.id
--> q: b.w
-- case view_does_not_see_a_later_temporary
CREATE VIEW v AS SELECT y FROM b;
CREATE TEMP TABLE b AS SELECT x AS y FROM a;
TABLE v;
--> y: b.y
-- case view_of_a_temporary
CREATE TEMP TABLE w AS SELECT x FROM a;
CREATE VIEW v AS TABLE w;
--> create_view pg_temp.v
--> x: a.x
-- case view_on_trino_binds_by_name on=trino
CREATE VIEW v SECURITY INVOKER AS SELECT y FROM b;
ALTER TABLE b RENAME TO backup;
CREATE TABLE b WITH (k = 1) AS SELECT 1 y;
TABLE v;
--> y: b.y
-- case recursive_view
CREATE RECURSIVE VIEW r (p, q) AS SELECT id, y FROM b UNION SELECT q, p FROM r;
SELECT p FROM r;
--> p: b.id b.y
-- case view_that_reads_itself
CREATE VIEW v AS SELECT y FROM b;
CREATE OR REPLACE VIEW v AS SELECT y FROM v;
TABLE v;
--> y:
--> gap unreadable_view
-- case write_through_a_simple_view
CREATE VIEW v AS SELECT x AS k FROM t WHERE z > 0 WITH CHECK OPTION;
UPDATE v SET k = k + 1;
--> update public.t
--> x: t.x
--> filter: t.z
-- case write_through_a_join
CREATE VIEW v AS SELECT x FROM t JOIN b USING (id);
INSERT INTO v SELECT x FROM a;
--> insert public.v
--> x: a.x
--> gap write_through_view
-- case refresh
CREATE MATERIALIZED VIEW m (n) AS SELECT sum(x) FROM a GROUP BY id;
REFRESH MATERIALIZED VIEW CONCURRENTLY m;
--> refresh public.m
--> n: a.x
--> group: a.id
-- case refresh_with_no_data
CREATE MATERIALIZED VIEW m AS TABLE b;
REFRESH MATERIALIZED VIEW m WITH NO DATA;
--> truncate public.m
-- case materialized_view_is_a_table
CREATE MATERIALIZED VIEW m AS SELECT x FROM a;
TABLE m;
--> x: m.x
-- case like_and_inherits
CREATE TABLE n (k numeric(3, 1) NOT NULL, LIKE scratch.other INCLUDING ALL, PRIMARY KEY (k)) INHERITS (b);
TABLE n;
--> id: n.id
--> y: n.y
--> k: n.k
-- case partition
CREATE TABLE n PARTITION OF b (y NOT NULL) FOR VALUES IN (1);
TABLE n;
--> id: n.id
--> y: n.y
-- case if_not_exists_writes_nothing
CREATE TABLE IF NOT EXISTS t AS SELECT y FROM b;
-- case dropped
DROP TABLE IF EXISTS missing, b CASCADE;
SELECT y FROM b;
--> y: b.y
--> gap unknown_table
-- case search_path
CREATE SCHEMA s;
SET search_path = nowhere, s, public;
CREATE TABLE t AS TABLE b;
--> create_table_as s.t
--> id: b.id
--> y: b.y
-- case use on=trino
USE db.scratch;
SELECT * FROM other;
--> id: other.id
-- case copy_in
COPY t (x, z) FROM STDIN WITH (FORMAT csv);
--> copy public.t
--> x:
--> z:
-- case copy_in_all_columns
COPY b FROM '/tmp/b';
--> copy public.b
--> id:
--> y:
-- case copy_out
COPY b TO STDOUT;
--> id: b.id
--> y: b.y
-- case copy_query_out
COPY (SELECT y FROM b WHERE id > 0) TO STDOUT;
--> y: b.y
--> filter: b.id
-- case copy_returning_out
COPY (UPDATE t SET x = z RETURNING id) TO STDOUT;
--> update public.t
--> x: t.z
-- case prepare
PREPARE p (int) AS SELECT x FROM a WHERE id = $1;
--> x: a.x
--> filter: a.id
-- case execute
PREPARE p AS SELECT y FROM b;
CREATE TABLE n AS EXECUTE p;
--> create_table_as public.n
--> y: b.y
-- case execute_unknown
EXECUTE p (1);
--> gap unknown_prepared_statement
-- case execute_immediate on=trino
EXECUTE IMMEDIATE 'SELECT x FROM a WHERE id = ?' USING 1;
--> x: a.x
--> filter: a.id
-- case declare
DECLARE c NO SCROLL CURSOR WITH HOLD FOR SELECT x FROM a FOR READ ONLY;
--> x: a.x
-- case current_of
UPDATE t SET x = z WHERE CURRENT OF c;
--> update public.t
--> x: t.z
-- case explain_runs_nothing
EXPLAIN (ANALYZE off, COSTS) DELETE FROM t WHERE x > 0;
-- case explain_analyze
EXPLAIN (FORMAT json, ANALYZE) DELETE FROM t WHERE x > 0;
--> delete public.t
--> filter: t.x
-- case explain_analyze_on_trino on=trino
EXPLAIN ANALYZE VERBOSE INSERT INTO t (x) SELECT y FROM b;
--> insert public.t
--> x: b.y
-- case merge_on_trino on=trino
MERGE INTO t USING b AS s ON t.id = s.id WHEN MATCHED THEN UPDATE SET x = y WHEN NOT MATCHED THEN INSERT (z) VALUES (s.id);
--> merge public.t
--> x: b.y
--> z: b.id
--> join: b.id t.id
-- case time_travel on=trino
SELECT y FROM b FOR TIMESTAMP AS OF TIMESTAMP '2024-01-01' old;
--> y: b.y
--> gap time_travel
-- case truncate_cascade
TRUNCATE ONLY t, b CASCADE;
--> truncate public.t
--> gap cascade
-- case if_not_exists_on_trino on=trino
CREATE TABLE IF NOT EXISTS t AS SELECT y FROM b;
--> create_table_as public.t
--> y: b.y
--> gap conditional
-- case temporary_returns_what_was_written
CREATE TEMP TABLE w (p int);
WITH i AS (INSERT INTO w SELECT x FROM a RETURNING p) INSERT INTO t (z) TABLE i;
--> insert public.t
--> z: a.x
-- case view_that_is_written_and_read
CREATE VIEW v AS SELECT x FROM t WHERE z > 0;
INSERT INTO v TABLE v;
--> insert public.t
--> x: t.x
--> filter: t.z
