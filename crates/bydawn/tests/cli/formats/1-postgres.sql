-- What the release that wrote format 1 did to the ledger's tables in PostgreSQL, after it had made them.
DROP INDEX IF EXISTS findings_by_closer, findings_by_run;
DO $$ DECLARE it record; BEGIN
    FOR it IN SELECT attrelid::regclass AS relation, attname, atttypid
        FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = current_schema() AND relkind = 'r' AND relname <> 'lease'
        AND atttypid IN ('text'::regtype, 'bytea'::regtype)
    LOOP
        EXECUTE format('ALTER TABLE %s ALTER %I %s', it.relation, it.attname,
            CASE it.atttypid WHEN 'text'::regtype THEN 'TYPE text COLLATE "C"' ELSE 'SET STORAGE EXTERNAL' END);
    END LOOP;
END $$;
CREATE INDEX findings_by_closer ON findings (destination, closed_by);

CREATE TABLE lease (
    key BIGINT PRIMARY KEY, epoch BIGINT NOT NULL, expires TIMESTAMPTZ NOT NULL, stop TEXT, parts TEXT
);
