BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'A798BA8E7502DFD93C3C000000F101010000000203416ACF524F0A80FD87020F00A142712DCB4026CFE75F030F00A143073D64784BD4E076040F0090448D05552E9FA1BBC2');
INSERT INTO "deliveries" VALUES(2,1,2,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'B44C258E4B2342D4150F000000F000010000000203416861B78A58E42096');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'02020202');
INSERT INTO "delivery_outcomes" VALUES(2,X'03');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(1,X'6D3D208478D9788509040000004000000000');
INSERT INTO "delivery_undo" VALUES(2,X'7AC1A95412BF88FD110C000000C00B00077450756D7004743101');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'4595F33A89022A692822000000F013070650756D700331080756616C766503320706486F736503330807436C616D700334');
INSERT INTO "delivery_values" VALUES(2,X'AA1F6879E0F336890F0A000000A0090650756D7005312E35');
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
INSERT INTO "findings" VALUES(2,X'62F0ED275A46E947843F5CA6FC2B0819',1,NULL,'absent','deactivation_blocked','','C','',20270102,20270102,1,0,0,0,NULL,'','2 of the 4 active rows of `products` were not listed, which is over 10%','a row of products');
INSERT INTO "findings" VALUES(2,X'526ED02360914113E8E1ED1027F30DA1',1,NULL,'absent','deactivation_blocked','','D','',20270102,20270102,1,0,0,0,NULL,'','2 of the 4 active rows of `products` were not listed, which is over 10%','a row of products');
CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO "format" VALUES(1);
CREATE TABLE layouts (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "layouts" VALUES('5dfa2d650d8918e469c8716b54aa5146','{"names":["products(sku)"],"writes":[{"to":"products","position":0,"mode":"upsert","key":[{"name":"sku","kind":"text"}],"values":[{"name":"name","kind":"text"},{"name":"price","kind":"decimal"}],"active_flag":{"column":"active","active":{"kind":"boolean","value":"true"},"inactive":{"kind":"boolean","value":"false"}},"consulted":[]}]}');
CREATE TABLE outbox (
    id BIGINT PRIMARY KEY, channel TEXT NOT NULL, title TEXT NOT NULL, queued TEXT NOT NULL, error TEXT,
    content TEXT NOT NULL
);
INSERT INTO "outbox" VALUES(1,'webhook','job, night of 2027-01-02: Complete, with 1 alert','2026-12-29T10:21:26.093133289Z','http://127.0.0.1:36215 answered 404 Not Found. Check `url`','{"title":"job, night of 2027-01-02: Complete, with 1 alert","sections":[{"heading":"Alerts","lines":["deactivation_blocked: nothing was deactivated: 2 of the 4 active rows of `products` were not listed, which is over 10%"]},{"heading":"Run 2, in 0.0 s","lines":["2 read: 1 updated, 1 unchanged"]},{"heading":"What to do","lines":["See the rows, and approve if it is right: bydawn approve job.toml"]}],"link":null,"run":2,"payload":{"run":"2","job":"job","as_of":"2027-01-02","status":"complete","alerts":[{"kind":"deactivation_blocked","message":"nothing was deactivated: 2 of the 4 active rows of `products` were not listed, which is over 10%"}],"counts":{"read":2,"created":0,"updated":1,"unchanged":1,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"kind":"night","undone":false,"error":null,"errors":[],"warnings":{},"started":"2026-12-29T10:21:26.083775033Z","ended":"2026-12-29T10:21:26.091845028Z","attempts":1,"seconds":0.008,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":2,"seconds":0.0},{"stage":"look_up","count":2,"seconds":0.0},{"stage":"select","count":2,"seconds":0.0},{"stage":"deliver","count":1,"seconds":0.002},{"stage":"commit","count":2,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[],"parts":[{"name":"feed.csv","status":"committed","records":2,"bytes":36,"started":"2026-12-29T10:21:26.086020856Z","ended":"2026-12-29T10:21:26.087234037Z"}]},"attention":true,"recovered":false,"escalation":false,"heartbeat":true}');
CREATE TABLE parts (
    run BIGINT NOT NULL, number BIGINT NOT NULL, file TEXT, document TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
INSERT INTO "parts" VALUES(1,1,'5e380159a26c49d03d3f315dff9b1d12.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":53,\"modified\":1798539686,\"hash\":\"5e380159a26c49d03d3f315dff9b1d12\"}"},"status":"committed","records":4,"bytes":53,"started":"2026-12-29T10:21:26.063090766Z","ended":"2026-12-29T10:21:26.064827587Z","file_name":"feed.csv","stored_as":"5e380159a26c49d03d3f315dff9b1d12.lz4"}');
INSERT INTO "parts" VALUES(2,1,'7f79229645c4a09939548dd080b1fcca.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":36,\"modified\":1798539686,\"hash\":\"7f79229645c4a09939548dd080b1fcca\"}"},"status":"committed","records":2,"bytes":36,"started":"2026-12-29T10:21:26.086020856Z","ended":"2026-12-29T10:21:26.087234037Z","file_name":"feed.csv","stored_as":"7f79229645c4a09939548dd080b1fcca.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,1,'{"id":1,"destination":1,"night":"2027-01-01","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:26.061449704Z","ended":"2026-12-29T10:21:26.07088185Z","attempts":1,"counts":{"read":4,"created":4,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.009,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":4,"seconds":0.0},{"stage":"select","count":4,"seconds":0.0},{"stage":"deliver","count":4,"seconds":0.002},{"stage":"commit","count":4,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 5","progress":{"fingerprint":"9daeb3092f06cc1114db36b2267a9cf4","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":4,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(2,1,'{"id":2,"destination":1,"night":"2027-01-02","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:26.083775033Z","ended":"2026-12-29T10:21:26.091845028Z","attempts":1,"counts":{"read":2,"created":0,"updated":1,"unchanged":1,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[{"kind":"deactivation_blocked","message":"nothing was deactivated: 2 of the 4 active rows of `products` were not listed, which is over 10%"}],"error":null,"effort":{"seconds":0.008,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":2,"seconds":0.0},{"stage":"look_up","count":2,"seconds":0.0},{"stage":"select","count":2,"seconds":0.0},{"stage":"deliver","count":1,"seconds":0.002},{"stage":"commit","count":2,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 3","progress":{"fingerprint":"9daeb3092f06cc1114db36b2267a9cf4","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":1,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
INSERT INTO "told" VALUES('{"attempt":[2,1],"missed":null,"troubled":true}');
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
