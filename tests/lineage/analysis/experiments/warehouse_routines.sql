CREATE SCHEMA raw;
CREATE SCHEMA mart;
CREATE TABLE raw.clients (code text, label text, city text);
CREATE TABLE raw.sales (id int, client text, amount text, sold date);
CREATE TABLE raw.sales_2023 (amount numeric);
CREATE TABLE raw.sales_2024 (amount numeric);
CREATE TABLE raw.north (item text, units int);
CREATE TABLE raw.south (item text, units int);
CREATE TABLE mart.north_copy (item text, units int);
CREATE TABLE mart.south_copy (item text, units int);
CREATE TABLE mart.clients (code text, label text, city text, is_current boolean);
CREATE TABLE mart.sales (id int PRIMARY KEY, client text, amount numeric);
CREATE TABLE mart.rejects (id int, reason text);
CREATE TABLE mart.runs (step text, moved bigint);
CREATE TABLE mart.marks (last_day date);
CREATE TABLE mart.by_city (city text, total numeric);
INSERT INTO raw.clients VALUES ('a', 'Acme', 'Oslo'), ('b', 'Bolt', 'Rome'), ('c', 'Core', 'Bern');
INSERT INTO raw.sales VALUES (1, 'a', '10', '2024-01-10'), (2, 'b', 'ten', '2024-02-10'), (3, 'a', '7', '2024-03-10');
INSERT INTO raw.sales_2023 VALUES (3);
INSERT INTO raw.sales_2024 VALUES (4);
INSERT INTO raw.north VALUES ('axe', 1);
INSERT INTO raw.south VALUES ('saw', 2);
INSERT INTO mart.clients VALUES ('a', 'Acme', 'Turku', true), ('b', 'Bolt', 'Rome', true);
INSERT INTO mart.sales VALUES (1, 'a', 9), (8, 'b', 5);
INSERT INTO mart.marks VALUES ('2024-01-31');
INSERT INTO mart.by_city VALUES ('Nice', 1);

CREATE PROCEDURE mart.note(step text, moved bigint) LANGUAGE sql AS 'INSERT INTO mart.runs VALUES ($1, $2)';
CREATE PROCEDURE mart.load_clients() LANGUAGE plpgsql AS $$
DECLARE closed bigint;
BEGIN
  UPDATE mart.clients d SET is_current = false FROM raw.clients s
  WHERE s.code = d.code AND d.is_current AND s.city IS DISTINCT FROM d.city;
  GET DIAGNOSTICS closed = ROW_COUNT;
  INSERT INTO mart.clients SELECT code, label, city, true FROM raw.clients s
  WHERE NOT EXISTS (SELECT 1 FROM mart.clients d WHERE d.code = s.code AND d.is_current);
  CALL mart.note('clients', closed);
END $$;
CREATE PROCEDURE mart.load_sales() LANGUAGE plpgsql AS $$
DECLARE s raw.sales; parsed numeric;
BEGIN
  FOR s IN SELECT * FROM raw.sales LOOP
    BEGIN
      parsed := s.amount::numeric;
      INSERT INTO mart.sales VALUES (s.id, s.client, parsed) ON CONFLICT (id) DO UPDATE SET amount = excluded.amount;
    EXCEPTION WHEN invalid_text_representation THEN
      INSERT INTO mart.rejects VALUES (s.id, SQLERRM);
    END;
  END LOOP;
END $$;
CREATE FUNCTION mart.since_mark() RETURNS int LANGUAGE plpgsql SET search_path = raw, mart AS $$
DECLARE mark marks.last_day%TYPE := (SELECT last_day FROM marks); n int;
BEGIN
  WITH moved AS (INSERT INTO rejects SELECT id, client FROM sales WHERE sold > mark RETURNING 1)
  SELECT count(*) INTO n FROM moved;
  UPDATE marks SET last_day = (SELECT max(sold) FROM sales);
  RETURN n;
END $$;
CREATE PROCEDURE mart.merge_sales() LANGUAGE plpgsql AS $$
BEGIN
  MERGE INTO mart.sales t USING (SELECT id, client, length(amount) AS size FROM raw.sales) s ON s.id = t.id
  WHEN MATCHED THEN UPDATE SET amount = s.size
  WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.client, s.size);
