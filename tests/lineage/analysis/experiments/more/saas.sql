-- Model-written from the feature's description alone, before its code was read.
CREATE EXTENSION hstore; CREATE EXTENSION pgcrypto; CREATE EXTENSION citext; CREATE EXTENSION moddatetime;
DO $$ BEGIN CREATE ROLE tenant_app; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
CREATE SCHEMA auth; CREATE SCHEMA audit;
CREATE TABLE orgs (id int PRIMARY KEY, name text, seats int);
CREATE TABLE users (id int PRIMARY KEY, org_id int REFERENCES orgs ON DELETE CASCADE ON UPDATE CASCADE, email text, pass text);
CREATE TABLE members (user_id int, org_id int, role text);
CREATE TABLE projects (id int PRIMARY KEY, org_id int, title text, slug text, deleted boolean DEFAULT false);
CREATE TABLE tasks (id int PRIMARY KEY, parent_id int, owner_id int REFERENCES users ON DELETE SET NULL, title text);
CREATE TABLE notes (id int, org_id int, body text, search tsvector, updated timestamp);
CREATE TABLE plans (id int, name text, secret text);
CREATE TABLE keys (id int, label text, token text);
CREATE TABLE flags (name text, value text);
CREATE TABLE flags_history (name text, value text, op text);
CREATE TABLE audit.log (tbl text, op text, old_row jsonb, new_row jsonb);
CREATE TABLE audit.changes (tbl text, row_data hstore, changed hstore);
CREATE TABLE outbox (topic text, payload jsonb);
INSERT INTO orgs VALUES (1, 'Acme', 1), (2, 'Beta', 1), (3, 'Core', 0);
INSERT INTO users VALUES (1, 1, 'ada@a.test', 'x'), (2, 2, 'bo@b.test', 'y');
INSERT INTO members VALUES (1, 1, 'admin'), (2, 2, 'viewer'), (1, 2, 'viewer');
INSERT INTO projects VALUES (1, 1, 'Moon', 'moon', false), (2, 2, 'Mars', 'mars', false), (3, 3, 'Sun', 'sun', false);
INSERT INTO tasks VALUES (1, NULL, 1, 'root'), (2, 1, 2, 'leaf');
INSERT INTO notes VALUES (1, 1, 'hello', NULL, NULL), (2, 2, 'world', NULL, NULL);
INSERT INTO plans VALUES (1, 'free', 's1'), (2, 'pro', 's2');
INSERT INTO keys VALUES (1, 'ci', 't1'), (2, 'cd', 't2');
INSERT INTO flags VALUES ('dark', 'on'), ('beta', 'off');

CREATE FUNCTION auth.uid() RETURNS int STABLE LANGUAGE sql
AS $$ SELECT coalesce(nullif(current_setting('request.jwt.claims', true), '')::jsonb ->> 'sub', '1')::int $$;
CREATE FUNCTION auth.has_role(org int, roles text[] DEFAULT '{admin,viewer}') RETURNS boolean STABLE SECURITY DEFINER SET search_path = '' LANGUAGE plpgsql
AS $$ BEGIN RETURN EXISTS (SELECT 1 FROM public.members m WHERE m.user_id = auth.uid() AND m.org_id = org AND m.role = ANY (roles)); END $$;
ALTER TABLE projects ENABLE ROW LEVEL SECURITY;
CREATE POLICY see ON projects FOR SELECT TO tenant_app USING ((SELECT auth.has_role(org_id)));
CREATE POLICY edit ON projects FOR UPDATE USING (auth.has_role(org_id, ARRAY['admin']));
CREATE POLICY alive ON projects AS RESTRICTIVE FOR SELECT USING (NOT deleted);
CREATE VIEW my_projects WITH (security_invoker) AS SELECT title FROM projects;
CREATE FUNCTION all_titles() RETURNS SETOF text SECURITY DEFINER LANGUAGE sql AS 'SELECT title FROM projects';
GRANT USAGE ON SCHEMA auth TO tenant_app; GRANT ALL ON projects, my_projects TO tenant_app;

