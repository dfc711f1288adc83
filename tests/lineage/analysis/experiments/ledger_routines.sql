CREATE TYPE cash AS (amount numeric, currency text);
CREATE TABLE accounts (id int PRIMARY KEY, holder text, balance numeric, currency text);
CREATE TABLE entries (id int, account int, amount numeric, memo text);
CREATE TABLE orders (payer int, payee int, amount numeric, memo text);
CREATE TABLE rates (currency text, rate numeric);
CREATE TABLE bands (ceiling numeric, fee numeric);
CREATE TABLE statements (holder text, line text);
CREATE TABLE failures (message text);
INSERT INTO accounts VALUES (1, 'Ada', 100, 'EUR'), (2, 'Bo', 20, 'USD');
INSERT INTO entries VALUES (1, 1, 60, 'pay'), (2, 1, 40, 'tip'), (3, 2, 20, 'gift');
INSERT INTO orders VALUES (1, 2, 30, 'rent'), (2, 1, 500, 'car');
INSERT INTO rates VALUES ('EUR', 1), ('USD', 0.9);
INSERT INTO bands VALUES (50, 1), (1000, 5);

CREATE PROCEDURE transfer(payer int, payee int, amount numeric, memo text, OUT remaining numeric) LANGUAGE plpgsql AS $$
DECLARE source accounts;
BEGIN
  SELECT * INTO STRICT source FROM accounts WHERE id = payer FOR UPDATE;
  IF source.balance < amount THEN
    RAISE EXCEPTION '% cannot pay', source.holder USING ERRCODE = 'LG001', HINT = 'Wait';
  END IF;
  UPDATE accounts SET balance = balance - transfer.amount WHERE id = payer RETURNING balance INTO remaining;
  INSERT INTO entries (account, amount, memo) VALUES (payer, -amount, memo), (payee, amount, memo);
END $$;
CREATE FUNCTION settle() RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE o record; remaining numeric; message text;
BEGIN
  FOR o IN TABLE orders LOOP
    BEGIN
      CALL transfer(o.payer, o.payee, memo => o.memo, amount => o.amount, remaining => remaining);
    EXCEPTION WHEN SQLSTATE 'LG001' OR no_data_found THEN
      GET STACKED DIAGNOSTICS message := MESSAGE_TEXT;
      INSERT INTO failures VALUES (message);
    END;
  END LOOP;
  RETURN remaining;
END $$;
CREATE FUNCTION fee(numeric) RETURNS numeric LANGUAGE plpgsql AS $$
<<whole>>
DECLARE amount ALIAS FOR $1; fee numeric := 0;
BEGIN
  <<search>>
  DECLARE fee numeric; top numeric;
  BEGIN
    FOR top, fee IN SELECT b.ceiling, b.fee FROM bands b ORDER BY 1 LOOP
      whole.fee := fee;
      EXIT search WHEN amount <= top;
    END LOOP;
  END search;
  RETURN fee;
END whole $$;
CREATE FUNCTION running(wanted int) RETURNS TABLE (memo text, previous text, total numeric) LANGUAGE plpgsql AS $$
DECLARE lines NO SCROLL CURSOR (owner int) IS SELECT e.memo, e.amount FROM entries e WHERE e.account = owner ORDER BY e.id;
BEGIN
  total := 0;
  FOR line IN lines(owner := wanted) LOOP
    previous := memo;
    memo := line.memo;
    total = total + line.amount;
    RETURN NEXT;
  END LOOP;
