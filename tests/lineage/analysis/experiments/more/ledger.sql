-- Model-written from the feature's description alone, before its code was read.
CREATE TABLE accounts (id int PRIMARY KEY, name text, currency text, balance numeric);
CREATE TABLE entries (id serial, account_id int, amount numeric, memo text);
CREATE TABLE fx (currency text, rate numeric);
CREATE TABLE pending (id int, source int, target int, amount numeric, memo text, state text);
CREATE TABLE failures (id int, reason text);
CREATE TABLE counters (name text PRIMARY KEY, prefix text, n int);
CREATE TABLE lines (invoice int, amount numeric);
CREATE TABLE invoice_totals (invoice int PRIMARY KEY, total numeric);
CREATE TABLE payments (id int, amount numeric, memo text);
CREATE TABLE voided (id int, amount numeric, memo text);
CREATE TABLE refs (ref text UNIQUE, owner text);
CREATE TABLE periods (name text, closed boolean);
CREATE TYPE cash AS (amount numeric, currency text);
INSERT INTO accounts VALUES (1, 'Cash', 'EUR', 100), (2, 'Bank', 'USD', 50), (3, 'Fees', 'EUR', 0);
INSERT INTO entries (account_id, amount, memo) VALUES (1, 60, 'open'), (1, 40, 'sale'), (2, 50, 'loan');
INSERT INTO fx VALUES ('EUR', 1), ('USD', 0.5);
INSERT INTO pending VALUES (1, 1, 2, 30, 'rent', 'new'), (2, 2, 1, 500, 'car', 'new');
INSERT INTO counters VALUES ('invoice', 'INV', 7);
INSERT INTO lines VALUES (1, 5), (1, 6), (2, 9);
INSERT INTO invoice_totals VALUES (1, 11), (2, 9);
INSERT INTO payments VALUES (1, 12, 'wire'), (2, 8, 'card');
INSERT INTO refs VALUES ('wire', 'Ada');
INSERT INTO periods VALUES ('2025', false);

CREATE FUNCTION apply_entry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN UPDATE accounts SET balance = balance + NEW.amount WHERE id = NEW.account_id; RETURN NEW; END $$;
CREATE CONSTRAINT TRIGGER apply AFTER INSERT ON entries DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION apply_entry();
CREATE FUNCTION transfer(p_from int, p_to int, p_amount numeric, p_memo text DEFAULT 'transfer') RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE v_balance accounts.balance%TYPE;
BEGIN
  ASSERT p_amount IS NOT NULL, 'no amount';
  SELECT balance INTO STRICT v_balance FROM accounts WHERE id = p_from FOR UPDATE;
  IF v_balance < p_amount THEN RAISE EXCEPTION 'cannot pay %', p_memo USING ERRCODE = 'P0402'; END IF;
  INSERT INTO entries (account_id, amount, memo) VALUES (p_from, -p_amount, p_memo), (p_to, p_amount, p_memo);
  RETURN v_balance - p_amount;
END $$;
CREATE PROCEDURE settle() LANGUAGE plpgsql AS $$
DECLARE todo CURSOR FOR SELECT * FROM pending WHERE state = 'new' FOR UPDATE; why text;
BEGIN
  FOR p IN todo LOOP
    BEGIN
      PERFORM transfer(p.source, p.target, p.amount, p_memo => p.memo);
      UPDATE pending SET state = 'done' WHERE CURRENT OF todo;
    EXCEPTION WHEN SQLSTATE 'P0402' OR no_data_found THEN
      GET STACKED DIAGNOSTICS why = MESSAGE_TEXT;
      INSERT INTO failures VALUES (p.id, why);
    END;
  END LOOP;
END $$;
CREATE FUNCTION next_number(kind text) RETURNS text LANGUAGE sql
AS $$ UPDATE counters SET n = n + 1 WHERE name = kind RETURNING prefix || '-' || lpad(n::text, 5, '0') $$;
CREATE TABLE invoices (number text DEFAULT next_number('invoice'), payer text);
CREATE FUNCTION total_lines() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE invoice_totals t SET total = total + d.delta
  FROM (SELECT invoice, sum(amount) AS delta FROM (SELECT * FROM fresh UNION ALL SELECT invoice, -amount FROM stale) u GROUP BY 1) d
  WHERE d.invoice = t.invoice;
  RETURN NULL;
END $$;
CREATE TRIGGER total AFTER UPDATE ON lines REFERENCING OLD TABLE stale NEW TABLE fresh FOR EACH STATEMENT EXECUTE FUNCTION total_lines();
CREATE RULE keep AS ON DELETE TO payments DO INSTEAD INSERT INTO voided VALUES (OLD.id, -OLD.amount, OLD.memo);
CREATE RULE book AS ON INSERT TO payments WHERE NEW.amount > 35 DO ALSO INSERT INTO failures VALUES (NEW.id, NEW.memo);
CREATE FUNCTION only_open() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM 1 FROM periods WHERE closed;
  IF FOUND THEN RETURN NULL; END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER only_open BEFORE UPDATE ON payments FOR EACH ROW EXECUTE FUNCTION only_open();
