BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'dbdaaeca3bc64051dbd00c2d466afb67',NULL,X'C4545EBDAE50C7B5221E000000F101010000000203416ACF524F0A80FD87020F009042712DCB4026CFE75F');
INSERT INTO "deliveries" VALUES(2,1,2,'dbdaaeca3bc64051dbd00c2d466afb67',NULL,X'A86F77140C226EA82F2D000000F101010000000203416861B78A58E42096020F00A142494B6D3FB0897A97030F009043073D64784BD4E076');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'0202');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(1,X'EC5D4AC18D94CA970702000000200000');
INSERT INTO "delivery_undo" VALUES(2,X'EE18F7CD707954E01E18000000F0090A00077450756D700474310B00087456616C766504743200');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'CA40098CA672B20C1711000000F002070650756D700331080756616C76650332');
INSERT INTO "delivery_values" VALUES(2,X'F0CF1CA407624DCC231D000000F00E090650756D7005312E350A0756616C766505322E350706486F73650333');
CREATE TABLE destinations (id BIGINT PRIMARY KEY, identity TEXT NOT NULL UNIQUE, forgotten TEXT NOT NULL);
INSERT INTO "destinations" VALUES(1,'sqlite:FOLDER/shop.db','{}');
CREATE TABLE findings (
    run BIGINT NOT NULL, record BYTEA NOT NULL, destination BIGINT NOT NULL, closed_by BIGINT,
    kind TEXT NOT NULL, code TEXT NOT NULL, field TEXT NOT NULL, key TEXT NOT NULL, locale TEXT NOT NULL,
    first_seen BIGINT NOT NULL, last_seen BIGINT NOT NULL, nights BIGINT NOT NULL,
    part_run BIGINT NOT NULL, part BIGINT NOT NULL, ordinal BIGINT NOT NULL, half_written_item BYTEA,
    position TEXT NOT NULL, message TEXT NOT NULL, excerpt TEXT NOT NULL,
    PRIMARY KEY (run, record)
);
CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO "format" VALUES(1);
CREATE TABLE layouts (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "layouts" VALUES('dbdaaeca3bc64051dbd00c2d466afb67','{"names":["products(sku)"],"writes":[{"to":"products","position":0,"mode":"upsert","key":[{"name":"sku","kind":"text"}],"values":[{"name":"name","kind":"text"},{"name":"price","kind":"decimal"}],"active_flag":null,"consulted":[]}]}');
CREATE TABLE outbox (
    id BIGINT PRIMARY KEY, channel TEXT NOT NULL, title TEXT NOT NULL, queued TEXT NOT NULL, error TEXT,
    content TEXT NOT NULL
);
CREATE TABLE parts (
    run BIGINT NOT NULL, number BIGINT NOT NULL, file TEXT, document TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
INSERT INTO "parts" VALUES(1,1,'dd578b0c6b7feafa363f5541d115c6a8.lz4','{"number":1,"part":{"name":"feed-2027-01-01.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed-2027-01-01.csv\",\"size\":34,\"modified\":1798539690,\"hash\":\"dd578b0c6b7feafa363f5541d115c6a8\"}"},"status":"committed","records":2,"bytes":34,"started":"2026-12-29T10:21:30.602590138Z","ended":"2026-12-29T10:21:30.604913978Z","file_name":"feed-2027-01-01.csv","stored_as":"dd578b0c6b7feafa363f5541d115c6a8.lz4"}');
INSERT INTO "parts" VALUES(2,1,'12dac7bcf714256abb97b99bc7b1795b.lz4','{"number":1,"part":{"name":"feed-2027-01-02.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed-2027-01-02.csv\",\"size\":47,\"modified\":1798539690,\"hash\":\"12dac7bcf714256abb97b99bc7b1795b\"}"},"status":"fetched","records":null,"bytes":47,"started":"2026-12-29T10:21:30.624385074Z","ended":"2026-12-29T10:21:30.626484483Z","file_name":"feed-2027-01-02.csv","stored_as":"12dac7bcf714256abb97b99bc7b1795b.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,1,'{"id":1,"destination":1,"night":"2027-01-01","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:30.600985174Z","ended":"2026-12-29T10:21:30.608893186Z","attempts":1,"counts":{"read":2,"created":2,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.008,"stages":[{"stage":"fetch","count":1,"seconds":0.002},{"stage":"read","count":2,"seconds":0.0},{"stage":"select","count":2,"seconds":0.0},{"stage":"deliver","count":2,"seconds":0.002},{"stage":"commit","count":2,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 3","progress":{"fingerprint":"77f82f12f5aceead6e10a5d3a640a5a3","force":false,"rejected":false,"fetched_all":true,"usual_fields":[],"newly_sent":2,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(2,1,'{"id":2,"destination":1,"night":"2027-01-02","kind":"night","status":"running","undo":null,"scheduled":false,"started":"2026-12-29T10:21:30.622721109Z","ended":null,"attempts":1,"counts":{"read":0,"created":0,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.0,"stages":[],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":null,"slowest":[]},"total":null,"checkpoint":null,"progress":{"fingerprint":"77f82f12f5aceead6e10a5d3a640a5a3","force":false,"rejected":false,"fetched_all":true,"usual_fields":[],"newly_sent":0,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
