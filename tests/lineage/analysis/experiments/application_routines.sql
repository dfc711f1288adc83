CREATE DOMAIN address AS text;
CREATE TYPE contact AS (label text, mail text);
CREATE TABLE teams (id int PRIMARY KEY, title text, seats int, parent int);
CREATE TABLE members (id int PRIMARY KEY, team int, label text, mail address, tags text[]);
CREATE TABLE invitations (token text, team int, mail text);
CREATE TABLE preferences (member int, document jsonb);
CREATE TABLE messages (recipient text, subject text, sender text);
CREATE TABLE handles (handle text UNIQUE);
INSERT INTO teams VALUES (1, 'Root', 3, NULL), (2, 'Leaf', 1, 1);
INSERT INTO members VALUES (1, 1, 'Ada', 'ada@a.test', '{x,y}'), (2, 2, 'Bo', 'bo@b.test', '{z}'), (3, 1, 'Cy', 'cy@c.test', '{}');
INSERT INTO invitations VALUES ('t1', 1, 'di@d.test'), ('t2', 2, 'ed@e.test');
INSERT INTO preferences VALUES (1, '{"theme": "dark"}');
INSERT INTO handles VALUES ('Ada');

CREATE FUNCTION accept(code text, OUT member int, OUT outcome text) LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE invitation invitations%ROWTYPE; used int;
BEGIN
  DELETE FROM invitations WHERE token = code RETURNING * INTO invitation;
  IF NOT FOUND THEN outcome := 'unknown'; RETURN; END IF;
  SELECT count(*) INTO used FROM members WHERE team = invitation.team;
  IF used >= (SELECT seats FROM teams WHERE id = invitation.team) THEN outcome := 'full'; RETURN; END IF;
  INSERT INTO members (id, team, mail) VALUES (50, invitation.team, invitation.mail) RETURNING id INTO member;
  outcome := 'welcome ' || invitation.mail;
END $$;
CREATE FUNCTION path_of(team teams) RETURNS text LANGUAGE sql STABLE AS $$ SELECT '' $$;
CREATE OR REPLACE FUNCTION path_of(team teams) RETURNS text LANGUAGE sql STABLE AS $$
  SELECT coalesce((SELECT path_of(t) || '/' FROM teams t WHERE t.id = team.parent AND t.id < team.id), '') || team.title $$;
CREATE FUNCTION path_of(member members) RETURNS text LANGUAGE sql STABLE RETURN member.label;
CREATE FUNCTION contacts(wanted int) RETURNS contact[] LANGUAGE plpgsql AS $$
DECLARE list contact[] := '{}'; one contact; m record;
BEGIN
  FOR m IN SELECT * FROM members WHERE team = wanted LOOP
    one.label := m.label;
    one.mail := m.mail;
    list := list || one;
  END LOOP;
  RETURN list;
END $$;
CREATE FUNCTION write_to(people contact[], subject text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE person contact;
BEGIN
  FOREACH person IN ARRAY people LOOP
    INSERT INTO messages VALUES (person.mail, subject, current_setting('app.sender', true));
  END LOOP;
END $$;
CREATE PROCEDURE announce() LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('app.sender', (SELECT min(handle) FROM handles), true);
  PERFORM write_to(contacts(id), title) FROM teams;
END $$;
CREATE FUNCTION profile(wanted int) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_variable
DECLARE result jsonb := '{}'; member int := wanted;
BEGIN
  result['name'] := to_jsonb((SELECT label FROM members WHERE id = member));
  RETURN result || coalesce((SELECT document FROM preferences p WHERE p.member = member), '{}');
END $$;
CREATE FUNCTION free_handle(base text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE candidate text := base; n int := 0;
BEGIN
  WHILE EXISTS (SELECT FROM handles WHERE handle = candidate) LOOP
    n := n + 1;
    candidate := base || n;
  END LOOP;
  RETURN candidate;
END $$;
CREATE FUNCTION claim(wanted text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN INSERT INTO handles VALUES (wanted); RETURN true; EXCEPTION WHEN unique_violation THEN RETURN false; END $$;
CREATE FUNCTION tag_count(tags text[]) RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM unnest(tags)';
CREATE FUNCTION first_members(n int) RETURNS SETOF text LANGUAGE sql AS 'SELECT label FROM members ORDER BY id LIMIT n';
CREATE FUNCTION joined(separator text, VARIADIC parts text[]) RETURNS text LANGUAGE sql RETURN array_to_string(parts, separator);
CREATE FUNCTION second(anyelement, anyelement) RETURNS anyelement LANGUAGE plpgsql AS 'BEGIN RETURN $2; END';
CREATE FUNCTION masked(mail address) RETURNS text LANGUAGE sql RETURN '***' || split_part(mail, '@', 2);
CREATE FUNCTION masked(id int) RETURNS text LANGUAGE sql RETURN (SELECT min(token) FROM invitations);
CREATE FUNCTION if_both(a text, b int) RETURNS text LANGUAGE sql STRICT RETURN a;
CREATE FUNCTION pairs() RETURNS SETOF record LANGUAGE sql AS 'SELECT label, mail::text FROM members';
CREATE FUNCTION contact_of(int) RETURNS contact LANGUAGE sql AS 'SELECT label, mail FROM members WHERE id = $1';
CREATE CAST (int AS contact) WITH FUNCTION contact_of(int);
CREATE FUNCTION is_invited(text) RETURNS boolean LANGUAGE sql RETURN EXISTS (SELECT FROM invitations WHERE token = $1);
CREATE OPERATOR ?? (function = is_invited, rightarg = text);
CREATE AGGREGATE collected(anycompatible) (sfunc = array_append, stype = anycompatiblearray, initcond = '{}');
CREATE EXTENSION pgcrypto;
CREATE EXTENSION hstore;
CREATE EXTENSION citext;

-- case: outputs_and_early_returns
SELECT * FROM accept('t1')
-- case: recursion_over_rows
SELECT t.path_of FROM teams t
-- case: overloads_by_row_type
SELECT path_of(m) FROM members m
-- case: array_of_rows
SELECT c.mail FROM teams, unnest(contacts(id)) c
-- case: rows_and_settings_between_routines
CALL announce()
-- case: variable_before_column
SELECT profile(id) FROM teams
-- case: while
SELECT free_handle(label) FROM members
-- case: unique_violation
SELECT claim(label) FROM members
-- case: argument_only_counts_rows
SELECT tag_count(tags) FROM members
-- case: argument_limits_rows
SELECT first_members(seats) FROM teams
-- case: variadic
SELECT joined(' ', label, mail), joined(', ', VARIADIC tags) FROM members
-- case: polymorphic_row
SELECT (second(a, b)).title FROM teams a, teams b
-- case: overloads_by_domain
SELECT masked(mail) FROM members
-- case: strict
SELECT if_both(title, seats) FROM teams
-- case: columns_that_the_caller_defines
SELECT b FROM pairs() AS t(a text, b text)
-- case: star_of_a_result
SELECT (contact_of(id)).* FROM teams
-- case: cast
SELECT (id::contact).mail FROM teams
-- case: prefix_operator
SELECT ?? 't1'::text
-- case: aggregate_of_built_ins
SELECT collected(label ORDER BY id) FROM members
-- case: extensions
SELECT length(crypt(label, gen_salt('md5'))) + length(label), hstore(label, mail) -> 'Bo', mail::citext = 'BO@B.TEST' FROM members
