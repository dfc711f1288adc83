-- case keyword_columns
SELECT values, date, time, timestamp, interval, value, key, name, filter, over, partition, range, rows, start, if, format, text, index, comment, set, "end" FROM awkward;
-- case keyword_columns_in_clauses
SELECT sum(rows) OVER (PARTITION BY partition, range ORDER BY over, time) FROM awkward WHERE if > start AND interval > interval '1' day AND (values) = 1 AND date < date '2024-01-01' ORDER BY index;
-- case keyword_labels
SELECT id desc, email left, country table, first_name and, last_name like, tags AS from, prefs AS select, referrer_id is FROM customers;
-- case keyword_after_dot
SELECT a.end, a.values + a.if, s.from FROM awkward a, (SELECT email AS from FROM customers) s;
-- case dotted_and_accented_names
SELECT "a.b", "Über", U&"\00dcber" + 1 FROM awkward;
-- case typed_literals
SELECT placed_at + interval '1 2:03' day to minute, timestamp(3) with time zone '2024-01-01' - placed_at, total * double precision '1.5', numeric(5, 2) '1', pg_catalog.date '2024-01-01', coupon || varchar 'x' || E'\'' || $$y$$ FROM orders;
-- case cast_names
SELECT total::double precision, '1'::int, 'a'::character varying(3), NULL::bigint[], CAST(placed_at AS time without time zone), (total + 1)::numeric(5, 1), CAST(NULL AS int ARRAY), 'a'::"char", '1'::interval hour to minute FROM orders;
-- case case_names
SELECT CASE WHEN total > 1 THEN status ELSE coupon END, CASE status WHEN coupon THEN 1 END, (CASE WHEN true THEN total END)::text FROM orders;
-- case default_names_are_visible
SELECT sum, count, "?column?", coalesce, max FROM (SELECT sum(total), count(coupon), 1 + min(discount), coalesce(min(status), ''), (SELECT max(amount) FROM payments) FROM orders) s;
-- case operators
SELECT @ price, |/ cost, price ^ 2 + cost, ~ category_id, product_id # category_id, sku ~* name, sku !~~ name, sizes && ARRAY[sku], attrs ?| sizes, attrs #- sizes, attrs @? '$.a', sku ^@ name, product_id << 2, price<-cost FROM products;
-- case named_operators
SELECT price OPERATOR(pg_catalog.+) cost, OPERATOR(pg_catalog.-) price FROM products p, categories c WHERE p.category_id OPERATOR(pg_catalog.=) c.category_id AND sku OPERATOR(pg_catalog.~) 'a' COLLATE pg_catalog.default;
-- case tests
SELECT coupon ISNULL, status NOTNULL, (total > 1) IS NOT UNKNOWN, coupon IS NFC NORMALIZED, status IS NOT JSON OBJECT WITH UNIQUE KEYS, total IS DISTINCT FROM discount, total IS NULL IS NULL, total IN (1, discount)::int FROM orders;
-- case patterns
SELECT sku LIKE name ESCAPE sizes[1], sku NOT SIMILAR TO name, sku ILIKE ANY (sizes), name NOT LIKE ALL (ARRAY[sku, 'x']), price NOT BETWEEN SYMMETRIC cost AND -product_id, attrs ->> 'a' BETWEEN sku || 'x' AND name FROM products;
-- case time_zones
SELECT placed_at AT TIME ZONE coupon, placed_at AT LOCAL, 2 * interval '1 day' + placed_at AT TIME ZONE 'UTC' AT TIME ZONE status, (placed_at, placed_at) OVERLAPS (now()::timestamp, total * interval '1 day') FROM orders;
-- case negations
SELECT NOT NOT total > 1 AND NOT status = coupon, - - discount, true = NOT (order_id > 1) FROM orders;
-- case wordy_functions
SELECT extract(epoch FROM placed_at), substring(status FROM order_id::int FOR customer_id::int), substring(status SIMILAR coupon ESCAPE '#'), position(coupon IN status), overlay(status PLACING coupon FROM 1 FOR order_id::int), normalize(status, NFKC), collation for (coupon) FROM orders;
-- case trims
SELECT trim(status), trim(BOTH FROM status), trim(LEADING coupon FROM status), trim(TRAILING FROM status, coupon), trim(FROM coupon) FROM orders;
-- case functions_that_parsers_rewrite
SELECT date_part(status, placed_at), to_char(placed_at, coupon), date_trunc(status, placed_at, coupon), regexp_replace(status, 'a', 'b', order_id::int, customer_id::int, coupon), log(total, discount), date(placed_at), left(status, order_id::int), format(status, coupon), text(order_id) FROM orders;
-- case named_and_variadic_arguments
SELECT make_interval(days => stock[1], hours := stock[2]), concat_ws(sku, VARIADIC sizes), pg_catalog.upper(name) FROM products;
-- case niladic_functions
SELECT current_date, current_timestamp(2), localtime, user, current_schema, session_user, current_catalog, email = current_user FROM customers;
-- case subscripts
SELECT sizes[category_id], stock[:product_id], stock[1:][:], (string_to_array(sku, name))[1], (ARRAY[[price, 1], [2, cost]])[1][2], attrs[sku]['x'], (SELECT tags FROM customers)[1] FROM products;
-- case fields_of_elements
SELECT homes[id].city, (homes[1]).*, (ROW(value, key, name)::address).zip, city(homes[2]) FROM awkward;
-- case field_of_whole_row
SELECT (c).email, (c.*).country, first_name(c), ((c).address).city FROM customers c;
-- case star_of_whole_row
SELECT (c).*, (k.*) FROM categories c, legacy.customers k;
-- case star_of_function
SELECT (jsonb_each(attrs)).*, (jsonb_each_text(attrs)).key, (jsonb_populate_record(NULL::address, attrs)).* FROM products;
-- case star_of_row_column
SELECT (r).*, (r).name FROM (SELECT c AS r FROM categories c) s;
-- case rows
SELECT ROW(c.*, 1), (name, parent_id), ROW(), (c IS NULL), count(c.*) OVER (), c::text, c.to_json FROM categories c;
-- case aggregates
SELECT string_agg(DISTINCT status, ',' ORDER BY status DESC NULLS LAST), array_agg(ALL total ORDER BY discount USING >, coupon), rank(1) WITHIN GROUP (ORDER BY order_id) FILTER (WHERE customer_id > 1), mode() WITHIN GROUP (ORDER BY placed_at), count(DISTINCT (status, coupon)) FROM orders;
-- case aggregate_of_outer_query
SELECT (SELECT max(o.total) FILTER (WHERE o.coupon > '') FROM payments LIMIT 1) FROM orders o;
-- case window_frames
SELECT sum(total) FILTER (WHERE discount > 0) OVER (ORDER BY placed_at RANGE BETWEEN interval '1' day PRECEDING AND CURRENT ROW EXCLUDE NO OTHERS), count(*) OVER (ROWS UNBOUNDED PRECEDING), avg(total) OVER (w GROUPS 2 + 1 PRECEDING) FROM orders WINDOW v AS (PARTITION BY status), w AS (v ORDER BY coupon), unused AS (ORDER BY customer_id);
-- case window_over_aggregate
SELECT sum(sum(total)) OVER (ORDER BY max(placed_at)) FROM orders GROUP BY status ORDER BY rank() OVER (ORDER BY min(discount));
-- case subquery_shapes
SELECT ((SELECT max(amount) FROM payments) + total), ((SELECT kind FROM events) UNION (SELECT method FROM payments) LIMIT 1), order_id IN ((SELECT max(id) FROM customers), customer_id), (status, coupon) = ANY (SELECT kind, payload::text FROM events), status IN (VALUES (coupon), ('x')), (WITH p AS (SELECT sku FROM products) TABLE p), total <> ALL ((SELECT mrr FROM subscriptions)) FROM orders;
-- case exists_variants
SELECT EXISTS (SELECT p.* FROM payments p WHERE amount > total), NOT EXISTS (SELECT kind FROM events), EXISTS (SELECT FROM products), EXISTS (SELECT 1 FROM (SELECT * FROM categories) c) FROM orders;
-- case sql_json_constructors
SELECT JSON_OBJECT(key: value, name VALUE id ABSENT ON NULL WITH UNIQUE KEYS RETURNING jsonb), JSON_ARRAY(text, format FORMAT JSON NULL ON NULL), JSON_ARRAY(SELECT sku FROM products), JSON_OBJECT(RETURNING text), JSON(comment), JSON_SCALAR(id), JSON_SERIALIZE(text RETURNING bytea) FROM awkward;
-- case sql_json_aggregates
SELECT JSON_OBJECTAGG(sku: price) FILTER (WHERE cost > 0), JSON_ARRAYAGG(name ORDER BY product_id DESC NULL ON NULL RETURNING jsonb) FROM products;
-- case sql_json_queries
SELECT JSON_VALUE(attrs, '$.a' PASSING sku AS s, name AS n RETURNING int DEFAULT 0 ON EMPTY ERROR ON ERROR), JSON_QUERY(attrs, '$' WITH CONDITIONAL ARRAY WRAPPER KEEP QUOTES EMPTY ARRAY ON ERROR), JSON_EXISTS(attrs, name::jsonpath TRUE ON ERROR) FROM products;
-- case xml_functions
SELECT xmlelement(NAME item, xmlattributes(key AS k, id), value), xmlforest(name, text AS t), xmlparse(CONTENT comment PRESERVE WHITESPACE), xmlserialize(DOCUMENT doc AS text), xmlpi(NAME php, format), xmlroot(doc, VERSION key, STANDALONE YES), xmlexists(key PASSING BY REF doc BY REF), doc IS DOCUMENT, xmlelement(NAME empty) FROM awkward;
-- case system_columns
SELECT ctid, o.xmin, tableoid::regclass, total FROM orders o;
-- case parameters
SELECT $1::int + total, status = ANY ($2) FROM orders WHERE coupon IN ($3, $4);
-- case aggregate_of_a_subquery
SELECT max((SELECT amount FROM payments)) FILTER (WHERE total > 1), percentile_cont((SELECT 0.5)) WITHIN GROUP (ORDER BY discount) FROM orders;
-- case collations
SELECT discount::text AS status, coupon COLLATE "C" FROM orders ORDER BY status COLLATE "C";
-- case wordy_functions_that_end_early
SELECT json_arrayagg(status ORDER BY total), position('a' IN (status) || coupon) FROM orders GROUP BY status, coupon;
-- case composite_through_polymorphic_functions
SELECT u.* FROM awkward, unnest(array_prepend(homes[1], array_fill(homes[2], ARRAY[id]))) u;
-- case composite_through_case
SELECT (CASE WHEN id > 1 THEN address ELSE NULL END).* FROM customers;
-- case type_names_as_casts
SELECT uuid(email), jsonb(country), inet(last_name) FROM customers;
-- case column_called_key_in_json_object
SELECT json_object('a': key || 'x', key: value, 'b' VALUE key) FROM awkward;
-- case set_config_has_an_output
SELECT set_config('application_name', 'report', false);
