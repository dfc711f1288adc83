SELECT name, email FROM customers WHERE region = 'north'
SELECT * FROM customers
SELECT to_json(c.*) FROM customers c
SELECT count(*) FROM orders
SELECT id, name FROM customers GROUP BY id
SELECT name, total FROM customers c JOIN orders o ON o.customer_id = c.id WHERE active
SELECT lower(name), extract(year FROM born) FROM customers WHERE email LIKE '%@x' AND mood = 'glad'::mood
SELECT placed::date AS day, sum(total) FROM orders GROUP BY day ORDER BY day
SELECT extra ->> 'k' FROM orders WHERE extra ? 'k' AND placed > now() - interval '1 day' AND total > 5
SELECT * FROM orders UNION ALL SELECT * FROM archive.orders
SELECT title, price * quantity FROM items NATURAL JOIN products
SELECT title, cost FROM items JOIN products USING (sku) WHERE weight BETWEEN 1 AND 9
SELECT name FROM customers WHERE EXISTS (SELECT FROM orders WHERE customer_id = customers.id AND region <> note)
SELECT sku FROM items WHERE (sku, 'x', 1) IN (SELECT * FROM products)
WITH big AS (SELECT * FROM orders WHERE total > 100) SELECT coalesce(note, 'none'), CASE WHEN total > 1 THEN id ELSE 0 END FROM big
SELECT kind, avg(size) FROM events WHERE day >= '2025-01-01' GROUP BY kind
SELECT size FROM events_all
SELECT body FROM notes
SELECT * FROM by_region
SELECT region FROM best
SELECT kind FROM kinds
SELECT spent(1)
SELECT doubled(total) FROM orders
SELECT heaviest()
SELECT * FROM listed()
SELECT nextval('orders_id_seq')
CALL note('why')
INSERT INTO products VALUES ('s', 'spoon', 3)
INSERT INTO products (sku) VALUES ('s')
INSERT INTO customers (id, email) VALUES (1, 'a@b') ON CONFLICT (email) DO UPDATE SET name = excluded.name
INSERT INTO customers (id) VALUES (1) ON CONFLICT ON CONSTRAINT customers_pkey DO NOTHING
INSERT INTO orders (customer_id, note) VALUES (1, NULL)
INSERT INTO archive.orders SELECT * FROM orders
INSERT INTO items (sku, price, quantity) VALUES ('s', 2.5, 1)
INSERT INTO events (day, kind) VALUES ('2025-01-01', 'click')
UPDATE orders SET total = total + 1 WHERE note IS NULL RETURNING id
DELETE FROM log WHERE amount < 0
CREATE TABLE joined AS SELECT * FROM items JOIN products USING (sku)
