BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'44F808D3E268AE7C494B000000F101010000000203416ACF524F0A80FD87020F00A142712DCB4026CFE75F030F00A143073D64784BD4E076040F00A1448D05552E9FA1BBC2050F009045AEE465AA69A7FA2A');
INSERT INTO "deliveries" VALUES(2,1,2,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'B44C258E4B2342D4150F000000F000010000000203416861B78A58E42096');
INSERT INTO "deliveries" VALUES(3,1,2,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'9036E24A71A3BEB52422000000F303D386030000000203432298676506B1BF0DD511009046B992A06BF7F2F6DF');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'0202020202');
INSERT INTO "delivery_outcomes" VALUES(2,X'03');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(1,X'C9F45079D1E9DDCE0A05000000500000000000');
INSERT INTO "delivery_undo" VALUES(2,X'7AC1A95412BF88FD110C000000C00B00077450756D7004743101');
INSERT INTO "delivery_undo" VALUES(3,X'FAE3B66498D360FA120D000000D00B000774486F73650474330100');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'CA2F5DBE4620D6122F29000000F01A070650756D700331080756616C766503320706486F736503330807436C616D70033406054E75740335');
INSERT INTO "delivery_values" VALUES(2,X'AA1F6879E0F336890F0A000000A0090650756D7005312E35');
INSERT INTO "delivery_values" VALUES(3,X'294FF0F7AC450C001812000000F0030906486F736505332E350706426F6C740336');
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
INSERT INTO "parts" VALUES(1,1,'dd578b0c6b7feafa363f5541d115c6a8.lz4','{"number":1,"part":{"name":"feed-1.csv","one_of_many":true,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"/proc/self/cwd/feed-1.csv\",\"size\":34,\"modified\":1798539718,\"hash\":\"dd578b0c6b7feafa363f5541d115c6a8\"}"},"status":"committed","records":2,"bytes":34,"started":"2026-12-29T10:21:58.222949512Z","ended":"2026-12-29T10:21:58.22962125Z","file_name":"feed-1.csv","stored_as":"dd578b0c6b7feafa363f5541d115c6a8.lz4"}');
INSERT INTO "parts" VALUES(1,2,'729c475a94d7318aa7b708122e17059d.lz4','{"number":2,"part":{"name":"feed-2.csv","one_of_many":true,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"/proc/self/cwd/feed-2.csv\",\"size\":42,\"modified\":1798539718,\"hash\":\"729c475a94d7318aa7b708122e17059d\"}"},"status":"committed","records":3,"bytes":42,"started":"2026-12-29T10:21:58.230466382Z","ended":"2026-12-29T10:21:58.234249313Z","file_name":"feed-2.csv","stored_as":"729c475a94d7318aa7b708122e17059d.lz4"}');
INSERT INTO "parts" VALUES(2,1,'ee71d7bbeeb7dcf77ddcc42975d7f6a8.lz4','{"number":1,"part":{"name":"feed-1.csv.gz","one_of_many":true,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"/proc/self/cwd/feed-1.csv.gz\",\"size\":270,\"modified\":1798539718,\"hash\":\"c2a487428b57bc1e83e1c7cad7404388\"}"},"status":"fetched","records":null,"bytes":200036,"started":"2026-12-29T10:21:58.269131255Z","ended":"2026-12-29T10:21:58.277605917Z","file_name":"feed-1.csv","stored_as":"ee71d7bbeeb7dcf77ddcc42975d7f6a8.lz4"}');
INSERT INTO "parts" VALUES(2,2,'3e47577c186c127180ce31cefd05b653.lz4','{"number":2,"part":{"name":"feed-2.csv","one_of_many":true,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"/proc/self/cwd/feed-2.csv\",\"size\":45,\"modified\":1798539718,\"hash\":\"3e47577c186c127180ce31cefd05b653\"}"},"status":"fetched","records":null,"bytes":45,"started":"2026-12-29T10:21:58.27928468Z","ended":"2026-12-29T10:21:58.286934489Z","file_name":"feed-2.csv","stored_as":"3e47577c186c127180ce31cefd05b653.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,1,'{"id":1,"destination":1,"night":"2027-01-01","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:58.218787923Z","ended":"2026-12-29T10:21:58.246048819Z","attempts":1,"counts":{"read":5,"created":5,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.027,"stages":[{"stage":"fetch","count":2,"seconds":0.01},{"stage":"read","count":5,"seconds":0.0},{"stage":"select","count":5,"seconds":0.0},{"stage":"deliver","count":5,"seconds":0.009},{"stage":"commit","count":5,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":20,"slowest":[]},"total":null,"checkpoint":"feed-2.csv, line 4","progress":{"fingerprint":"29bc168ac32adf022b302082fe7f548f","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":5,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(2,1,'{"id":2,"destination":1,"night":"2027-01-02","kind":"night","status":"running","undo":null,"scheduled":false,"started":"2026-12-29T10:21:58.267554774Z","ended":null,"attempts":1,"counts":{"read":50000,"created":0,"updated":1,"unchanged":1,"pending":0,"held":0,"skipped":49998,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.0,"stages":[],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":null,"slowest":[]},"total":null,"checkpoint":"feed-1.csv.gz, line 50001","progress":{"fingerprint":"29bc168ac32adf022b302082fe7f548f","force":false,"rejected":false,"fetched_all":true,"usual_fields":[],"newly_sent":1,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
