-- case pivot
SELECT * FROM sales PIVOT (sum(amount) AS total, avg(refund) * 2 back FOR month IN (1 AS jan, 2 feb) GROUP BY region);
--> region: sales.region
--> jan_total: sales.amount sales.month
--> jan_back: sales.month sales.refund
--> feb_total: sales.amount sales.month
--> feb_back: sales.month sales.refund
--> group: sales.region
-- case pivot_with_tuples_and_aliases
SELECT p.a FROM sales s PIVOT (sum(s.amount) FOR (region, month) IN (('n', 1) n, ('s', 2) s)) AS p (a, b) WHERE b > 0;
--> a: sales.amount sales.month sales.region
--> filter: sales.amount sales.month sales.region
-- case pivot_of_a_pivot_with_grouping_sets
SELECT * FROM sales PIVOT (max(amount) FOR month IN (1 jan) GROUP BY GROUPING SETS ((region), (region, refund)))
PIVOT (sum(jan) FOR region IN ('n' north) GROUP BY refund);
--> refund: sales.refund
--> north: sales.amount sales.month sales.region
--> group: sales.refund sales.region
-- case pivot_with_one_key_in_two_spellings
SELECT b FROM sales PIVOT (max(amount) FOR month IN (1 jan) GROUP BY GROUPING SETS ((region), (sales.region))) p (a, b);
--> b: sales.amount sales.month
--> group: sales.region
-- case pivot_with_keys_that_only_literals_tell_apart
SELECT b, jan FROM sales PIVOT (max(amount) FOR month IN (1 jan) GROUP BY refund + 1, refund + 1) p (a, b, jan);
--> b:
--> jan:
--> group: sales.refund
--> gap unknown_columns
-- case pivot_named_by_its_literals
SELECT "2_low" FROM sales PIVOT (max(amount) high, min(refund) low FOR month IN (1, 2));
--> 2_low: sales.month sales.refund
-- case star_of_a_pivot_named_by_its_literals
SELECT * FROM sales PIVOT (max(amount) FOR month IN (1, 2) GROUP BY region);
--> region: sales.region
--> *:
--> group: sales.region
--> gap unknown_columns
-- case pivot_as_an_alias
SELECT pivot.a FROM targets pivot (a, b, c);
--> a: targets.amount
-- case an_unknown_clause_is_no_alias
SELECT * FROM sales UNPIVOT (value FOR kind IN (amount, refund));
--> gap syntax_error
-- case corresponding
SELECT region, month, amount FROM sales UNION ALL CORRESPONDING TABLE targets;
--> region: sales.region targets.region
--> amount: sales.amount targets.amount
-- case corresponding_by
TABLE sales EXCEPT CORRESPONDING BY (amount) (TABLE targets) UNION ALL SELECT id FROM people ORDER BY amount;
--> amount: people.id sales.amount targets.amount
--> sort: people.id sales.amount targets.amount
-- case corresponding_beside_intersect
TABLE sales UNION CORRESPONDING TABLE targets INTERSECT TABLE targets;
--> gap unsupported_syntax
-- case group_by_auto
SELECT upper(region) AS r, m, sum(amount) + 1 AS total FROM (SELECT region, amount, max(month) m FROM sales GROUP BY AUTO)
GROUP BY AUTO;
--> r: sales.region
--> m: sales.month
--> total: sales.amount
--> group: sales.amount sales.month sales.region
-- case a_column_called_auto
SELECT max(b) AS most FROM targets t (auto, b, c) GROUP BY auto;
--> most: targets.region
--> group: targets.amount
-- case named_fields
SELECT r.* FROM (SELECT ROW(region AS a, amount b) AS r FROM sales);
--> a: sales.amount sales.region
--> b: sales.amount sales.region
-- case named_values
SELECT b FROM sales, LATERAL (VALUES ROW(region AS a, amount AS b));
--> b: sales.amount
-- case nearest
SELECT t.owner FROM sales CROSS JOIN NEAREST (FROM targets t WHERE t.region = sales.region MATCH t.amount <= refund);
--> owner: targets.owner
--> filter: sales.refund sales.region targets.amount targets.region
-- case methods
SELECT region.upper() AS a, s.region.trim().concat(month) AS b, (amount + 1).abs() AS c FROM sales s;
--> a: sales.region
--> b: sales.month sales.region
--> c: sales.amount
-- case static_method
SELECT month::parse(region) AS a FROM sales;
--> a: sales.region
--> gap user_function
-- case predicates_in_a_simple_case
SELECT CASE amount WHEN > refund THEN 1 WHEN NOT BETWEEN 1 AND month THEN 2 WHEN IS NULL THEN 3 WHEN IN (4) THEN region
END AS a FROM sales;
--> a: sales.amount sales.month sales.refund sales.region
-- case match_and_unique
SELECT month match FROM sales WHERE (region, amount) MATCH UNIQUE FULL (SELECT region, amount FROM targets)
AND UNIQUE (SELECT owner FROM targets);
--> match: sales.month
--> filter: sales.amount sales.region targets.amount targets.owner targets.region
-- case python_function
WITH FUNCTION twice(bigint) RETURNS bigint LANGUAGE PYTHON WITH (handler = 'f') AS $$
def f(a): return a * 2  # SELECT; it's
$$ SELECT twice(amount) AS a FROM sales;
--> a: sales.amount
-- case table_argument_with_column_aliases
SELECT * FROM TABLE(exclude_columns(input => TABLE(targets) t (a, b, c), columns => DESCRIPTOR(a, c)));
--> b: targets.region
-- case insert_into_a_branch
INSERT INTO targets@audit (amount) SELECT refund FROM sales;
--> insert shop.targets
--> amount: sales.refund
--> gap branch
-- case update_of_the_main_branch
UPDATE targets @ main SET owner = region;
--> update shop.targets
--> owner: targets.region
-- case delete_from_a_branch
DELETE FROM targets@audit WHERE amount > 0;
--> delete shop.targets
--> filter: targets.amount
--> gap branch
-- case merge_into_a_branch
MERGE INTO targets@audit t USING sales s ON t.region = s.region WHEN MATCHED THEN UPDATE SET amount = s.amount;
--> merge shop.targets
--> amount: sales.amount
--> join: sales.region targets.region
--> gap branch
-- case fast_forward
ALTER BRANCH main IN TABLE targets FAST FORWARD TO audit;
--> execute shop.targets
--> gap procedure
-- case positions_of_added_columns
ALTER TABLE targets ADD COLUMN a bigint FIRST;
ALTER TABLE targets ADD COLUMN first varchar DEFAULT 'x' NOT NULL AFTER amount;
ALTER TABLE targets ADD COLUMN c row(first int) LAST;
TABLE targets;
--> a: targets.a
--> amount: targets.amount
--> first: targets.first
--> region: targets.region
--> owner: targets.owner
--> c: targets.c
-- case altered_fields
ALTER TABLE people ADD COLUMN home.geo.height double;
ALTER TABLE people DROP COLUMN home.geo.lat;
ALTER TABLE people RENAME COLUMN home.geo.lon TO east;
ALTER TABLE people ADD COLUMN pets.element.kind varchar;
SELECT home.geo.*, u.* FROM people, UNNEST(pets) u;
--> east: people.home
--> height: people.home
--> name: people.pets
--> age: people.pets
--> kind: people.pets
-- case session_properties_and_newer_literals
WITH SESSION query_max_run_time = '1m', lake.x = true SELECT [amount, month] AS a, current_timestamp AT LOCAL AS b
FROM sales WHERE (refund > 0) IS NOT UNKNOWN AND month BETWEEN SYMMETRIC 3 AND 1;
--> a: sales.amount sales.month
--> b:
--> filter: sales.month sales.refund
-- case materialized_view_options
CREATE MATERIALIZED VIEW m GRACE PERIOD INTERVAL '1' DAY WHEN STALE FAIL WITH (format = 'ORC') AS SELECT owner FROM targets;
--> create_materialized_view shop.m
--> owner: targets.owner
