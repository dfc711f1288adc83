-- Wrong lineage that users of other tools reported, over schemas/reports.json. Model-labelled.
-- case where_and_on_have_roles
INSERT INTO t(x) SELECT a.x FROM a JOIN b ON a.id=b.id WHERE b.y>0;
--> insert public.t
--> x: a.x
--> filter: b.y
--> join: a.id b.id
-- case where_and_on_have_roles_on_trino on=trino
INSERT INTO t(x) SELECT a.x FROM a JOIN b ON a.id=b.id WHERE b.y>0;
--> insert public.t
--> x: a.x
--> filter: b.y
--> join: a.id b.id
-- case reads_have_lineage on=trino
SELECT sum(x) AS s FROM a;
--> s: a.x
-- case unnest on=trino
CREATE TABLE n AS SELECT u.tag FROM a CROSS JOIN UNNEST(a.tags) AS u(tag);
--> create_table_as public.n
--> tag: a.tags
-- case two_unnests_of_rows on=trino
CREATE TABLE n AS SELECT q FROM a CROSS JOIN UNNEST(r1) CROSS JOIN UNNEST(r2);
--> create_table_as public.n
--> q: a.r2
-- case nested_union on=trino
CREATE TABLE n AS SELECT v FROM (SELECT x AS v FROM a UNION ALL SELECT y FROM b) q;
--> create_table_as public.n
--> v: a.x b.y
-- case table_only_in_merges_on
MERGE INTO t USING a ON t.id IN (SELECT id FROM b) WHEN MATCHED THEN UPDATE SET x=a.x;
--> merge public.t
--> x: a.x
--> join: b.id t.id
-- case subquery_in_set
UPDATE t SET x=(SELECT max(y) FROM b);
--> update public.t
--> x: b.y
-- case update_from
UPDATE t SET x=b.y FROM b WHERE b.id=t.id;
--> update public.t
--> x: b.y
--> join: b.id t.id
-- case update_after_with
WITH c AS (SELECT id,y FROM b) UPDATE t SET x=c.y FROM c WHERE c.id=t.id;
--> update public.t
--> x: b.y
--> join: b.id t.id
-- case upsert
INSERT INTO t(id,x) SELECT id,y FROM b ON CONFLICT (id) DO UPDATE SET z=excluded.x;
--> insert public.t
--> id: b.id
--> x: b.y
--> z: b.y
-- case target_is_also_read
INSERT INTO t(id) SELECT q.id FROM (SELECT a.id FROM a LEFT JOIN t ON t.id=a.id WHERE t.id IS NULL) q;
--> insert public.t
--> id: a.id
--> filter: t.id
--> join: a.id t.id
-- case ctes_under_a_union
INSERT INTO t(x) WITH c AS (SELECT x FROM a), d AS (SELECT y FROM b) SELECT q.x FROM (SELECT x FROM c UNION ALL SELECT y FROM d) q;
--> insert public.t
--> x: a.x b.y
-- case aliased_subquery_in_a_function
CREATE TABLE n AS SELECT abs((SELECT max(k.y) FROM b k)) AS m FROM a;
--> create_table_as public.n
--> m: b.y
-- case temporary_table
CREATE TEMP TABLE w AS SELECT x FROM a;
INSERT INTO t(x) SELECT x FROM w;
--> insert public.t
--> x: a.x
-- case same_name_in_another_schema
CREATE TABLE scratch.t AS SELECT x FROM a;
--> create_table_as scratch.t
--> x: a.x
-- case view
CREATE VIEW v AS SELECT x AS k FROM a;
SELECT k FROM v;
--> k: a.x
-- case filter_is_no_input
SELECT id, sum(x) FROM a WHERE x>0 GROUP BY id;
--> id: a.id
--> sum_x: a.x
--> filter: a.x
--> group: a.id
