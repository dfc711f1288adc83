-- A multi-tenant application: row security, soft deletes, audit trails, counters and writable views.
DO $$ BEGIN
  CREATE ROLE saas_member; CREATE ROLE saas_alice IN ROLE saas_member; CREATE ROLE saas_guest NOINHERIT IN ROLE saas_member;
  CREATE ROLE saas_support BYPASSRLS; CREATE ROLE saas_owner;
EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$;
CREATE EXTENSION moddatetime;
CREATE TABLE orgs (id int PRIMARY KEY, name text, seats int);
CREATE TABLE users (id int PRIMARY KEY, org_id int REFERENCES orgs ON DELETE CASCADE, login text, email varchar(80) UNIQUE,
  deleted_on date, updated_at timestamp);
CREATE TABLE tickets (id int PRIMARY KEY, org_id int REFERENCES orgs ON DELETE CASCADE,
  assignee int DEFAULT 1 REFERENCES users ON DELETE SET DEFAULT, title text, body text, public boolean, words tsvector);
CREATE TABLE notes (org_id int, author text, body text);
CREATE TABLE audit (source text, action text, before jsonb, after jsonb);
CREATE TABLE mail (address text, body text);
CREATE TABLE signups (login text, email text);
INSERT INTO orgs VALUES (1, 'Acme', 2), (2, 'Bolt', 1), (3, 'Core', 1);
INSERT INTO users VALUES (1, 1, 'saas_alice', 'a@acme.test'), (2, 1, 'bob', 'b@acme.test'), (3, 2, 'saas_owner', 'c@bolt.test'),
  (4, 3, 'dee', 'd@core.test');
INSERT INTO tickets VALUES (1, 1, 2, 'Slow', 'It is slow', false), (2, 2, 3, 'Down', 'It is down', true), (3, 3, 4, 'Odd', 'How odd', false);
INSERT INTO notes VALUES (1, 'saas_alice', 'mine'), (2, 'saas_owner', 'theirs');
INSERT INTO signups VALUES ('eve', 'E@Acme.test'), ('bobby', 'B@acme.test');

CREATE FUNCTION my_org() RETURNS int LANGUAGE sql STABLE SECURITY DEFINER AS
  $$ SELECT org_id FROM users WHERE login = current_setting('role') $$;
ALTER TABLE tickets ENABLE ROW LEVEL SECURITY;
CREATE POLICY members ON tickets TO saas_member USING (org_id = my_org());
CREATE POLICY anyone ON tickets FOR SELECT TO saas_guest, saas_owner USING (public);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY, OWNER TO saas_owner;
CREATE POLICY authors ON notes USING (author = current_user);
CREATE TABLE secrets (holder text, value text);
INSERT INTO secrets VALUES ('saas_owner', 'one'), ('other', 'two');
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, OWNER TO saas_owner;
CREATE POLICY holders ON secrets USING (holder = current_user);
CREATE VIEW owners_tickets AS SELECT title FROM tickets;
ALTER VIEW owners_tickets OWNER TO saas_owner;
CREATE VIEW my_tickets WITH (security_invoker) AS SELECT id, title FROM tickets;
CREATE VIEW wrapped AS SELECT title FROM my_tickets;
CREATE FUNCTION titles() RETURNS SETOF text LANGUAGE sql SECURITY DEFINER AS 'SELECT title FROM tickets';
ALTER FUNCTION titles OWNER TO saas_owner;

CREATE FUNCTION audited() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
  INSERT INTO audit VALUES (TG_TABLE_NAME, TG_OP,
    CASE WHEN TG_OP <> 'INSERT' THEN to_jsonb(OLD) END, CASE WHEN TG_OP <> 'DELETE' THEN to_jsonb(NEW) END);
  RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER audited AFTER INSERT OR UPDATE OR DELETE ON orgs FOR EACH ROW EXECUTE FUNCTION audited();
CREATE TRIGGER words BEFORE INSERT OR UPDATE OF title, body ON tickets FOR EACH ROW
  EXECUTE FUNCTION tsvector_update_trigger(words, 'pg_catalog.simple', title, body);
