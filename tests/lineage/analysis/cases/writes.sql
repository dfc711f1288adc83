-- case insert_fewer_values
INSERT INTO legacy.orders SELECT order_id, customer_id FROM payments, events;
-- case insert_defaults
INSERT INTO orders (order_id, total) VALUES (1, DEFAULT), (2, (SELECT max(amount) FROM payments));
-- case insert_default_values
INSERT INTO orders DEFAULT VALUES RETURNING *;
-- case insert_bracketed_query
INSERT INTO categories (SELECT product_id, category_id, name FROM products) UNION (TABLE categories);
-- case insert_overriding
INSERT INTO categories AS c (category_id) OVERRIDING SYSTEM VALUE SELECT product_id FROM products CROSS JOIN orders ON CONFLICT DO NOTHING RETURNING c;
-- case insert_fields_and_elements
INSERT INTO customers (id, address.city, address.zip, tags[1]) SELECT id, name, phone, mail FROM legacy.customers;
-- case conflict_on_constraint
INSERT INTO products AS p (product_id, sku) SELECT order_id, coupon FROM orders ON CONFLICT ON CONSTRAINT products_pkey DO UPDATE SET (name, price) = (excluded.sku, coalesce(excluded.price, p.cost)) WHERE excluded.sku <> p.sku RETURNING p.sku;
-- case conflict_target_with_options
INSERT INTO products (sku) VALUES ('a') ON CONFLICT (sku COLLATE "C" text_ops) WHERE price > 0 DO UPDATE SET attrs = to_jsonb(excluded);
-- case conflict_row_from_subquery
INSERT INTO categories SELECT product_id, category_id, sku FROM products ON CONFLICT (category_id) DO UPDATE SET (parent_id, name) = ROW(excluded.category_id, (SELECT max(kind) FROM events));
-- case update_parts
UPDATE customers SET tags[referrer_id] = email, address.city = country, prefs['a'] = to_jsonb(last_name) RETURNING tags, address, prefs;
-- case update_defaults_and_conditions
UPDATE ONLY orders AS o SET total = DEFAULT, coupon = (status = 'x' OR discount > 1)::text, (status) = ROW(o.coupon);
-- case update_row_from_star
UPDATE categories SET (category_id, parent_id, name) = ROW(s.*) FROM (SELECT product_id, category_id, sku FROM products) s;
-- case update_keyword_columns
UPDATE awkward SET set = index, value = key, "values" = rows WHERE values > 1;
-- case update_from_list
UPDATE orders o SET total = l.x FROM payments p, LATERAL (SELECT p.amount AS x) l, unnest(ARRAY[p.method]) m WHERE p.order_id = o.order_id RETURNING *;
-- case returning_old_and_new
UPDATE orders SET total = discount RETURNING old.total, new.total - old.coupon::int, new.*;
-- case returning_renamed_rows
DELETE FROM categories RETURNING WITH (OLD AS o, NEW AS n) o.name, n;
-- case delete_all
DELETE FROM events;
-- case delete_using_join
WITH s AS (SELECT id FROM customers) DELETE FROM ONLY events AS e USING s JOIN orders o ON o.customer_id = s.id, payments WHERE e.customer_id = s.id RETURNING *;
-- case cte_does_not_hide_target
WITH orders AS (SELECT order_id, amount FROM payments) UPDATE orders t SET total = o.amount FROM orders o WHERE o.order_id = t.order_id;
-- case merge_from_join
MERGE INTO categories c USING products p JOIN order_items i USING (product_id) ON c.category_id = p.category_id WHEN MATCHED AND CASE WHEN quantity > 1 THEN true END THEN UPDATE SET (name, parent_id) = (SELECT kind, event_id FROM events) WHEN MATCHED THEN DO NOTHING WHEN NOT MATCHED AND name > '' THEN INSERT VALUES (product_id, DEFAULT, name) WHEN NOT MATCHED THEN INSERT DEFAULT VALUES;
-- case merge_by_source
WITH s AS (SELECT category_id, sku AS name FROM products) MERGE INTO categories USING s ON categories.category_id = s.category_id WHEN NOT MATCHED BY SOURCE AND name > '' THEN UPDATE SET name = upper(name) WHEN NOT MATCHED BY TARGET THEN INSERT (name) OVERRIDING USER VALUE VALUES (name) RETURNING merge_action(), *;
-- case merge_from_values
MERGE INTO orders o USING (VALUES (1, 2)) v(a, b) ON o.order_id = v.a WHEN MATCHED THEN UPDATE SET total = total + b;
-- case chained_modifying_ctes
WITH i AS (INSERT INTO legacy.orders (order_id, total) SELECT order_id, amount FROM payments RETURNING order_id), u AS (UPDATE orders SET status = coupon FROM i WHERE i.order_id = orders.order_id), m AS (MERGE INTO categories USING i ON true WHEN MATCHED THEN DELETE RETURNING name) INSERT INTO events (event_id, kind) SELECT order_id, name FROM i, m;
-- case ctas_default_names
CREATE UNLOGGED TABLE IF NOT EXISTS analytics.x (first) AS SELECT status, count(*), max(total)::text, 1 FROM orders GROUP BY 1 WITH DATA;
-- case ctas_table
CREATE TABLE copy AS TABLE categories;
-- case create_materialized_view
CREATE MATERIALIZED VIEW analytics.m AS WITH v AS (SELECT * FROM analytics.customer_value) SELECT country, lifetime_value FROM v WITH NO DATA;
