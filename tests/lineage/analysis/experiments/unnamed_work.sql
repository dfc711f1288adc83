-- Model-written. Work that no word of the statement names: children's rows, comparisons, row counts and owners' roles.
CREATE EXTENSION hstore;
DO $$ BEGIN CREATE ROLE unnamed_owner; EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END $$;
CREATE TABLE items (name text, amount int, currency text);
CREATE TABLE rates (currency text, rate numeric);
INSERT INTO items VALUES ('a', 2, 'EUR'), ('b', 3, 'USD'), ('c', 2, 'USD');
INSERT INTO rates VALUES ('EUR', 1), ('USD', 0.5);

CREATE TABLE events (id int, body text);
CREATE TABLE recent () INHERITS (events);
CREATE TABLE latest () INHERITS (recent);
INSERT INTO events VALUES (1, 'old');
INSERT INTO recent VALUES (2, 'newer');
INSERT INTO latest VALUES (3, 'newest');
CREATE FUNCTION fill_and_read() RETURNS text LANGUAGE sql AS $$
  INSERT INTO recent SELECT 9, min(name) FROM items;
  SELECT body FROM events WHERE id = 9 $$;

CREATE TYPE cash AS (amount int, currency text);
CREATE FUNCTION worth(c cash) RETURNS numeric LANGUAGE sql RETURN (SELECT c.amount * rate FROM rates WHERE currency = c.currency);
CREATE FUNCTION cash_cmp(a cash, b cash) RETURNS int LANGUAGE sql RETURN coalesce(sign(worth(a) - worth(b)), 0)::int;
CREATE FUNCTION cash_lt(a cash, b cash) RETURNS boolean LANGUAGE sql RETURN cash_cmp(a, b) < 0;
CREATE FUNCTION cash_eq(a cash, b cash) RETURNS boolean LANGUAGE sql RETURN cash_cmp(a, b) = 0;
CREATE OPERATOR <<< (LEFTARG = cash, RIGHTARG = cash, FUNCTION = cash_lt);
CREATE OPERATOR === (LEFTARG = cash, RIGHTARG = cash, FUNCTION = cash_eq);
CREATE OPERATOR CLASS cash_order DEFAULT FOR TYPE cash USING btree AS OPERATOR 1 <<<, OPERATOR 3 ===, FUNCTION 1 cash_cmp(cash, cash);

CREATE TABLE tickets (name text);
CREATE TABLE sold (n int);
INSERT INTO sold VALUES (0);
CREATE FUNCTION count_ticket() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE sold SET n = n + 1; RETURN NULL; END $$;
CREATE TRIGGER counted AFTER INSERT ON tickets FOR EACH ROW EXECUTE FUNCTION count_ticket();

CREATE TABLE secrets (word text, shown boolean);
CREATE TABLE teams (id int PRIMARY KEY);
CREATE TABLE players (team int REFERENCES teams ON DELETE SET NULL, word text);
INSERT INTO secrets VALUES ('a', true), ('z', false);
INSERT INTO teams VALUES (1);
INSERT INTO players VALUES (1, 'none');
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
CREATE POLICY shown ON secrets USING (shown);
GRANT SELECT ON secrets TO unnamed_owner;
ALTER TABLE players OWNER TO unnamed_owner;
CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.word := (SELECT max(word) FROM secrets); RETURN NEW; END $$;
CREATE TRIGGER tell BEFORE UPDATE ON players FOR EACH ROW EXECUTE FUNCTION tell();

-- case: update_of_a_parent
UPDATE events SET body = (SELECT min(name) FROM items) WHERE id > 1
-- case: delete_from_a_parent
DELETE FROM events WHERE id = 3
-- case: truncate_of_a_parent
TRUNCATE events
-- case: child_read_through_its_parent
SELECT fill_and_read()
-- case: sorted_by_a_comparison
SELECT name FROM items ORDER BY ROW(amount, currency)::cash LIMIT 1
-- case: ranked_by_a_comparison
SELECT rank() OVER (ORDER BY ARRAY[ROW(amount, currency)::cash]) FROM items
-- case: distinct_by_a_comparison
SELECT count(*) FROM (SELECT DISTINCT ROW(amount, currency)::cash FROM items) d
-- case: rows_of_an_extension
SELECT amount, (each(hstore(nullif(name, 'a'), 'x'))).key FROM items
-- case: rows_that_a_trigger_counts
INSERT INTO tickets SELECT 'one' FROM items, generate_series(1, amount)
-- case: trigger_under_a_key
DELETE FROM teams
