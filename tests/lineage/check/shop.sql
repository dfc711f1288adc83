CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE SCHEMA archive;
CREATE TABLE customers (id int PRIMARY KEY, name text, email text UNIQUE, region text, born date, active boolean, mood mood);
CREATE TABLE orders (id serial PRIMARY KEY, customer_id int, total numeric NOT NULL DEFAULT 0, placed timestamptz, note text, extra jsonb);
CREATE TABLE archive.orders (id int, customer_id int, total numeric, placed timestamptz, note text, extra jsonb);
CREATE TABLE items (order_id int REFERENCES orders ON DELETE CASCADE, sku text, price numeric, quantity int,
    cost numeric GENERATED ALWAYS AS (price * quantity) STORED, touched timestamptz);
CREATE TABLE products (sku text, title text, weight int);
CREATE TABLE log (what text, amount numeric);
CREATE TABLE events (day date, kind text, size int) PARTITION BY RANGE (day);
CREATE TABLE events_all PARTITION OF events DEFAULT;
CREATE TABLE notes (author text, body text);
CREATE POLICY own ON notes USING (author IN (SELECT name FROM customers WHERE active));

CREATE FUNCTION spent(who int) RETURNS numeric LANGUAGE sql AS 'SELECT sum(total) FROM orders WHERE customer_id = who';
CREATE FUNCTION doubled(n numeric) RETURNS numeric LANGUAGE sql IMMUTABLE RETURN n * 2;
CREATE FUNCTION heaviest() RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT max(weight) FROM products; END;
CREATE FUNCTION listed() RETURNS TABLE (a text, b text, c int) LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM products; END';
CREATE PROCEDURE note(reason text) LANGUAGE plpgsql AS 'BEGIN INSERT INTO log (what) SELECT reason || title FROM products; END';
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN NEW.touched := now(); INSERT INTO log (what, amount) VALUES (NEW.sku, NEW.price); RETURN NEW; END';
CREATE TRIGGER touching BEFORE INSERT ON items FOR EACH ROW EXECUTE FUNCTION touch();
CREATE VIEW by_region AS SELECT region, doubled(sum(total)) AS twice FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY 1;
CREATE VIEW best AS SELECT region FROM by_region WHERE twice > 10;
CREATE MATERIALIZED VIEW kinds AS SELECT DISTINCT kind FROM events;

INSERT INTO orders (customer_id, placed, note, extra) VALUES (1, now(), 'first', '{}');
INSERT INTO products VALUES ('f', 'fork', 1);
