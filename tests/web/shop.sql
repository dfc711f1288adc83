-- Whatever bypasses the gateway is here, so that it is in the catalog before any test starts.

CREATE TABLE customers (id int PRIMARY KEY, name text, segment text);
CREATE TABLE sales (id int PRIMARY KEY, customer_id int, region text, year int, revenue numeric);
COMMENT ON TABLE sales IS 'One row for each sale #finance';
CREATE TABLE visits (id int, page text);
CREATE VIEW large_sales AS SELECT id, revenue FROM sales WHERE revenue > 100;
CREATE FUNCTION forecast() RETURNS TABLE (amount numeric) LANGUAGE plpgsql AS $$
BEGIN RETURN QUERY EXECUTE 'SELECT ' || pg_backend_pid() || '.0'; END $$;
INSERT INTO customers SELECT n, 'Customer ' || n, 'retail' FROM generate_series(1, 10) n;
INSERT INTO sales SELECT n, 1 + n % 10, 'r' || n % 4, 2025, n FROM generate_series(1, 1000) n;

CREATE SCHEMA raw; CREATE SCHEMA stg; CREATE SCHEMA works;
CREATE TABLE raw.people (id int, email text, fax text);
COMMENT ON COLUMN raw.people.email IS '#private';
CREATE TABLE stg.people (id int, email text);
CREATE TABLE works.orders (id int, amount numeric, quantity int);
CREATE TABLE works.ticks (n int);
CREATE TABLE works.order_log (amount numeric);
CREATE VIEW works.cents AS SELECT amount * 100 AS cents FROM works.orders;
CREATE FUNCTION works.log_orders() RETURNS void LANGUAGE sql
    AS 'INSERT INTO works.order_log SELECT amount FROM works.orders';
INSERT INTO raw.people VALUES (1, 'a@example.com');

CREATE TABLE wages (id int PRIMARY KEY, team text, pay int);
COMMENT ON COLUMN wages.pay IS '#salary';
INSERT INTO wages VALUES (1, 'a', 10);
CREATE TABLE wage_log (pay int);
CREATE VIEW yearly_wages AS SELECT pay * 12 AS yearly FROM wages;
CREATE FUNCTION log_wage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO wage_log VALUES (NEW.pay); RETURN NEW; END $$;
CREATE TRIGGER logged AFTER UPDATE ON wages FOR EACH ROW EXECUTE FUNCTION log_wage();
CREATE FUNCTION note_wage() RETURNS int LANGUAGE sql AS 'INSERT INTO wage_log VALUES (0) RETURNING 1';
CREATE FUNCTION run_text(text) RETURNS int LANGUAGE plpgsql AS $$ BEGIN EXECUTE reverse($1); RETURN 1; END $$;
CREATE PROCEDURE run_again(text) LANGUAGE plpgsql AS $$ BEGIN EXECUTE reverse($1); END $$;
ALTER TABLE wages ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_team ON wages USING (team = 'a');
CREATE FUNCTION doubled(int) RETURNS int LANGUAGE sql AS 'SELECT 2 * $1';
CREATE FUNCTION doubled(text) RETURNS text LANGUAGE sql AS 'SELECT $1 || $1';

CREATE TABLE patients (id int, phone text);
COMMENT ON COLUMN patients.phone IS '#health';
INSERT INTO patients VALUES (1, '555');

CREATE TABLE badges (holder text);
COMMENT ON TABLE badges IS '#staff';

CREATE TABLE firms (id bigint PRIMARY KEY, bio text, revenue numeric, phone text);
CREATE TABLE parts (code text PRIMARY KEY, price int, "2024" int, "2023" int);
INSERT INTO parts VALUES ('AB-100', 1, 1, 1);