CREATE TRIGGER touched BEFORE UPDATE ON users FOR EACH ROW EXECUTE FUNCTION moddatetime(updated_at);
CREATE FUNCTION lower_email() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.email := lower(NEW.email); RETURN NEW; END $$;
CREATE TRIGGER lower_email BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION lower_email();
CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO mail VALUES (OLD.email, 'Now ' || NEW.email); RETURN NULL; END $$;
CREATE TRIGGER warn AFTER UPDATE ON users FOR EACH ROW WHEN (OLD.email IS DISTINCT FROM NEW.email) EXECUTE FUNCTION warn();
CREATE TABLE projects (id int, name text, archived boolean);
INSERT INTO projects VALUES (1, 'Alpha', false), (2, 'Beta', false);
CREATE TABLE trash (name text);
CREATE FUNCTION to_trash() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO trash VALUES (OLD.name); RETURN NULL; END $$;
CREATE TRIGGER to_trash BEFORE DELETE ON projects FOR EACH ROW EXECUTE FUNCTION to_trash();
CREATE VIEW live_users AS SELECT id, org_id, login AS name, email FROM users WHERE deleted_on IS NULL;
CREATE RULE soft AS ON DELETE TO live_users DO INSTEAD
  UPDATE users SET deleted_on = '2025-01-01' WHERE id = OLD.id RETURNING id, org_id, login, email;
CREATE VIEW people AS SELECT id, name AS nick, email FROM live_users WHERE org_id IN (SELECT id FROM orgs WHERE seats > 1);
CREATE VIEW directory AS SELECT u.id, u.login, o.name AS org FROM users u JOIN orgs o ON o.id = u.org_id;
CREATE FUNCTION edit_directory() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.org := upper(NEW.org || NEW.login);
  UPDATE orgs SET name = NEW.org WHERE id = (SELECT org_id FROM users WHERE id = OLD.id);
  RETURN NEW;
END $$;
CREATE TRIGGER edit_directory INSTEAD OF UPDATE ON directory FOR EACH ROW EXECUTE FUNCTION edit_directory();
GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC;

-- case: policy_of_an_inherited_role as=saas_alice
SELECT title FROM tickets
-- case: role_that_inherits_nothing as=saas_guest
SELECT title FROM tickets
-- case: bypass as=saas_support
SELECT title FROM tickets
-- case: owner_is_exempt as=saas_owner
SELECT body FROM notes
-- case: owner_is_forced as=saas_owner
SELECT value FROM secrets
-- case: view_reads_as_its_owner as=saas_alice
SELECT title FROM owners_tickets
-- case: invoker_view_beneath_another as=saas_alice
SELECT title FROM wrapped
-- case: definer_function as=saas_alice
SELECT * FROM titles()
-- case: update_under_a_policy as=saas_alice
UPDATE tickets SET body = (SELECT min(login) FROM signups)
-- case: update_through_an_invoker_view as=saas_alice
UPDATE my_tickets SET title = (SELECT min(name) FROM projects) RETURNING title
-- case: delete_under_a_policy as=saas_alice
DELETE FROM notes
-- case: text_search_on_insert
INSERT INTO tickets (id, org_id, title, body) SELECT 9, 1, login, email FROM signups WHERE login = 'eve' RETURNING words
-- case: audit_of_an_update
UPDATE orgs SET name = (SELECT min(name) FROM projects) WHERE seats = 2
-- case: tenant_is_deleted
DELETE FROM orgs WHERE name = 'Bolt'
-- case: key_sets_a_default
DELETE FROM users WHERE login = 'bob'
-- case: when_holds
UPDATE users SET email = (SELECT min(email) FROM signups) WHERE id = 4
-- case: when_cannot_hold
UPDATE users SET login = (SELECT min(login) FROM signups) WHERE id = 4
-- case: excluded_sees_the_before_trigger
INSERT INTO users (id, org_id, login, email) SELECT 10 + length(login), 1, login, email FROM signups
ON CONFLICT (email) DO UPDATE SET login = excluded.email || excluded.login
-- case: trigger_keeps_every_row
DELETE FROM projects WHERE id = 1
-- case: soft_delete_by_rule
DELETE FROM live_users WHERE name = 'dee' RETURNING email
-- case: update_through_two_views
UPDATE people SET nick = (SELECT min(login) FROM signups) WHERE email LIKE 'b%'
-- case: rule_of_the_view_beneath
DELETE FROM people WHERE nick = 'bob'
-- case: instead_of_update_returning
UPDATE directory SET org = (SELECT min(name) FROM projects) WHERE id = 3 RETURNING org