CREATE FUNCTION audit.track() RETURNS trigger SECURITY DEFINER LANGUAGE plpgsql AS $$
DECLARE hidden text[] := coalesce(TG_ARGV, '{}');
BEGIN
  INSERT INTO audit.log VALUES (TG_TABLE_SCHEMA || '.' || TG_TABLE_NAME, TG_OP,
    CASE WHEN TG_OP IN ('UPDATE', 'DELETE') THEN to_jsonb(OLD) - hidden END,
    CASE WHEN TG_OP <> 'DELETE' THEN to_jsonb(NEW) - hidden END);
  RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER track AFTER INSERT OR UPDATE OR DELETE ON plans FOR EACH ROW EXECUTE FUNCTION audit.track('nothing');
CREATE FUNCTION audit.diff() RETURNS trigger SET search_path = pg_catalog, public LANGUAGE plpgsql AS $$
DECLARE entry audit.changes; excluded_cols text[] = ARRAY[]::text[];
BEGIN
  entry = ROW(TG_TABLE_NAME::text, NULL, NULL);
  IF TG_ARGV[0] IS NOT NULL THEN excluded_cols = TG_ARGV[0]::text[]; END IF;
  IF TG_OP = 'UPDATE' AND TG_LEVEL = 'ROW' THEN
    entry.row_data = hstore(OLD.*) - excluded_cols;
    entry.changed = (hstore(NEW.*) - entry.row_data) - excluded_cols;
    IF entry.changed = hstore('') THEN RETURN NULL; END IF;
  ELSIF TG_OP = 'DELETE' THEN entry.row_data = hstore(OLD.*) - excluded_cols;
  END IF;
  INSERT INTO audit.changes VALUES (entry.*);
  RETURN NULL;
END $$;
CREATE TRIGGER diff AFTER UPDATE OR DELETE ON keys FOR EACH ROW EXECUTE FUNCTION audit.diff('{id}');
CREATE FUNCTION keep_history() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('INSERT INTO %I.%I SELECT ($1).*, $2', TG_TABLE_SCHEMA, TG_TABLE_NAME || '_history') USING OLD, TG_OP;
  RETURN NEW;
END $$;
CREATE TRIGGER history BEFORE UPDATE ON flags FOR EACH ROW WHEN (OLD.* IS DISTINCT FROM NEW.*) EXECUTE FUNCTION keep_history();
CREATE FUNCTION soft_delete() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN EXECUTE format('UPDATE %s SET %I = true WHERE id = $1', TG_RELID::regclass, TG_ARGV[0]) USING OLD.id; RETURN NULL; END $$;
CREATE TRIGGER soft BEFORE DELETE ON projects FOR EACH ROW EXECUTE FUNCTION soft_delete('deleted');
CREATE FUNCTION slugify() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE base text := regexp_replace(lower(NEW.title), '\W+', '-', 'g'); n int := 1;
BEGIN
  NEW.slug := base;
  WHILE EXISTS (SELECT FROM projects WHERE slug = NEW.slug) LOOP n := n + 1; NEW.slug := base || '-' || n; END LOOP;
  RETURN NEW;
END $$;
CREATE TRIGGER slug BEFORE INSERT ON projects FOR EACH ROW EXECUTE FUNCTION slugify();
CREATE FUNCTION count_seats() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  CASE TG_OP
    WHEN 'INSERT' THEN UPDATE orgs SET seats = seats + 1 WHERE id = NEW.org_id;
    WHEN 'DELETE' THEN UPDATE orgs SET seats = seats - 1 WHERE id = OLD.org_id;
  END CASE;
  RETURN NULL;
END $$;
CREATE TRIGGER seats AFTER INSERT OR DELETE ON members FOR EACH ROW EXECUTE FUNCTION count_seats();
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO outbox VALUES ('seats', jsonb_build_object('org', NEW.name, 'seats', NEW.seats));
  PERFORM pg_notify('outbox', NEW.id::text);
  RETURN NEW;
