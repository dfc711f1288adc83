-- The expected lines are model-labelled: the outputs in order, and then the roles that have any columns.
-- case unnest_array
SELECT tag, n FROM customers CROSS JOIN UNNEST(tags) WITH ORDINALITY AS u(tag, n);
--> tag: customers.tags
--> n:
-- case unnest_rows
SELECT s, q FROM carts, UNNEST(lines) AS u(s, q);
--> s: carts.lines
--> q: carts.lines
-- case unnest_rows_without_aliases
SELECT note, quantity FROM carts CROSS JOIN UNNEST(lines) CROSS JOIN UNNEST(notes);
--> note: carts.notes
--> quantity: carts.lines
-- case unnest_mixed_widths
SELECT u.* FROM carts, products, UNNEST(sizes, attrs, lines, stock) WITH ORDINALITY u(a, k, v, s, q, z, n);
--> a: products.sizes
--> k: products.attrs
--> v: products.attrs
--> s: carts.lines
--> q: carts.lines
--> z: products.stock
--> n:
-- case unnest_computed
SELECT u.* FROM products LEFT JOIN UNNEST(split(sku, name), map_entries(attrs), zip(sizes, stock)) u(a, k, v, x, y) ON true;
--> a: products.name products.sku
--> k: products.attrs
--> v: products.attrs
--> x: products.sizes products.stock
--> y: products.sizes products.stock
-- case unnest_one_unknown_width
SELECT u.* FROM products, UNNEST(sizes, zip_with(stock, stock, (a, b) -> ROW(a, b))) u(a, b, c);
--> a: products.sizes
--> b: products.stock
--> c: products.stock
-- case unnest_cast
SELECT sku, n FROM events, UNNEST(CAST(json_parse(payload) AS ARRAY(ROW(sku varchar, n double precision))));
--> sku: events.payload
--> n: events.payload
-- case unnest_nested_arrays
SELECT x FROM products, UNNEST(ARRAY[sizes, ARRAY[sku]]) a(xs), UNNEST(xs) b(x);
--> x: products.sizes products.sku
-- case unnest_pivot
SELECT k, v FROM orders CROSS JOIN UNNEST(ARRAY['total', 'discount'], ARRAY[total, discount]) t(k, v);
--> k:
--> v: orders.discount orders.total
-- case nested_fields
SELECT owner.home.city, c.owner.name, lines[id].sku, (owner).home FROM carts c;
--> city: carts.owner
--> name: carts.owner
--> sku: carts.id carts.lines
--> home: carts.owner
-- case fully_qualified_field
SELECT carts.owner.home.zip, carts.id FROM carts;
--> zip: carts.owner
--> id: carts.id
-- case field_where_a_table_has_the_name
SELECT address.city, address.total FROM customers, orders address;
--> city: customers.address
--> total: orders.total
-- case row_stars
SELECT carts.owner.*, lines[1].* AS (a, b), CAST(ROW(id, "user") AS ROW(x bigint, y varchar)).* FROM carts;
--> name: carts.owner
--> home: carts.owner
--> a: carts.lines
--> b: carts.lines
--> x: carts.id carts.user
--> y: carts.id carts.user
-- case star_with_aliases
SELECT c.* AS (a, b, c) FROM categories c;
--> a: categories.category_id
--> b: categories.parent_id
--> c: categories.name
-- case star_of_aggregate
SELECT max_by(address, id).* FROM customers;
--> street: customers.address customers.id
--> city: customers.address customers.id
--> zip: customers.address customers.id
-- case star_of_outer_row
SELECT l.* FROM customers c, LATERAL (SELECT c.address.*) l;
--> street: customers.address
--> city: customers.address
--> zip: customers.address
-- case lambdas
SELECT transform(lines, id -> id.quantity) a, map_filter(MAP(ARRAY[1], ARRAY[id]), (k, v) -> any_match(notes, n -> n.note = owner.name AND v > k)) b FROM carts;
--> a: carts.lines
--> b: carts.id carts.notes carts.owner
-- case lambda_hides_a_table_name
SELECT transform(lines, c -> c.sku) a FROM carts c;
--> a: carts.lines
-- case words_that_are_not_reserved
SELECT limit, offset, user, all, desc, window, default, final, id limit FROM carts offset WHERE limit > offset ORDER BY desc DESC OFFSET 1 LIMIT 2;
--> limit: carts.limit
--> offset: carts.offset
--> user: carts.user
--> all: carts.all
--> desc: carts.desc
--> window: carts.window
--> default: carts.default
--> final: carts.final
--> limit: carts.id
--> filter: carts.limit carts.offset
--> sort: carts.desc
-- case case_folding
SELECT "EMAIL" AS "Mail", Country AS Land FROM "Shop"."CUSTOMERS" ORDER BY "MAIL";
--> Mail: customers.email
--> Land: customers.country
--> sort: customers.email
-- case order_by_expression_sees_outputs
SELECT discount AS total FROM orders ORDER BY total + 1, coupon;
--> total: orders.discount
--> sort: orders.coupon orders.discount
-- case order_by_window_sees_outputs
SELECT discount AS total FROM orders ORDER BY sum(total) OVER ();
--> total: orders.discount
--> sort: orders.discount
-- case order_by_qualified_input
SELECT discount AS total FROM orders o ORDER BY o.total;
--> total: orders.discount
--> sort: orders.total
-- case grouping
SELECT status, grouping(status, coupon) g FROM orders GROUP BY DISTINCT CUBE (status), GROUPING SETS ((coupon), ());
--> status: orders.status
--> g: orders.coupon orders.status
--> group: orders.coupon orders.status
-- case using
SELECT order_id, p.* FROM orders FULL JOIN (SELECT order_id, amount FROM payments) p USING (order_id);
--> order_id: orders.order_id payments.order_id
--> amount: payments.amount
--> join: orders.order_id payments.order_id
-- case values_without_brackets
SELECT a, b, c FROM (VALUES 1, (2) + 3) x(a), (VALUES ROW(1, 2), (3, 4)) y(b, c);
--> a:
--> b:
--> c:
-- case values_of_rows
SELECT v.* FROM customers, LATERAL (VALUES address) v(a, b, c);
--> a: customers.address
--> b: customers.address
--> c: customers.address
-- case literals
SELECT placed_at - INTERVAL - '1' DAY TO SECOND + INTERVAL '1-2' YEAR TO MONTH a, DECIMAL '1.5' * total b, X'00' c, U&'\0041' d, DOUBLE PRECISION '1' e, placed_at AT TIME ZONE INTERVAL '1' HOUR f, CAST(NULL AS ARRAY<MAP<varchar, int>>) g, JSON '{}' h FROM orders;
--> a: orders.placed_at
--> b: orders.total
--> c:
--> d:
--> e:
--> f: orders.placed_at
--> g:
--> h:
-- case special_functions
SELECT try(total / discount) a, if(total > 1, coupon) b, format('%s', status) c, trim(BOTH coupon FROM status) d, extract(DOW FROM placed_at) e, date_add(coupon, 1, placed_at) f, position(coupon IN status) g, normalize(status, NFC) h, current_path i FROM orders;
--> a: orders.discount orders.total
--> b: orders.coupon orders.total
--> c: orders.status
--> d: orders.coupon orders.status
--> e: orders.placed_at
--> f: orders.coupon orders.placed_at
--> g: orders.coupon orders.status
--> h: orders.status
--> i:
-- case listagg
SELECT listagg(DISTINCT status, ',' ON OVERFLOW TRUNCATE '..' WITH COUNT) WITHIN GROUP (ORDER BY status DESC) a FROM orders;
--> a: orders.status
-- case sql_json
SELECT json_query(payload FORMAT JSON, 'lax $.a' PASSING kind AS k WITH ARRAY WRAPPER EMPTY ARRAY ON ERROR) a, json_value(payload, 'lax $' RETURNING bigint DEFAULT event_id ON EMPTY) b, json_object(KEY kind VALUE event_id, 'a': customer_id NULL ON NULL) c, json_array(kind RETURNING varbinary FORMAT JSON ENCODING UTF8) d FROM events;
--> a: events.kind events.payload
--> b: events.event_id events.payload
--> c: events.customer_id events.event_id events.kind
--> d: events.kind
-- case windows
SELECT lag(total) IGNORE NULLS OVER w a, sum(total) OVER (w ROWS order_id PRECEDING) b FROM orders WINDOW w AS (PARTITION BY status ORDER BY placed_at);
--> a: orders.placed_at orders.status orders.total
--> b: orders.order_id orders.placed_at orders.status orders.total
-- case match_one_row
SELECT m.* FROM orders MATCH_RECOGNIZE (PARTITION BY customer_id ORDER BY placed_at MEASURES FINAL LAST(u.total) - a.discount AS gain, count(b.*) AS n, classifier(u) AS label, match_number() AS one AFTER MATCH SKIP TO LAST b PATTERN (^ a (b | c){1,3}? PERMUTE(d, e)* $) SUBSET u = (b, c) DEFINE b AS b.status <> PREV(status), c AS RUNNING count(*) > 1) AS m;
--> customer_id: orders.customer_id
--> gain: orders.discount orders.total
--> n:
--> label:
--> one:
--> filter: orders.status
--> group: orders.customer_id
--> sort: orders.placed_at
-- case match_all_rows
SELECT * FROM (SELECT * FROM categories) c MATCH_RECOGNIZE (PARTITION BY name ORDER BY parent_id MEASURES FIRST(category_id) AS root ALL ROWS PER MATCH OMIT EMPTY MATCHES PATTERN (a {- b -}) DEFINE a AS true);
--> name: categories.name
--> parent_id: categories.parent_id
--> root: categories.category_id
--> category_id: categories.category_id
--> group: categories.name
--> sort: categories.parent_id
-- case match_in_join
SELECT email, top FROM customers JOIN orders MATCH_RECOGNIZE (PARTITION BY customer_id MEASURES max(total) AS top PATTERN (a+) DEFINE a AS true) m(who, top) ON who = id;
--> email: customers.email
--> top: orders.total
--> join: customers.id orders.customer_id
--> group: orders.customer_id
-- case table_functions
SELECT * FROM TABLE(exclude_columns(input => TABLE(categories), columns => DESCRIPTOR(parent_id, name))), TABLE(sequence(start => 1, stop => 3));
--> category_id: categories.category_id
--> sequential_number:
-- case inline_function
WITH FUNCTION twice(x bigint) RETURNS bigint RETURN x * 2 WITH o AS (SELECT order_id FROM orders) SELECT twice(order_id) a FROM o;
--> a: orders.order_id
-- case inline_function_ignores_an_argument
WITH FUNCTION twice(x bigint) RETURNS bigint RETURN x * 2, FUNCTION pick(x bigint, y bigint) RETURNS bigint DETERMINISTIC RETURN twice(y) SELECT pick(order_id, customer_id) a FROM orders;
--> a: orders.customer_id
-- case inline_function_with_statements
WITH FUNCTION f(x bigint, y bigint, z varchar) RETURNS bigint BEGIN DECLARE a, b bigint DEFAULT 0; top: WHILE a < 3 DO SET a = a + CASE WHEN b > 0 THEN 1 ELSE 2 END; IF z = '' THEN LEAVE top; ELSEIF z = 'x' THEN ITERATE top; END IF; END WHILE; REPEAT SET a = a + 1; UNTIL a > 5 END REPEAT; CASE a WHEN 1 THEN SET b = y; ELSE SET b = 0; END CASE; RETURN b; END SELECT f(order_id, customer_id, status) a FROM orders;
--> a: orders.customer_id
--> filter: orders.status
-- case recursion
WITH RECURSIVE r(a, b) AS (SELECT category_id, parent_id FROM categories UNION ALL SELECT b, a FROM r WHERE a < b) SELECT a FROM r FETCH FIRST ROW ONLY;
--> a: categories.category_id categories.parent_id
--> filter: categories.category_id categories.parent_id
-- case engines_own_tables
SELECT t.table_name, q.query FROM information_schema.tables t, system.runtime.queries q;
--> table_name: tables.table_name
--> query: queries.query
-- case hidden_order
(SELECT total FROM orders) ORDER BY total LIMIT ALL;
--> total: orders.total
--> sort: orders.total
-- case unnest_widths_from_signatures
SELECT u.* FROM (SELECT max_by(owner, id, 2) AS top, approx_most_frequent(2, id, 9) AS often FROM carts), UNNEST(top, often) u(a, b, c, d);
--> a: carts.id carts.owner
--> b: carts.id carts.owner
--> c: carts.id
--> d: carts.id
-- case unnest_scalars_without_aliases
SELECT u.* FROM carts, UNNEST(ARRAY['a', NULL], transform(lines, l -> l.quantity > 1), ARRAY[upper("user")]) u;
--> column1:
--> column2: carts.lines
--> column3: carts.user
-- case row_through_a_lambda
SELECT reduce(lines, owner, (so_far, l) -> so_far, so_far -> so_far.home).* FROM carts;
--> city: carts.lines carts.owner
--> zip: carts.lines carts.owner
-- case lambda_parameter_hides_a_relation
SELECT transform(lines, p -> p.sku) AS skus FROM carts, products p;
--> skus: carts.lines
-- case field_names_with_spaces
SELECT c.parcel.* FROM carts c;
--> net weight: carts.parcel
--> sent-at: carts.parcel
--> size: carts.parcel
-- case values_keep_a_row_inside_row
SELECT v.* FROM orders, LATERAL (VALUES ROW(ROW(total, coupon)), ROW(NULL)) v(pair);
--> pair: orders.coupon orders.total
-- case star_of_a_repeated_alias
SELECT t.* FROM (SELECT sku FROM products) t, (SELECT total FROM orders) t;
--> sku: products.sku
--> total: orders.total
-- case column_called_all
SELECT all FROM carts;
--> all: carts.all
-- case key_as_a_word_and_as_a_column
SELECT json_object(KEY key VALUE value, 'a' VALUE key || 'x') AS a, json_object(key VALUE 1) AS b FROM products, UNNEST(sizes, stock) u(key, value);
--> a: products.sizes products.stock
--> b: products.sizes
-- case pattern_in_a_named_window
SELECT peak OVER w AS peak, count(*) OVER w AS length FROM orders WINDOW customer AS (PARTITION BY customer_id), w AS (customer ORDER BY placed_at MEASURES FINAL last(up.discount) AS peak ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING AFTER MATCH SKIP TO NEXT ROW PATTERN (first_one up+) DEFINE up AS total > prev(total));
--> peak: orders.customer_id orders.discount orders.placed_at orders.total
--> length: orders.customer_id orders.placed_at orders.total
-- case pattern_in_an_inline_window
SELECT top OVER (MEASURES last(total) AS top ROWS BETWEEN CURRENT ROW AND 3 FOLLOWING SEEK PATTERN (a+) DEFINE a AS status = 'paid') AS top FROM orders;
--> top: orders.status orders.total
