-- case empty_select_list
SELECT FROM orders WHERE total > 1;
-- case only_and_descendants
SELECT o.total, p.amount FROM ONLY orders o, payments * p, ONLY (events);
-- case table_sample
SELECT o.total FROM orders o TABLESAMPLE system (10) REPEATABLE (1) WHERE status > '';
-- case nested_joins_without_brackets
SELECT email, amount FROM customers c LEFT JOIN orders o JOIN payments p USING (order_id) ON o.customer_id = c.id;
-- case comma_binds_more_loosely
SELECT * FROM order_items, orders JOIN payments USING (order_id);
-- case aliased_join
SELECT j.a, j.amount, j.* FROM (orders JOIN payments USING (order_id)) AS j(a, b);
-- case whole_row_of_join
SELECT to_json(j) FROM (categories c JOIN products p USING (category_id)) j;
-- case bracketed_join_of_subqueries
SELECT a.total, b.amount FROM (((SELECT * FROM orders) a JOIN (SELECT order_id, amount FROM payments) b ON a.order_id = b.order_id));
-- case using_chain
SELECT * FROM orders FULL JOIN payments USING (order_id) RIGHT JOIN order_items USING (order_id) JOIN products USING (product_id);
-- case using_qualified
SELECT o.order_id, p.order_id, order_id, p.* FROM orders o RIGHT JOIN payments p USING (order_id);
-- case using_takes_the_side_without_a_cast
SELECT id FROM awkward JOIN customers USING (id);
-- case using_keeps_the_left_when_the_right_is_cast
SELECT id FROM customers JOIN awkward USING (id);
-- case using_varchar_and_text
SELECT name FROM awkward JOIN categories USING (name);
-- case using_text_and_varchar
SELECT name FROM categories JOIN awkward USING (name);
-- case using_constants
SELECT order_id FROM (VALUES (1), (2)) v(order_id) JOIN orders USING (order_id);
-- case using_date_and_timestamp
SELECT day FROM analytics.daily_revenue JOIN (SELECT date_trunc('day', paid_at) AS day FROM payments) p USING (day);
-- case using_type_modifiers
SELECT total FROM orders JOIN (SELECT sum(amount) AS total FROM payments) p USING (total);
-- case natural_without_common_columns
SELECT * FROM categories NATURAL FULL JOIN payments;
-- case natural_chain
SELECT * FROM order_items NATURAL LEFT JOIN products NATURAL JOIN categories;
-- case lateral_in_bracketed_join
SELECT l.x FROM orders o JOIN (payments p CROSS JOIN LATERAL (SELECT o.total + p.amount AS x) l) ON true;
-- case subquery_sees_only_outer_levels
SELECT (SELECT s.name FROM products, (SELECT name) s LIMIT 1) FROM categories;
-- case on_sees_only_its_join
SELECT (SELECT 1 FROM products, orders o JOIN payments ON name = method LIMIT 1) FROM categories;
-- case subquery_without_alias
SELECT total FROM (SELECT total FROM orders), (VALUES (1));
-- case function_names
SELECT generate_series, unnest.unnest, value, jsonb_each.key FROM products, generate_series(1, product_id), unnest(sizes), jsonb_each(attrs);
-- case function_with_out_name
SELECT e, e.value, k.k FROM products, jsonb_array_elements(attrs) e, jsonb_object_keys(attrs) k;
-- case function_whole_row
SELECT to_json(e), u FROM products, jsonb_each(attrs) e, unnest(sizes) WITH ORDINALITY u;
-- case rows_from
SELECT * FROM products p, ROWS FROM (unnest(sizes, stock), jsonb_each(attrs), jsonb_to_record(attrs) AS (a int, b text), generate_series(1, category_id)) WITH ORDINALITY r;
-- case record_without_alias
SELECT a FROM products, jsonb_to_record(attrs) AS (a int);
-- case populate_record
SELECT r.*, s.city FROM events, jsonb_populate_record(NULL::categories, payload) r, jsonb_populate_recordset(NULL::shop.address, payload) s;
-- case unnest_composites
SELECT h.*, zip FROM awkward, unnest(homes) WITH ORDINALITY h;
-- case unnest_aggregated_rows
SELECT u.name FROM (SELECT array_agg(c) AS cs FROM categories c) s, unnest(s.cs) u;
-- case unnest_tsvector
SELECT lexeme, u.* FROM awkward, unnest(words) u;
-- case keyword_functions_in_from
SELECT * FROM orders, coalesce(total, discount) c, CAST(status AS text) t, current_date;
-- case json_table
SELECT t.* FROM products, JSON_TABLE(attrs, '$[*]' AS root PASSING sku AS s COLUMNS (a int PATH '$.a' DEFAULT 0 ON EMPTY, NESTED PATH '$.n[*]' COLUMNS (c text), b jsonb FORMAT JSON PATH '$.b' WITH WRAPPER, e boolean EXISTS PATH '$.e') ERROR ON ERROR) t;
-- case xml_table
SELECT x.* FROM awkward, XMLTABLE(XMLNAMESPACES('u' AS n), '/r' PASSING doc COLUMNS n FOR ORDINALITY, a int PATH key DEFAULT id NOT NULL, b text) x;
-- case grouping_forms
SELECT upper(status) AS s, coupon, count(*) FROM orders GROUP BY DISTINCT (s, 2), CUBE (customer_id, (total, discount)), GROUPING SETS (ROLLUP (placed_at), ()), ();
-- case group_by_alias_over_outer_column
SELECT (SELECT lower(method) AS status FROM payments GROUP BY status LIMIT 1) FROM orders;
-- case having_without_group
SELECT 1 FROM orders HAVING max(total) > (SELECT avg(amount) FROM payments WHERE method > '');
-- case distinct_on_alias
SELECT DISTINCT ON (total, 2) discount AS total, status FROM orders;
-- case order_after_brackets
(SELECT total FROM orders) ORDER BY discount LIMIT 1;
-- case order_in_branches
(SELECT total FROM orders ORDER BY placed_at LIMIT 1) UNION ALL (SELECT amount FROM payments ORDER BY paid_at LIMIT 1) ORDER BY total;
-- case limits
SELECT total FROM orders ORDER BY 1 OFFSET (SELECT min(quantity) FROM order_items) ROWS FETCH FIRST (SELECT max(id) FROM customers) ROWS WITH TIES;
-- case locks
SELECT o.total FROM orders o, payments p FOR NO KEY UPDATE OF o NOWAIT FOR SHARE OF p LIMIT ALL OFFSET 1;
-- case set_operation_precedence
SELECT total FROM orders UNION DISTINCT SELECT amount FROM payments INTERSECT ALL SELECT mrr FROM subscriptions EXCEPT VALUES (1) UNION (SELECT price FROM products) ORDER BY 1;
-- case values_statement
VALUES (1, (SELECT max(total) FROM orders)), (2, 3) ORDER BY column2 LIMIT 1;
-- case values_with_star
SELECT v.column3 FROM categories c, LATERAL (VALUES (c.*)) v;
-- case table_in_set_operation
TABLE shop.orders EXCEPT TABLE ONLY legacy.orders;
-- case cte_materialized
WITH a AS MATERIALIZED (SELECT total FROM orders), b(x) AS NOT MATERIALIZED (VALUES (1)) SELECT * FROM a, b;
-- case cte_does_not_see_later_ones
WITH a AS (SELECT total FROM orders), orders AS (SELECT amount AS total FROM payments) SELECT a.total, orders.total, o.total FROM a, orders, shop.orders o;
-- case cte_forward_reference
WITH RECURSIVE a AS (SELECT total FROM orders), orders AS (SELECT amount AS total FROM payments) SELECT total FROM a;
-- case cte_nested_shadowing
WITH a AS (SELECT total AS x FROM orders) SELECT x, (WITH a AS (SELECT x + amount AS x FROM a, payments) SELECT x FROM a) FROM a;
-- case cte_correlated
SELECT (WITH a AS (SELECT total) SELECT (SELECT a.total FROM a, legacy.orders)) FROM orders;
-- case cte_on_set_operation
WITH a AS (SELECT total FROM orders) (SELECT total FROM a) UNION (WITH b AS (SELECT amount FROM payments) SELECT amount FROM b, a);
-- case recursion_rotates_three_columns
WITH RECURSIVE r(a, b, c) AS (SELECT order_id, customer_id, 0::bigint FROM orders UNION ALL (SELECT c, a, b + id FROM r, customers WHERE a < id)) SELECT a FROM r WHERE c > 1;
-- case recursion_in_brackets
WITH RECURSIVE r(a, b) AS ((SELECT order_id, customer_id FROM orders UNION SELECT b, a FROM r)) SELECT a FROM r;
-- case recursion_through_inner_cte
WITH RECURSIVE r(a, b) AS (SELECT order_id, customer_id FROM orders UNION (WITH i AS (SELECT * FROM r) SELECT b, a FROM i)) SELECT a FROM r;
-- case search_and_cycle
WITH RECURSIVE t AS (SELECT * FROM categories UNION ALL SELECT c.* FROM categories c JOIN t ON c.parent_id = t.category_id) SEARCH DEPTH FIRST BY name, parent_id SET place CYCLE category_id SET seen TO 'y' DEFAULT 'n' USING path, u AS (SELECT 1) SELECT * FROM t ORDER BY place;
-- case where_joins
SELECT 1 FROM orders o, payments p, customers c WHERE (o.order_id, o.total) = (p.order_id, p.amount) AND (lower(c.email) = o.coupon OR c.id = o.customer_id) AND o.total = o.discount AND p.paid_at > o.placed_at;
-- case view_with_window_and_subquery
SELECT place, (address).city FROM analytics.ranked_orders;
-- case view_whole_row
SELECT to_json(v) FROM analytics.active_customers v(a, b);
-- case materialized_view
SELECT * FROM analytics.spend;
-- case catalog_tables
SELECT c.relname, format_type(a.atttypid, a.atttypmod), pg_get_expr(d.adbin, d.adrelid) FROM pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum) WHERE pg_table_is_visible(c.oid);
-- case catalog_views
SELECT table_name, data_type FROM information_schema.columns JOIN pg_tables ON tablename = table_name;
-- case catalog_functions
SELECT word, (information_schema._pg_expandarray(indkey)).n FROM pg_get_keywords(), pg_index;
-- case cycle_columns_are_not_in_its_own_star
WITH RECURSIVE r AS (SELECT name FROM categories UNION ALL SELECT * FROM r WHERE NOT seen) CYCLE name SET seen USING path SELECT * FROM r;
-- case using_arithmetic_and_union
SELECT id FROM (SELECT quantity + 1 AS id FROM order_items UNION SELECT 2) s JOIN customers USING (id);
-- case table_sample_with_computed_arguments
SELECT l.status FROM order_items, LATERAL (SELECT orders.status FROM orders TABLESAMPLE bernoulli (quantity) REPEATABLE ((SELECT max(id) FROM customers))) l;
-- case using_takes_the_wider_result_of_a_function
SELECT n FROM (SELECT quantity AS n FROM order_items) a JOIN (SELECT round(total) AS n FROM orders) b USING (n);
-- case using_takes_the_wider_result_of_a_case
SELECT n FROM (SELECT cardinality(stock) AS n FROM products) a JOIN (SELECT CASE WHEN total > 0 THEN order_id ELSE 0 END AS n FROM orders) b USING (n);
-- case using_takes_a_timestamp_over_a_date
SELECT day FROM analytics.daily_revenue JOIN (SELECT started_on + interval '1 day' AS day FROM subscriptions) s USING (day);
-- case using_keeps_the_left_when_no_type_is_wider
SELECT n FROM (SELECT total > 0 AS n FROM orders) a JOIN (SELECT starts_with(sku, 'a') AS n FROM products) b USING (n);
-- case star_beside_a_column_in_exists
SELECT id FROM customers WHERE EXISTS (SELECT c.*, 1 FROM categories c);
