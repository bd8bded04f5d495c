BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "deeds" VALUES(1,'{"at":"2026-12-29T10:21:25.963667828Z","by":"local user","action":"note","detail":"Noted on South|Gh|1.5, with owner Ada: “Asked the buyer”"}');
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'db2377a6eecca6fb58b710a8bb5bbcf8',NULL,X'04A5A12322F4F830464C000000F310010000000D074E6F72746804416205312E3537711642BCEA5AA6020000000B1A00D143640332747A69F8C0CBF74903320035536F753200801FB6E77DF2E02562');
INSERT INTO "deliveries" VALUES(2,1,2,'db2377a6eecca6fb58b710a8bb5bbcf8',NULL,X'08FB2C1CFFA0CB74201A000000F00B010000000D074E6F72746804416205312E35C322CD202191EB0C');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'020202');
INSERT INTO "delivery_outcomes" VALUES(2,X'03');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(1,X'5918DA08962B9BCB080300000030000000');
INSERT INTO "delivery_undo" VALUES(2,X'0FE7598BD074D8840B0600000060050004743101');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'D331949E487AB20F0E0900000090020331020332020333');
INSERT INTO "delivery_values" VALUES(2,X'431B13C94FF9C8D50A05000000500405312E35');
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
INSERT INTO "findings" VALUES(1,X'73DBAD5C7D7DFB8CA88B3A620589CD25',1,2,'invalid','not_decimal','price','South|Gh|1.5','',20270101,20270101,1,1,1,4,NULL,'line 5','"cheap" is not a number; if it stands for no value, list it in `null_values`','South,Gh,1.50,cheap');
INSERT INTO "findings" VALUES(2,X'73DBAD5C7D7DFB8CA88B3A620589CD25',1,NULL,'invalid','not_decimal','price','South|Gh|1.5','',20270101,20270102,2,2,1,4,NULL,'line 5','"cheap" is not a number; if it stands for no value, list it in `null_values`','South,Gh,1.50,cheap');
CREATE TABLE format (version BIGINT NOT NULL);
INSERT INTO "format" VALUES(1);
CREATE TABLE layouts (id TEXT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "layouts" VALUES('db2377a6eecca6fb58b710a8bb5bbcf8','{"names":["products(plant,sku,size)"],"writes":[{"to":"products","position":0,"mode":"upsert","key":[{"name":"plant","kind":"text"},{"name":"sku","kind":"text"},{"name":"size","kind":"decimal"}],"values":[{"name":"price","kind":"decimal"}],"active_flag":{"column":"active","active":{"kind":"boolean","value":"true"},"inactive":{"kind":"boolean","value":"false"}},"consulted":[]}]}');
CREATE TABLE outbox (
    id BIGINT PRIMARY KEY, channel TEXT NOT NULL, title TEXT NOT NULL, queued TEXT NOT NULL, error TEXT,
    content TEXT NOT NULL
);
CREATE TABLE parts (
    run BIGINT NOT NULL, number BIGINT NOT NULL, file TEXT, document TEXT NOT NULL,
    PRIMARY KEY (run, number)
);
INSERT INTO "parts" VALUES(1,1,'4cd3b80fa871401dd1141407ebd392ab.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":86,\"modified\":1798539685,\"hash\":\"4cd3b80fa871401dd1141407ebd392ab\"}"},"status":"committed","records":4,"bytes":86,"started":"2026-12-29T10:21:25.924816767Z","ended":"2026-12-29T10:21:25.926634269Z","file_name":"feed.csv","stored_as":"4cd3b80fa871401dd1141407ebd392ab.lz4"}');
INSERT INTO "parts" VALUES(2,1,'d55b10bffc40fb55cec2d5c6d87b543d.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":88,\"modified\":1798539685,\"hash\":\"d55b10bffc40fb55cec2d5c6d87b543d\"}"},"status":"committed","records":4,"bytes":88,"started":"2026-12-29T10:21:25.944125649Z","ended":"2026-12-29T10:21:25.945191184Z","file_name":"feed.csv","stored_as":"d55b10bffc40fb55cec2d5c6d87b543d.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
INSERT INTO "remarks" VALUES(1,X'73DBAD5C7D7DFB8CA88B3A620589CD25',20270101,'Ada','{"owner":"Ada","note":"Asked the buyer","by":"local user","at":"2026-12-29T10:21:25.962820932Z"}');
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,1,'{"id":1,"destination":1,"night":"2027-01-01","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.923085717Z","ended":"2026-12-29T10:21:25.930488653Z","attempts":1,"counts":{"read":4,"created":3,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":1,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.007,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":4,"seconds":0.0},{"stage":"select","count":4,"seconds":0.0},{"stage":"deliver","count":3,"seconds":0.002},{"stage":"commit","count":4,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 5","progress":{"fingerprint":"06a4bb806fceb76265470d2ecc7efc15","force":false,"rejected":false,"fetched_all":true,"usual_fields":["plant","sku","size","price"],"newly_sent":3,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(2,1,'{"id":2,"destination":1,"night":"2027-01-02","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.942303248Z","ended":"2026-12-29T10:21:25.948906147Z","attempts":1,"counts":{"read":4,"created":0,"updated":1,"unchanged":2,"pending":0,"held":0,"skipped":0,"invalid":1,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.006,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":4,"seconds":0.0},{"stage":"select","count":4,"seconds":0.0},{"stage":"deliver","count":1,"seconds":0.002},{"stage":"commit","count":4,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 5","progress":{"fingerprint":"06a4bb806fceb76265470d2ecc7efc15","force":false,"rejected":false,"fetched_all":true,"usual_fields":["plant","sku","size","price"],"newly_sent":1,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
