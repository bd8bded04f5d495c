BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'dbdaaeca3bc64051dbd00c2d466afb67',NULL,X'9A4DDEDBA95AF5E72F2D000000F10101000000020341A0DCEE38AFA3B4A7020F00A142712DCB4026CFE75F030F0090430F1379BF836F38FD');
INSERT INTO "deliveries" VALUES(2,1,2,'dbdaaeca3bc64051dbd00c2d466afb67',NULL,X'E7B11D2FE902A696221E000000F101010000000203417FA6C9A70516E273020F00904204A4D30464210F39');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'020202');
INSERT INTO "delivery_outcomes" VALUES(2,X'0303');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(1,X'5918DA08962B9BCB080300000030000000');
INSERT INTO "delivery_undo" VALUES(2,X'322958AA796B07BF150F000000F0000800077450756D7001050001047432');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'D30BC4751C8A9FB8221C000000F00D0B0650756D700731302E3735080756616C766503320606486F736501');
INSERT INTO "delivery_values" VALUES(2,X'3F0258AF4B3F396B150F000000F0000A0A50756D70206D6B320103010333');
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
INSERT INTO "parts" VALUES(1,1,'ed2469cf0fced7327fa98b5a1f1b7f9e.lz4','{"number":1,"part":{"name":"feed.jsonl","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.jsonl\",\"size\":103,\"modified\":1798539685,\"hash\":\"ed2469cf0fced7327fa98b5a1f1b7f9e\"}"},"status":"committed","records":3,"bytes":103,"started":"2026-12-29T10:21:25.711548184Z","ended":"2026-12-29T10:21:25.713485741Z","file_name":"feed.jsonl","stored_as":"ed2469cf0fced7327fa98b5a1f1b7f9e.lz4"}');
INSERT INTO "parts" VALUES(2,1,'2cdaa5498953f6e9cfb36e84c5092fdf.lz4','{"number":1,"part":{"name":"feed.jsonl","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.jsonl\",\"size\":52,\"modified\":1798539685,\"hash\":\"2cdaa5498953f6e9cfb36e84c5092fdf\"}"},"status":"committed","records":2,"bytes":52,"started":"2026-12-29T10:21:25.731733296Z","ended":"2026-12-29T10:21:25.733216282Z","file_name":"feed.jsonl","stored_as":"2cdaa5498953f6e9cfb36e84c5092fdf.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,1,'{"id":1,"destination":1,"night":"2027-01-01","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.71033866Z","ended":"2026-12-29T10:21:25.717954856Z","attempts":1,"counts":{"read":3,"created":3,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.007,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":3,"seconds":0.0},{"stage":"select","count":3,"seconds":0.0},{"stage":"deliver","count":3,"seconds":0.002},{"stage":"commit","count":3,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 3","progress":{"fingerprint":"4ff23353712b7583fd994cd95fac1f28","force":false,"rejected":false,"fetched_all":true,"usual_fields":[],"newly_sent":3,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(2,1,'{"id":2,"destination":1,"night":"2027-01-02","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.729998819Z","ended":"2026-12-29T10:21:25.736454303Z","attempts":1,"counts":{"read":2,"created":0,"updated":2,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.006,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":2,"seconds":0.0},{"stage":"select","count":2,"seconds":0.0},{"stage":"deliver","count":2,"seconds":0.002},{"stage":"commit","count":2,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":18,"slowest":[]},"total":null,"checkpoint":"line 2","progress":{"fingerprint":"4ff23353712b7583fd994cd95fac1f28","force":false,"rejected":false,"fetched_all":true,"usual_fields":[],"newly_sent":2,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