END $$;
CREATE FUNCTION open_entries() RETURNS refcursor LANGUAGE plpgsql AS $$
DECLARE c refcursor;
BEGIN OPEN c SCROLL FOR EXECUTE 'SELECT memo, amount FROM entries ORDER BY id'; RETURN c; END $$;
CREATE FUNCTION nth_memo(n int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE c refcursor := open_entries(); memo text; amount numeric;
BEGIN
  MOVE FORWARD n - 1 IN c;
  FETCH NEXT FROM c INTO memo, amount;
  CLOSE c;
  RETURN memo;
END $$;
CREATE PROCEDURE convert_all() LANGUAGE plpgsql AS $$
DECLARE c CURSOR FOR SELECT currency FROM accounts FOR UPDATE;
BEGIN
  FOR a IN c LOOP
    CASE a.currency
      WHEN 'EUR', 'XEU' THEN NULL;
      ELSE UPDATE accounts SET balance = balance * (SELECT rate FROM rates WHERE currency = a.currency) WHERE CURRENT OF c;
    END CASE;
  END LOOP;
END $$;
CREATE FUNCTION compounded(amount numeric, years int) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE steps numeric[] := ARRAY[amount];
BEGIN
  ASSERT amount IS NOT NULL, 'no amount';
  FOR i IN 1..least(years, 3) BY 1 LOOP steps[i + 1] := steps[i] * (SELECT min(rate) FROM rates); END LOOP;
  RETURN steps[cardinality(steps)];
END $$;
CREATE FUNCTION add_cash(a cash, b cash) RETURNS cash LANGUAGE plpgsql AS $$
BEGIN RETURN (a.amount + b.amount * (SELECT rate FROM rates WHERE currency = b.currency), 'EUR'::text); END $$;
CREATE FUNCTION amount_of(cash) RETURNS numeric LANGUAGE sql AS 'SELECT $1.amount';
CREATE OPERATOR + (function = add_cash, leftarg = cash, rightarg = cash);
CREATE AGGREGATE sum(cash) (sfunc = add_cash, stype = cash, finalfunc = amount_of, initcond = '(0,EUR)');
CREATE FUNCTION is_odd(n int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN RETURN CASE WHEN n < 1 OR n > 9 THEN (SELECT min(memo) FROM orders) ELSE is_even(n - 1) END; END $$;
CREATE FUNCTION is_even(n int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN IF n < 1 THEN RETURN (SELECT min(memo) FROM entries); ELSE RETURN is_odd(n - 1); END IF; END $$;
CREATE FUNCTION swapped(a text, b text, n int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN IF n = 0 THEN RETURN a; END IF; RETURN swapped(b, a, n - 1); END $$;
CREATE FUNCTION print_statements() RETURNS SETOF text LANGUAGE sql BEGIN ATOMIC
  INSERT INTO statements SELECT holder, memo FROM accounts a JOIN entries e ON e.account = a.id;
  SELECT CASE WHEN line > '' THEN line END FROM statements;
END;

-- case: errors_and_outputs_across_calls
SELECT settle()
-- case: output_of_a_procedure
CALL transfer(1, 2, 5, 'lunch', NULL)
-- case: labels_and_alias
SELECT fee(amount) FROM orders
-- case: value_from_the_last_pass
SELECT r.previous, r.total FROM accounts a, running(a.id) r
-- case: cursor_from_another_function
SELECT nth_memo(payer) FROM orders
-- case: case_and_current_of
CALL convert_all()
-- case: array_elements
SELECT compounded(balance, id) FROM accounts
-- case: operator_with_a_built_in_symbol
SELECT ((0, 'EUR')::cash + (balance, currency)::cash).amount FROM accounts
-- case: built_in_operator_beside_it
SELECT balance + id FROM accounts
-- case: aggregate_with_a_built_in_name
SELECT sum((balance, currency)::cash) FROM accounts
-- case: built_in_aggregate_beside_it
SELECT sum(balance) FROM accounts
-- case: mutual_recursion
SELECT is_even(id) FROM accounts
-- case: recursion_swaps_arguments
SELECT swapped(holder, currency, 1) FROM accounts
-- case: write_then_read
SELECT print_statements()
-- case: in_a_write
INSERT INTO statements SELECT holder, fee(balance) FROM accounts