END $$;
CREATE PROCEDURE mart.copy_regions() LANGUAGE plpgsql AS $$
DECLARE region text; target text;
BEGIN
  FOREACH region IN ARRAY ARRAY['north', 'south'] LOOP
    target := region || '_copy';
    EXECUTE format('TRUNCATE mart.%1$I; INSERT INTO mart.%1$I SELECT * FROM raw.%2$I', target, region);
  END LOOP;
END $$;
CREATE FUNCTION mart.all_years() RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE total numeric := 0; part numeric;
BEGIN
  FOR year IN REVERSE 2024..2023 LOOP
    EXECUTE 'SELECT sum(amount) FROM raw.sales_' || year INTO part;
    total := total + part;
  END LOOP;
  RETURN total;
END $$;
CREATE FUNCTION mart.largest(source regclass, measure text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE found_value text;
BEGIN
  EXECUTE 'SELECT max(' || quote_ident(measure) || ') FROM ' || source INTO STRICT found_value;
  RETURN found_value;
END $$;
CREATE FUNCTION mart.largest_item() RETURNS text LANGUAGE sql AS $$ SELECT mart.largest('raw.south', 'item') $$;
CREATE PROCEDURE mart.stage() LANGUAGE plpgsql AS $$
BEGIN
  DROP TABLE IF EXISTS pg_temp.staged;
  CREATE TEMP TABLE staged (client text, city text, amount numeric);
  INSERT INTO staged (client, amount) SELECT client, amount FROM mart.sales;
  CREATE INDEX ON staged (client);
  ANALYZE staged;
END $$;
CREATE PROCEDURE mart.summarize() LANGUAGE plpgsql AS $$
BEGIN
  CALL mart.stage();
  UPDATE staged SET city = c.city FROM raw.clients c WHERE c.code = staged.client;
  DELETE FROM mart.by_city;
  INSERT INTO mart.by_city SELECT city, sum(amount) FROM staged GROUP BY city;
END $$;
CREATE FUNCTION mart.is_number(value text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN PERFORM value::numeric; RETURN true; EXCEPTION WHEN OTHERS THEN RETURN false; END $$;
CREATE FUNCTION mart.report(wanted text DEFAULT NULL, first_day date DEFAULT NULL) RETURNS TABLE (who text, what text)
LANGUAGE plpgsql AS $$
DECLARE query text := 'SELECT client, amount FROM raw.sales WHERE true';
BEGIN
  IF wanted IS NOT NULL THEN query := query || ' AND client = ' || quote_literal(wanted); END IF;
  IF first_day IS NOT NULL THEN query := query || ' AND sold >= $1'; END IF;
  RETURN QUERY EXECUTE query USING first_day;
END $$;
CREATE FUNCTION mart.each_table() RETURNS SETOF bigint LANGUAGE plpgsql AS $$
DECLARE t record;
BEGIN
  FOR t IN SELECT tablename FROM pg_tables WHERE schemaname = 'raw' LOOP
    RETURN QUERY EXECUTE format('SELECT count(*) FROM raw.%I', t.tablename);
  END LOOP;
END $$;
CREATE EXTENSION tablefunc;

-- case: slowly_changing_dimension
CALL mart.load_clients()
-- case: rejects_quote_the_error
CALL mart.load_sales()
-- case: watermark
SELECT mart.since_mark()
-- case: merge
CALL mart.merge_sales()
-- case: list_of_tables
CALL mart.copy_regions()
-- case: table_for_each_year
SELECT mart.all_years()
-- case: names_from_the_statement
SELECT mart.largest('raw.north', 'item')
-- case: names_from_a_caller
SELECT mart.largest_item()
-- case: temporary_table_of_another_procedure
CALL mart.summarize()
-- case: only_an_error_tells
SELECT mart.is_number(amount) FROM raw.sales
-- case: optional_conditions
SELECT r.what FROM mart.marks, mart.clients, mart.report(code, last_day) r
-- case: names_from_the_catalog gap
SELECT * FROM mart.each_table()
-- case: crosstab
SELECT * FROM crosstab('SELECT client, sold, amount FROM raw.sales ORDER BY 1, 2') AS t(client text, one text, two text)
-- case: crosstab_with_categories
SELECT * FROM crosstab('SELECT id, sold, client, amount FROM raw.sales', 'SELECT code FROM mart.clients ORDER BY 1')
  AS t(id int, sold date, a text, b text)
-- case: query_to_xml
SELECT query_to_xml('SELECT item FROM raw.north WHERE units > 0', true, true, '')::text