END $$;
CREATE TRIGGER announce AFTER UPDATE OF seats ON orgs FOR EACH ROW EXECUTE FUNCTION announce();
CREATE TRIGGER search BEFORE INSERT OR UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION tsvector_update_trigger(search, 'pg_catalog.simple', body);
CREATE TRIGGER touched BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION moddatetime(updated);
CREATE VIEW accounts AS SELECT u.id, u.email, o.name AS org FROM users u JOIN orgs o ON o.id = u.org_id;
CREATE FUNCTION sign_up() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE org_id int;
BEGIN
  INSERT INTO orgs VALUES (NEW.id, NEW.org, 0) RETURNING id INTO org_id;
  INSERT INTO users VALUES (NEW.id, org_id, lower(NEW.email), encode(digest(NEW.email, 'sha256'), 'hex'));
  RETURN NEW;
END $$;
CREATE TRIGGER sign_up INSTEAD OF INSERT ON accounts FOR EACH ROW EXECUTE FUNCTION sign_up();
CREATE FUNCTION task_path(t int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE r tasks;
BEGIN
  SELECT * INTO r FROM tasks WHERE id = t;
  RETURN CASE WHEN r.parent_id IS NULL OR r.parent_id >= t THEN r.title ELSE task_path(r.parent_id) || '/' || r.title END;
END $$;
CREATE FUNCTION patch_task(t int, patch jsonb) RETURNS tasks LANGUAGE sql AS $$
  UPDATE tasks SET (title, parent_id) = (SELECT p.title, p.parent_id FROM jsonb_populate_record(tasks, patch) p) WHERE id = t RETURNING * $$;
CREATE FUNCTION org_json(o orgs) RETURNS jsonb STABLE LANGUAGE sql
BEGIN ATOMIC SELECT jsonb_build_object('name', o.name, 'users', (SELECT jsonb_agg(u.email ORDER BY u.id) FROM users u WHERE u.org_id = o.id)); END;
CREATE FUNCTION search_tasks(term text, sort text DEFAULT 'title') RETURNS SETOF tasks LANGUAGE plpgsql AS $$
BEGIN RETURN QUERY EXECUTE format('SELECT * FROM tasks WHERE title LIKE %L ORDER BY %I LIMIT 1', '%' || term || '%', sort); END $$;
CREATE FUNCTION set_context(who int) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  PERFORM set_config('app.email', (SELECT email FROM users WHERE id = who), true);
  RETURN current_setting('app.email');
END $$;

-- case: policy_helper as=tenant_app
SELECT title FROM projects
-- case: policy_on_update as=tenant_app
UPDATE projects SET title = slug
-- case: invoker_view as=tenant_app
SELECT * FROM my_projects
-- case: definer as=tenant_app
SELECT all_titles()
-- case: jsonb_audit_update
UPDATE plans SET name = (SELECT min(name) FROM orgs) WHERE id = 1
-- case: jsonb_audit_delete
DELETE FROM plans WHERE id = 2
-- case: hstore_audit
UPDATE keys SET token = label WHERE id = 1
-- case: history_by_table_name
UPDATE flags SET value = 'on'
-- case: soft_delete
DELETE FROM projects WHERE title = 'Moon'
-- case: slug
INSERT INTO projects (id, org_id, title) SELECT id + 10, org_id, title FROM projects WHERE id = 1
-- case: counter_chain
INSERT INTO members SELECT id, org_id, 'viewer' FROM users WHERE id = 2
-- case: contrib_triggers
UPDATE notes SET body = (SELECT max(title) FROM tasks) WHERE id = 1
-- case: instead_of
INSERT INTO accounts SELECT id + 50, label, token FROM keys RETURNING email
-- case: cascade_and_set_null
DELETE FROM orgs WHERE name = 'Beta'
-- case: cascade_update
UPDATE orgs SET id = id + 100 WHERE name = 'Acme'
-- case: truncate_cascade
TRUNCATE orgs CASCADE
-- case: recursion
SELECT task_path(2)
-- case: json_patch
SELECT title FROM patch_task(2, (SELECT jsonb_build_object('title', max(name)) FROM plans))
-- case: computed_field
SELECT o.org_json FROM orgs o
-- case: search_with_format gap
SELECT title FROM search_tasks('o')
-- case: value_through_a_setting
SELECT set_context(1)
