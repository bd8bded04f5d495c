BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'1badf8eaeb6ef11468d7221aa25fe4e4',NULL,X'1FBB7FD3ABC7BB7B2B2A000000F4070100009598D50905034104656E2226B6448F47AC01021500C04204656EAD15B2576B824C3B');
INSERT INTO "deliveries" VALUES(2,1,2,'1badf8eaeb6ef11468d7221aa25fe4e4',NULL,X'8431BFA8F12CF5AD1B15000000F0060200009698D50905034204656EFDC7839DC23C8BEA');
INSERT INTO "deliveries" VALUES(3,1,3,'1badf8eaeb6ef11468d7221aa25fe4e4',NULL,X'8D66CC33F84A243D2E2A000000F10A0200009698D50905034204656EFDC7839DC23C8BEA040000971500C04504656EFA5F7A400D6D28B6');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'0202');
INSERT INTO "delivery_outcomes" VALUES(2,X'01');
INSERT INTO "delivery_outcomes" VALUES(3,X'0102');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(1,X'EC5D4AC18D94CA970702000000200000');
INSERT INTO "delivery_undo" VALUES(2,X'487907394B4717650702000000200101');
INSERT INTO "delivery_undo" VALUES(3,X'412CDF4C6820AB18080300000030010100');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'85A378BB2AA6FD581B15000000F006090650756D70054164610A0756616C766505416461');
INSERT INTO "delivery_values" VALUES(2,X'F8183EB48A1D69BC150F000000F0000E0B56616C7665206D6B3205416461');
INSERT INTO "delivery_values" VALUES(3,X'9CA325B24D3DA12A1E18000000F0090E0B56616C7665206D6B320541646108054E757405416461');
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
INSERT INTO "findings" VALUES(2,X'58D4396CB337D63097174CEE270BA851',1,3,'pending','pending','','A','en',20270102,20270102,1,2,1,1,NULL,'line 2','goes live on 2027-01-06','sku=A; locale=en; from=2027-01-06; name=Pump mk2; owner=Ada');
INSERT INTO "findings" VALUES(2,X'639E936DE0CA9E57171C6C26213C9CB9',1,NULL,'invalid','unlisted','owner','C','en',20270102,20270102,1,2,1,3,NULL,'line 4','"south" is not in owners.csv; add it there, or set `on_unlisted`','C,en,2027-01-02,Hose,south');
INSERT INTO "findings" VALUES(2,X'FFE1281B64C4102FAEE9A4467B3F72C1',1,3,'held','no_default_locale','','D','fr',20270102,20270102,1,2,1,4,NULL,'line 5','the item has no en row that is due','sku=D; locale=fr; from=2027-01-02; name=Pince; owner=Ada');
INSERT INTO "findings" VALUES(2,X'984472C093DFC5C6F629A470654BE568',1,3,'failed','refused','','B','en',20270102,20270102,1,2,1,2,NULL,'line 3','frozen','name=Valve mk2; owner=Ada');
INSERT INTO "findings" VALUES(3,X'58D4396CB337D63097174CEE270BA851',1,NULL,'pending','pending','','A','en',20270102,20270103,2,2,1,1,NULL,'line 2 (run 2)','goes live on 2027-01-06','sku=A; locale=en; from=2027-01-06; name=Pump mk2; owner=Ada');
INSERT INTO "findings" VALUES(3,X'FFE1281B64C4102FAEE9A4467B3F72C1',1,NULL,'held','no_default_locale','','D','fr',20270102,20270103,2,2,1,4,NULL,'line 5 (run 2)','the item has no en row that is due','sku=D; locale=fr; from=2027-01-02; name=Pince; owner=Ada');
INSERT INTO "findings" VALUES(3,X'984472C093DFC5C6F629A470654BE568',1,NULL,'failed','refused','','B','en',20270102,20270103,2,2,1,2,NULL,'line 3 (run 2)','frozen','name=Valve mk2; owner=Ada');
CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO "format" VALUES(1);
CREATE TABLE layouts (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "layouts" VALUES('1badf8eaeb6ef11468d7221aa25fe4e4','{"names":["products(sku,locale)"],"writes":[{"to":"products","position":0,"mode":"upsert","key":[{"name":"sku","kind":"text"},{"name":"locale","kind":"text"}],"values":[{"name":"name","kind":"text"},{"name":"owner","kind":"text"}],"active_flag":null,"consulted":[]}]}');
CREATE TABLE outbox (
    id BIGINT PRIMARY KEY, channel TEXT NOT NULL, title TEXT NOT NULL, queued TEXT NOT NULL, error TEXT,
    content TEXT NOT NULL
);
CREATE TABLE parts (
    run BIGINT NOT NULL, number BIGINT NOT NULL, file TEXT, document TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
INSERT INTO "parts" VALUES(1,1,'f62e76fdbf975abff865297dbea2c9f2.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":83,\"modified\":1798539685,\"hash\":\"f62e76fdbf975abff865297dbea2c9f2\"}"},"status":"committed","records":2,"bytes":83,"started":"2026-12-29T10:21:25.618990225Z","ended":"2026-12-29T10:21:25.621148164Z","file_name":"feed.csv","stored_as":"f62e76fdbf975abff865297dbea2c9f2.lz4"}');
INSERT INTO "parts" VALUES(2,1,'07bb467e6f670031101b1fe816293b78.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":146,\"modified\":1798539685,\"hash\":\"07bb467e6f670031101b1fe816293b78\"}"},"status":"committed","records":4,"bytes":146,"started":"2026-12-29T10:21:25.640218921Z","ended":"2026-12-29T10:21:25.641425629Z","file_name":"feed.csv","stored_as":"07bb467e6f670031101b1fe816293b78.lz4"}');
INSERT INTO "parts" VALUES(3,1,'b60bc8872522319bfb3164437b4c725c.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":54,\"modified\":1798539685,\"hash\":\"b60bc8872522319bfb3164437b4c725c\"}"},"status":"committed","records":1,"bytes":54,"started":"2026-12-29T10:21:25.656752228Z","ended":"2026-12-29T10:21:25.657974064Z","file_name":"feed.csv","stored_as":"b60bc8872522319bfb3164437b4c725c.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,1,'{"id":1,"destination":1,"night":"2027-01-01","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.616809944Z","ended":"2026-12-29T10:21:25.624481103Z","attempts":1,"counts":{"read":2,"created":2,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":0,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.007,"stages":[{"stage":"fetch","count":1,"seconds":0.002},{"stage":"read","count":2,"seconds":0.0},{"stage":"group","count":2,"seconds":0.0},{"stage":"select","count":2,"seconds":0.0},{"stage":"deliver","count":2,"seconds":0.002},{"stage":"commit","count":2,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"the item at line 3","progress":{"fingerprint":"e8e9f98e215f06b70f6d808904b6b79d","force":false,"rejected":false,"fetched_all":true,"usual_fields":[],"newly_sent":2,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(2,1,'{"id":2,"destination":1,"night":"2027-01-02","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.638072954Z","ended":"2026-12-29T10:21:25.643836111Z","attempts":1,"counts":{"read":4,"created":0,"updated":0,"unchanged":0,"pending":1,"held":1,"skipped":0,"invalid":1,"failed":1,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.005,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":4,"seconds":0.0},{"stage":"group","count":4,"seconds":0.0},{"stage":"select","count":4,"seconds":0.0},{"stage":"deliver","count":1,"seconds":0.001},{"stage":"commit","count":4,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"the item at line 5","progress":{"fingerprint":"e8e9f98e215f06b70f6d808904b6b79d","force":false,"rejected":false,"fetched_all":true,"usual_fields":[],"newly_sent":1,"newly_refused":1,"half_written":0}}');
INSERT INTO "runs" VALUES(3,1,'{"id":3,"destination":1,"night":"2027-01-03","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.655055712Z","ended":"2026-12-29T10:21:25.661769028Z","attempts":1,"counts":{"read":4,"created":1,"updated":0,"unchanged":0,"pending":1,"held":1,"skipped":0,"invalid":0,"failed":1,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.006,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":4,"seconds":0.0},{"stage":"group","count":4,"seconds":0.0},{"stage":"select","count":4,"seconds":0.0},{"stage":"deliver","count":2,"seconds":0.002},{"stage":"commit","count":4,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"the item at line 2","progress":{"fingerprint":"e8e9f98e215f06b70f6d808904b6b79d","force":false,"rejected":false,"fetched_all":true,"usual_fields":[],"newly_sent":1,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