CREATE FUNCTION in_euros(c cash) RETURNS numeric STRICT LANGUAGE sql AS $$ SELECT c.amount * rate FROM fx WHERE currency = c.currency $$;
CREATE CAST (cash AS numeric) WITH FUNCTION in_euros(cash);
CREATE FUNCTION convert_at(numeric, text) RETURNS numeric LANGUAGE sql AS $$ SELECT $1 * rate FROM fx WHERE currency = $2 $$;
CREATE OPERATOR @> (LEFTARG = numeric, RIGHTARG = text, FUNCTION = convert_at);
CREATE FUNCTION statement_of(account int) RETURNS TABLE (memo text, running numeric) LANGUAGE plpgsql AS $$
DECLARE e record;
BEGIN
  running := 0;
  FOR e IN SELECT x.memo, x.amount FROM entries x WHERE x.account_id = statement_of.account ORDER BY x.id LOOP
    memo := e.memo; running := running + e.amount; RETURN NEXT;
  END LOOP;
END $$;
CREATE FUNCTION claim(p_ref text, p_owner text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO refs VALUES (p_ref, p_owner);
  RETURN 'new';
EXCEPTION WHEN unique_violation THEN
  RETURN 'taken';
END $$;
CREATE FUNCTION claim_once(p_ref text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN INSERT INTO refs VALUES (p_ref, 'system') ON CONFLICT DO NOTHING; RETURN FOUND; END $$;
CREATE FUNCTION instalments(total numeric, parts int) RETURNS numeric[] LANGUAGE plpgsql AS $$
DECLARE result numeric[];
BEGIN FOR i IN REVERSE least(parts, 5)..1 LOOP result[i] := round(total / 3, 2); END LOOP; RETURN result; END $$;
CREATE PROCEDURE look_up(account int, OUT title text, OUT worth numeric) LANGUAGE plpgsql AS $$
BEGIN SELECT name, balance @> currency INTO title, worth FROM accounts WHERE id = account; END $$;
CREATE FUNCTION open_report() RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE c refcursor; BEGIN OPEN c FOR SELECT memo FROM entries ORDER BY amount; RETURN c; END $$;
CREATE FUNCTION smallest() RETURNS text LANGUAGE plpgsql AS $$
DECLARE c refcursor := open_report(); m text; BEGIN FETCH NEXT FROM c INTO m; CLOSE c; RETURN m; END $$;
CREATE FUNCTION fee(amount numeric) RETURNS numeric LANGUAGE sql RETURN amount * (SELECT min(rate) FROM fx);
CREATE FUNCTION fee(account int) RETURNS numeric LANGUAGE sql RETURN (SELECT balance / 100 FROM accounts WHERE id = account);
CREATE FUNCTION stamp(label text, guard text) RETURNS text STRICT LANGUAGE plpgsql AS $$ BEGIN RETURN upper(label); END $$;
CREATE FUNCTION cash_cmp(a cash, b cash) RETURNS int LANGUAGE sql RETURN sign(in_euros(a) - in_euros(b))::int;
CREATE FUNCTION cash_lt(a cash, b cash) RETURNS boolean LANGUAGE sql RETURN cash_cmp(a, b) < 0;
CREATE FUNCTION cash_eq(a cash, b cash) RETURNS boolean LANGUAGE sql RETURN cash_cmp(a, b) = 0;
CREATE OPERATOR <<< (LEFTARG = cash, RIGHTARG = cash, FUNCTION = cash_lt);
CREATE OPERATOR === (LEFTARG = cash, RIGHTARG = cash, FUNCTION = cash_eq);
CREATE OPERATOR CLASS cash_order DEFAULT FOR TYPE cash USING btree AS OPERATOR 1 <<<, OPERATOR 3 ===, FUNCTION 1 cash_cmp(cash, cash);

-- case: transfer
SELECT transfer(source, target, amount, memo) FROM pending WHERE id = 1
-- case: batch_with_handler
CALL settle()
-- case: default_that_writes
INSERT INTO invoices (payer) SELECT name FROM accounts WHERE id = 1 RETURNING number
-- case: transition_tables
UPDATE lines SET amount = amount * (SELECT min(rate) FROM fx) WHERE invoice = 1
-- case: rule_instead
DELETE FROM payments WHERE id = 1
-- case: rule_also
INSERT INTO payments SELECT id, amount, memo FROM pending
-- case: guard_that_skips_rows
UPDATE payments SET memo = 'seen'
-- case: cast
SELECT ROW(balance, currency)::cash::numeric FROM accounts
-- case: operator
SELECT balance @> currency FROM accounts
-- case: running_balance
SELECT a.name, s.* FROM accounts a CROSS JOIN LATERAL statement_of(a.id) s
-- case: unique_violation
SELECT claim(memo, 'Bo') FROM payments
-- case: idempotency_key
SELECT claim_once(memo) FROM payments
-- case: array_elements
SELECT instalments(amount, id) FROM payments
-- case: nested_call_with_out
DO $$ DECLARE t text; w numeric; BEGIN CALL look_up(2, t, w); INSERT INTO voided VALUES (0, w, t); END $$
-- case: returned_cursor
SELECT smallest()
-- case: overloads
SELECT fee(amount), fee(id) FROM payments
-- case: strict_argument
SELECT stamp(name, currency) FROM accounts
-- case: user_sort_order
SELECT name FROM accounts ORDER BY ROW(-balance, currency)::cash LIMIT 1
-- case: archive_by_cte
WITH moved AS (DELETE FROM pending WHERE amount < 100 RETURNING *) INSERT INTO entries (account_id, amount, memo) SELECT target, amount, memo FROM moved
