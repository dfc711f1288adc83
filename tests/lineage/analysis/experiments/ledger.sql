-- Double-entry bookkeeping: balances kept by triggers, deferred checks, history, and keys that cascade.
CREATE TABLE rates (currency text, rate numeric);
CREATE TABLE periods (name text, open boolean);
INSERT INTO rates VALUES ('EUR', 1.1), ('USD', 1.5);
INSERT INTO periods VALUES ('spring', false), ('summer', true);
CREATE FUNCTION open_period() RETURNS text LANGUAGE sql STABLE AS 'SELECT min(name) FROM periods WHERE open';
CREATE DOMAIN period AS text DEFAULT open_period();
CREATE DOMAIN booking_period AS period;
CREATE TABLE accounts (code text PRIMARY KEY, parent text REFERENCES accounts ON UPDATE CASCADE ON DELETE CASCADE,
  currency text, balance numeric, rolled_up numeric);
CREATE TABLE entries (id int PRIMARY KEY, memo text, period booking_period, closed_in text DEFAULT open_period());
CREATE TABLE postings (entry int REFERENCES entries ON DELETE CASCADE, account text REFERENCES accounts ON UPDATE CASCADE ON DELETE CASCADE,
  debit numeric, credit numeric, net numeric GENERATED ALWAYS AS (debit - credit) STORED, in_base numeric);
CREATE TABLE checks (entry int, total numeric);
CREATE TABLE large (amount numeric);
CREATE TABLE statements (account text, amount numeric, note text);
CREATE TABLE entries_history (id int, memo text, period text, closed_in text);
INSERT INTO accounts VALUES ('assets', NULL, 'EUR', 1, 30), ('cash', 'assets', 'EUR', 20, 2), ('bank', 'assets', 'USD', 10, 3);
INSERT INTO entries VALUES (1, 'rent', 'winter', 'winter'), (2, 'wages', 'autumn', 'autumn');
INSERT INTO postings (entry, account, debit, credit, in_base) VALUES (1, 'cash', 25, 5, 22), (2, 'bank', 11, 1, 15);
INSERT INTO statements VALUES ('cash', 7, 'fee'), ('loan', 90, 'new');

CREATE FUNCTION convert_amount() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  SELECT (NEW.debit - NEW.credit) * r.rate INTO NEW.in_base
  FROM accounts a JOIN rates r USING (currency) WHERE a.code = NEW.account;
  RETURN NEW;
END $$;
CREATE TRIGGER a_convert BEFORE INSERT OR UPDATE OF debit, credit ON postings FOR EACH ROW EXECUTE FUNCTION convert_amount();
CREATE FUNCTION keep_balance() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP IN ('UPDATE', 'DELETE') THEN UPDATE accounts SET balance = balance - OLD.net WHERE code = OLD.account; END IF;
  IF TG_OP IN ('UPDATE', 'INSERT') THEN UPDATE accounts SET balance = balance + NEW.net WHERE code = NEW.account; END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER keep_balance AFTER INSERT OR DELETE OR UPDATE OF net ON postings FOR EACH ROW EXECUTE FUNCTION keep_balance();
CREATE FUNCTION roll_up() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE accounts SET rolled_up = (SELECT sum(balance) FROM accounts c WHERE c.parent = NEW.parent) WHERE code = NEW.parent;
  RETURN NULL;
END $$;
CREATE TRIGGER roll_up AFTER UPDATE OF balance, rolled_up ON accounts FOR EACH ROW EXECUTE FUNCTION roll_up();
CREATE FUNCTION check_entry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO checks SELECT NEW.entry, sum(debit) FROM postings WHERE entry = NEW.entry; RETURN NULL; END $$;
CREATE CONSTRAINT TRIGGER check_entry AFTER INSERT ON postings INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION check_entry();
CREATE FUNCTION keep_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN EXECUTE format('INSERT INTO %I SELECT ($1).*', TG_TABLE_NAME || TG_ARGV[0]) USING OLD; RETURN NULL; END $$;
CREATE TRIGGER keep_history AFTER UPDATE OR DELETE ON entries FOR EACH ROW EXECUTE FUNCTION keep_history('_history');
CREATE TRIGGER on_replicas AFTER INSERT ON entries FOR EACH ROW EXECUTE FUNCTION keep_history('_history');
ALTER TABLE entries ENABLE REPLICA TRIGGER on_replicas;
CREATE TABLE inbox (amount numeric, note text);
CREATE RULE divert AS ON INSERT TO inbox WHERE NEW.amount > 50 DO INSTEAD INSERT INTO large VALUES (NEW.amount);
CREATE TABLE frozen (amount numeric);
INSERT INTO frozen VALUES (1);
CREATE RULE never AS ON UPDATE TO frozen DO INSTEAD NOTHING;
CREATE PROCEDURE post_statements() LANGUAGE plpgsql AS $$
BEGIN INSERT INTO postings (entry, account, debit, credit) SELECT 1, account, amount, 0 FROM statements WHERE note = 'fee'; END $$;

-- case: posting_moves_balances
INSERT INTO postings (entry, account, debit, credit) SELECT 2, account, amount, 1 FROM statements WHERE amount < 50
-- case: posting_inside_a_procedure
CALL post_statements()
-- case: update_of_a_generated_column
UPDATE postings SET debit = (SELECT min(amount) FROM statements) WHERE entry = 1 RETURNING net, in_base
-- case: update_that_fires_nothing
UPDATE postings SET in_base = (SELECT min(amount) FROM statements)
-- case: entry_is_deleted
DELETE FROM entries WHERE memo = 'rent'
-- case: history_table_named_by_an_argument
UPDATE entries SET memo = 'x' WHERE id = 2
-- case: account_is_renamed
UPDATE accounts SET code = (SELECT min(note) FROM statements) WHERE balance = 20
-- case: key_to_its_own_table
DELETE FROM accounts WHERE code = 'assets'
-- case: defaults_of_column_and_domain
INSERT INTO entries (id, memo) SELECT 7, min(note) FROM statements
-- case: default_in_a_later_row
INSERT INTO entries VALUES (7, 'a', 'b', 'c'), (8, 'a', 'b', 'c'), (9, 'a', 'b', DEFAULT)
-- case: set_to_default
UPDATE entries SET closed_in = DEFAULT WHERE id = 1
-- case: merge_with_three_actions
MERGE INTO entries e USING (SELECT length(note) - 2 AS id, account, amount FROM statements UNION ALL SELECT 5, name, 1 FROM periods WHERE open) s
ON e.id = s.id AND s.amount < 50
WHEN MATCHED THEN UPDATE SET memo = s.account
WHEN NOT MATCHED AND s.amount > 50 THEN DO NOTHING
WHEN NOT MATCHED THEN INSERT (id, memo) VALUES (s.id, s.account)
-- case: conditional_instead_rule
INSERT INTO inbox SELECT amount, note FROM statements
-- case: rule_does_nothing
UPDATE frozen SET amount = 5
-- case: write_in_a_cte
WITH gone AS (DELETE FROM postings WHERE entry = 2 RETURNING net) INSERT INTO large SELECT net FROM gone
