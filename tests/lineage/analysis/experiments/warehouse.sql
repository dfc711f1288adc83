-- A warehouse: partitions, statement triggers with transition tables, slowly changing dimensions, and reloads.
CREATE TABLE staging (day date, sku text, amount numeric, note text);
CREATE TABLE sales (day date, sku text, amount numeric, note text) PARTITION BY RANGE (day);
CREATE TABLE sales_old (note text, amount numeric, sku text, day date);
ALTER TABLE sales ATTACH PARTITION sales_old FOR VALUES FROM (MINVALUE) TO ('2025-01-01');
CREATE TABLE sales_new PARTITION OF sales DEFAULT PARTITION BY LIST (sku);
CREATE TABLE sales_new_rest PARTITION OF sales_new DEFAULT;
CREATE TABLE daily (day date PRIMARY KEY, total numeric);
CREATE TABLE arrivals (sku text);
CREATE TABLE departures (first_column text);
CREATE TABLE deltas (sku text, change numeric);
CREATE TABLE products (sku text PRIMARY KEY, name text, price numeric, label text GENERATED ALWAYS AS (sku || name) STORED);
CREATE TABLE product_versions (sku text, name text, current boolean);
CREATE TABLE stock (sku text REFERENCES products, count int);
CREATE TABLE loads (tab text, rows bigint);
CREATE TABLE backup (count int);
INSERT INTO staging VALUES ('2025-03-01', 'a', 5, 'fresh'), ('2024-03-01', 'c', 8, 'late');
INSERT INTO sales VALUES ('2024-06-01', 'a', 3, 'one'), ('2025-03-01', 'b', 4, 'two');
INSERT INTO daily VALUES ('2025-03-01', 4);
INSERT INTO products VALUES ('a', 'Apple', 1), ('b', 'Bean', 2);
INSERT INTO product_versions VALUES ('a', 'Apple', true), ('b', 'Bean', true);
INSERT INTO stock VALUES ('a', 4);

CREATE FUNCTION sum_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP = 'INSERT' THEN
    INSERT INTO daily SELECT day, sum(amount) FROM come GROUP BY 1
    ON CONFLICT (day) DO UPDATE SET total = daily.total + excluded.total;
  ELSE
    INSERT INTO deltas SELECT c.sku, c.amount - g.amount FROM come c JOIN gone g USING (note);
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER sum_up AFTER INSERT ON sales REFERENCING NEW TABLE AS come EXECUTE FUNCTION sum_up();
CREATE TRIGGER sum_changes AFTER UPDATE ON sales REFERENCING OLD TABLE AS gone NEW TABLE AS come EXECUTE FUNCTION sum_up();
CREATE FUNCTION arrive() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_TABLE_NAME = 'sales_new_rest' THEN INSERT INTO arrivals VALUES (NEW.sku); END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER arrive AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION arrive();
CREATE FUNCTION depart() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO departures SELECT a FROM (SELECT OLD.*) AS r (a); RETURN OLD; END $$;
CREATE TRIGGER depart BEFORE DELETE ON sales_old FOR EACH ROW EXECUTE FUNCTION depart();
CREATE FUNCTION new_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE product_versions SET current = false WHERE sku = NEW.sku AND current;
  INSERT INTO product_versions VALUES (NEW.sku, NEW.label, true);
  RETURN NULL;
END $$;
CREATE TRIGGER new_version AFTER INSERT OR UPDATE OF name ON products FOR EACH ROW EXECUTE FUNCTION new_version();
CREATE TRIGGER unchanged BEFORE UPDATE ON products FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE FUNCTION back_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO backup SELECT count FROM stock; RETURN NULL; END $$;
CREATE TRIGGER back_up BEFORE TRUNCATE ON stock EXECUTE FUNCTION back_up();

CREATE TABLE readings (day date, value text);
CREATE TABLE readings_2025 () INHERITS (readings);
CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO readings_2025 VALUES (NEW.*); RETURN NULL; END $$;
CREATE TRIGGER route BEFORE INSERT ON readings FOR EACH ROW EXECUTE FUNCTION route();
CREATE FUNCTION note_ddl() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO loads SELECT TG_TAG || min(note), count(*) FROM staging; END $$;
CREATE EVENT TRIGGER note_ddl ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION note_ddl();

-- case: load_through_the_parent
INSERT INTO sales SELECT * FROM staging
-- case: load_into_a_partition
INSERT INTO sales_new SELECT * FROM staging WHERE day > '2025-01-01'
-- case: load_into_another_partition
INSERT INTO sales_old SELECT note, amount, sku, day FROM staging WHERE day < '2025-01-01'
-- case: both_transition_tables
UPDATE sales SET amount = amount * (SELECT min(price) + 1 FROM products)
-- case: row_moves
UPDATE sales SET day = '2025-07-01' WHERE amount = 3
-- case: partition_with_its_columns_in_another_order
DELETE FROM sales WHERE sku = 'a'
-- case: dimension_is_merged
MERGE INTO products p USING staging s ON p.sku = s.sku
WHEN MATCHED THEN UPDATE SET name = s.note WHEN NOT MATCHED THEN INSERT (sku, name, price) VALUES (s.sku, s.note, s.amount)
-- case: dimension_price_changes
UPDATE products p SET price = s.amount FROM staging s WHERE s.sku = p.sku
-- case: reload_with_cascade
TRUNCATE products CASCADE
-- case: routed_to_a_child
INSERT INTO readings SELECT day, note FROM staging
-- case: event_trigger
CREATE INDEX ON daily (total)
-- case: event_trigger_for_other_commands
COMMENT ON TABLE daily IS 'Totals'
