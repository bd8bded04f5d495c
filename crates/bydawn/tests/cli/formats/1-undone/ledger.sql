BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'15EDF87335D46D3A2F2D000000F101010000000203416ACF524F0A80FD87020F00A142712DCB4026CFE75F030F009043073D64784BD4E076');
INSERT INTO "deliveries" VALUES(2,1,2,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'B44C258E4B2342D4150F000000F000010000000203416861B78A58E42096');
INSERT INTO "deliveries" VALUES(3,1,3,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'45633F7327FA074A221E000000F1010100000002034179DB75996036C3CD030F0090448D05552E9FA1BBC2');
INSERT INTO "deliveries" VALUES(4,1,3,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'1264D1FADF189FAE150F000000F000010002000203430000000000000000');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'020202');
INSERT INTO "delivery_outcomes" VALUES(2,X'03');
INSERT INTO "delivery_outcomes" VALUES(3,X'0101');
INSERT INTO "delivery_outcomes" VALUES(4,X'01');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(1,X'5918DA08962B9BCB080300000030000000');
INSERT INTO "delivery_undo" VALUES(2,X'7AC1A95412BF88FD110C000000C00B00077450756D7004743101');
INSERT INTO "delivery_undo" VALUES(3,X'91295898C68443D5150F000000F0000D00077450756D700674312E350100');
INSERT INTO "delivery_undo" VALUES(4,X'9391E3054046CD3D0C070000007006000101046931');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'5D7C9572265E978A1F19000000F00A070650756D700331080756616C766503320706486F73650333');
INSERT INTO "delivery_values" VALUES(2,X'AA1F6879E0F336890F0A000000A0090650756D7005312E35');
INSERT INTO "delivery_values" VALUES(3,X'88FC64F1DBCC066A1711000000F002070650756D7003390807436C616D700334');
INSERT INTO "delivery_values" VALUES(4,X'BD02A199ECD4DD7F06010000001000');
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
INSERT INTO "layouts" VALUES('5dfa2d650d8918e469c8716b54aa5146','{"names":["products(sku)"],"writes":[{"to":"products","position":0,"mode":"upsert","key":[{"name":"sku","kind":"text"}],"values":[{"name":"name","kind":"text"},{"name":"price","kind":"decimal"}],"active_flag":{"column":"active","active":{"kind":"boolean","value":"true"},"inactive":{"kind":"boolean","value":"false"}},"consulted":[]}]}');
CREATE TABLE outbox (
    id BIGINT PRIMARY KEY, channel TEXT NOT NULL, title TEXT NOT NULL, queued TEXT NOT NULL, error TEXT,
    content TEXT NOT NULL
);
CREATE TABLE parts (
    run BIGINT NOT NULL, number BIGINT NOT NULL, file TEXT, document TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
INSERT INTO "parts" VALUES(1,1,'d89f31925f012c4ec1a4bb7b604f6489.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":43,\"modified\":1798539686,\"hash\":\"d89f31925f012c4ec1a4bb7b604f6489\"}"},"status":"committed","records":3,"bytes":43,"started":"2026-12-29T10:21:26.23513188Z","ended":"2026-12-29T10:21:26.236933563Z","file_name":"feed.csv","stored_as":"d89f31925f012c4ec1a4bb7b604f6489.lz4"}');
INSERT INTO "parts" VALUES(2,1,'83d7590318e21311c5c164c2f467fd69.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":45,\"modified\":1798539686,\"hash\":\"83d7590318e21311c5c164c2f467fd69\"}"},"status":"committed","records":3,"bytes":45,"started":"2026-12-29T10:21:26.254618555Z","ended":"2026-12-29T10:21:26.25568942Z","file_name":"feed.csv","stored_as":"83d7590318e21311c5c164c2f467fd69.lz4"}');
INSERT INTO "parts" VALUES(3,1,'aa333bf26dd711086f749fe15f7a4307.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":44,\"modified\":1798539686,\"hash\":\"aa333bf26dd711086f749fe15f7a4307\"}"},"status":"committed","records":3,"bytes":44,"started":"2026-12-29T10:21:26.271534198Z","ended":"2026-12-29T10:21:26.272881269Z","file_name":"feed.csv","stored_as":"aa333bf26dd711086f749fe15f7a4307.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,1,'{"id":1,"destination":1,"night":"2027-01-01","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:26.233849069Z","ended":"2026-12-29T10:21:26.241819017Z","attempts":1,"counts":{"read":3,"created":3,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.008,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":3,"seconds":0.0},{"stage":"select","count":3,"seconds":0.0},{"stage":"deliver","count":3,"seconds":0.002},{"stage":"commit","count":3,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 4","progress":{"fingerprint":"2fc4649ff4eca3a35953a279aaaa981c","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":3,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(2,1,'{"id":2,"destination":1,"night":"2027-01-02","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:26.252876545Z","ended":"2026-12-29T10:21:26.259106486Z","attempts":1,"counts":{"read":3,"created":0,"updated":1,"unchanged":2,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.006,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":3,"seconds":0.0},{"stage":"select","count":3,"seconds":0.0},{"stage":"deliver","count":1,"seconds":0.002},{"stage":"commit","count":3,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 4","progress":{"fingerprint":"2fc4649ff4eca3a35953a279aaaa981c","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":1,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(3,1,'{"id":3,"destination":1,"night":"2027-01-03","kind":"night","status":"complete","undo":"done","scheduled":false,"started":"2026-12-29T10:21:26.269870143Z","ended":"2026-12-29T10:21:26.27888675Z","attempts":1,"counts":{"read":3,"created":1,"updated":1,"unchanged":1,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":1},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.009,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":3,"seconds":0.0},{"stage":"look_up","count":1,"seconds":0.0},{"stage":"select","count":3,"seconds":0.0},{"stage":"deliver","count":2,"seconds":0.002},{"stage":"commit","count":3,"seconds":0.0},{"stage":"deactivate","count":1,"seconds":0.002}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 4","progress":{"fingerprint":"2fc4649ff4eca3a35953a279aaaa981c","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":2,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
