-- What is not known, over schemas/reports.json or with no catalog. Model-labelled.
-- case unknown_column
SELECT nope, x FROM a;
--> nope:
--> x: a.x
--> gap unknown_column
-- case ambiguous_column
SELECT id FROM a, b;
--> id:
--> gap ambiguous_column
-- case unknown_qualifier
SELECT c.x, c.* FROM a;
--> x:
--> *:
--> gap unknown_column
--> gap unknown_table
-- case unknown_written_column
INSERT INTO t (nope) SELECT y FROM b;
--> insert public.t
--> nope: b.y
--> gap unknown_column
-- case position_past_the_outputs
SELECT x FROM a ORDER BY 2;
--> x: a.x
--> gap unknown_column
-- case branches_of_different_widths
SELECT id, x FROM a UNION SELECT y FROM b;
--> id: a.id b.y
--> x: a.x
--> gap unknown_columns
-- case user_function
SELECT mine(x, 1) AS m, public.lower(id) AS l FROM a;
--> m: a.x
--> l: a.id
--> gap user_function
--> gap user_function
-- case user_function_in_from
SELECT f.k FROM a, mine(x) f;
--> k: a.x
--> gap user_function
-- case builtin_that_runs_a_query
SELECT table_to_xml('a', true, true, '') AS q;
--> q:
--> gap user_function
-- case connector_table_function on=trino
SELECT k FROM TABLE(pg.system.procedure(query => 'SELECT 1'));
--> k:
--> gap user_function
-- case unknown_measure on=trino
SELECT n OVER w AS n FROM a WINDOW w AS (MEASURES max(x) AS m ROWS CURRENT ROW PATTERN (p) DEFINE p AS true);
--> n:
--> gap unknown_column
-- case procedure
CALL p(1);
--> gap procedure
-- case anonymous_block
DO $$ BEGIN DELETE FROM t END $$;
--> gap procedure
-- case one_table catalog=none
SELECT p, sum(q) FROM s.m WHERE r > 1 GROUP BY p;
--> p: m.p
--> sum_q: m.q
--> filter: m.r
--> group: m.p
--> gap unknown_table
-- case two_tables catalog=none
SELECT m.p, q FROM m JOIN n USING (k);
--> p: m.p
--> q:
--> join: m.k n.k
--> gap unknown_table
--> gap unknown_table
--> gap ambiguous_column
-- case inner_or_outer_table catalog=none
SELECT (SELECT p FROM n) FROM m;
--> p:
--> gap unknown_table
--> gap unknown_table
--> gap ambiguous_column
-- case through_a_star catalog=none
WITH c AS (SELECT *, p + 1 AS n FROM m) SELECT q, n FROM c;
--> q: m.q
--> n: m.p
--> gap unknown_table
--> gap unknown_columns
-- case star catalog=none
SELECT * FROM m;
--> *:
--> gap unknown_table
--> gap unknown_columns
-- case column_aliases catalog=none
SELECT p FROM m x(p);
--> p:
--> gap unknown_table
--> gap unknown_columns
-- case insert_without_a_list catalog=none
INSERT INTO n SELECT p FROM m;
--> insert public.n
--> gap unknown_table
--> gap unknown_table
--> gap unknown_columns
-- case engines_own_catalog catalog=none
SELECT relname FROM pg_class;
--> relname: pg_class.relname
