BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
INSERT INTO "deeds" VALUES(1,'{"at":"2026-12-29T10:21:25.832541758Z","by":"local user","action":"note","detail":"Noted on Gh, with owner Ada: “Asked the buyer”"}');
INSERT INTO "deeds" VALUES(2,'{"at":"2026-12-29T10:21:25.83763985Z","by":"local user","action":"note","detail":"Noted on Ij, with owner Ada: “Asked the buyer”"}');
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'768491876EF168F85251000000F1020100000003044162266C7F038C736A11021000F10D4364B311FBEC14969A37030000000405C38966C1159CA958765AA2052100B1496A9A38157F827400B5061000A04B6CE63231A278C98A33');
INSERT INTO "deliveries" VALUES(2,1,2,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'0ADF6DC275B843922420000000F102010000000304414273BA3ACDAB55BBD6051000A0496A9A38157F827400B5');
INSERT INTO "deliveries" VALUES(3,1,2,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'6AFD8499901BF58C1610000000F0010100020003044B6C0000000000000000');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'0202020102');
INSERT INTO "delivery_outcomes" VALUES(2,X'0301');
INSERT INTO "delivery_outcomes" VALUES(3,X'03');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(1,X'F4781AB605C07ECA0B0600000060000000010100');
INSERT INTO "delivery_undo" VALUES(2,X'23197FB9D790FCA6130E000000E00B00077450756D70047431010101');
INSERT INTO "delivery_undo" VALUES(3,X'9391E3054046CD3D0C070000007006000101046931');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'67CCB45020D5699B2E28000000F019070650756D700331080756616C766503320706486F7365033306054E757403300706426F6C740336');
INSERT INTO "delivery_values" VALUES(2,X'11BB6E7ADA6506E41711000000F002090650756D7005312E3506054E75740330');
INSERT INTO "delivery_values" VALUES(3,X'BD02A199ECD4DD7F06010000001000');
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
INSERT INTO "findings" VALUES(1,X'1468C38CBF307F76D8C469632B8E76C7',1,2,'invalid','not_decimal','price','Gh','',20270101,20270101,1,1,1,4,NULL,'line 5','"cheap" is not a number; if it stands for no value, list it in `null_values`','Gh,Clamp,cheap');
INSERT INTO "findings" VALUES(1,X'8B7C53D6998B1D73743CF0828C42C154',1,2,'failed','refused','price','Ij','',20270101,20270101,1,1,1,5,NULL,'line 6','CHECK constraint failed: price <> ''0''','name=Nut; price=0');
INSERT INTO "findings" VALUES(2,X'1468C38CBF307F76D8C469632B8E76C7',1,NULL,'invalid','not_decimal','price','Gh','',20270101,20270102,2,2,1,4,NULL,'line 5','"cheap" is not a number; if it stands for no value, list it in `null_values`','Gh,Clamp,cheap');
INSERT INTO "findings" VALUES(2,X'8B7C53D6998B1D73743CF0828C42C154',1,NULL,'failed','refused','price','Ij','',20270101,20270102,2,2,1,5,NULL,'line 6','CHECK constraint failed: price <> ''0''','name=Nut; price=0');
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
INSERT INTO "parts" VALUES(1,1,'bc826537f400e8e71a946a7e8c631388.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":81,\"modified\":1798539685,\"hash\":\"bc826537f400e8e71a946a7e8c631388\"}"},"status":"committed","records":6,"bytes":81,"started":"2026-12-29T10:21:25.786787455Z","ended":"2026-12-29T10:21:25.788434498Z","file_name":"feed.csv","stored_as":"bc826537f400e8e71a946a7e8c631388.lz4"}');
INSERT INTO "parts" VALUES(2,1,'47ff213d30ee0a59226ab5347e5b421d.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":73,\"modified\":1798539685,\"hash\":\"47ff213d30ee0a59226ab5347e5b421d\"}"},"status":"committed","records":5,"bytes":73,"started":"2026-12-29T10:21:25.806274101Z","ended":"2026-12-29T10:21:25.807367437Z","file_name":"feed.csv","stored_as":"47ff213d30ee0a59226ab5347e5b421d.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
INSERT INTO "remarks" VALUES(1,X'1468C38CBF307F76D8C469632B8E76C7',20270101,'Ada','{"owner":"Ada","note":"Asked the buyer","by":"local user","at":"2026-12-29T10:21:25.831824806Z"}');
INSERT INTO "remarks" VALUES(1,X'8B7C53D6998B1D73743CF0828C42C154',20270101,'Ada','{"owner":"Ada","note":"Asked the buyer","by":"local user","at":"2026-12-29T10:21:25.836957142Z"}');
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,1,'{"id":1,"destination":1,"night":"2027-01-01","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.785142046Z","ended":"2026-12-29T10:21:25.792231606Z","attempts":1,"counts":{"read":6,"created":4,"updated":0,"unchanged":0,"pending":0,"held":0,"skipped":0,"invalid":1,"failed":1,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.007,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":6,"seconds":0.0},{"stage":"select","count":6,"seconds":0.0},{"stage":"deliver","count":5,"seconds":0.002},{"stage":"commit","count":6,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":18,"slowest":[]},"total":null,"checkpoint":"line 7","progress":{"fingerprint":"fcb827e44452cf6f33577cc6da7ac83c","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":5,"newly_refused":1,"half_written":0}}');
INSERT INTO "runs" VALUES(2,1,'{"id":2,"destination":1,"night":"2027-01-02","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:25.804215637Z","ended":"2026-12-29T10:21:25.813359813Z","attempts":1,"counts":{"read":5,"created":0,"updated":1,"unchanged":2,"pending":0,"held":0,"skipped":0,"invalid":1,"failed":1,"deactivated":1},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.009,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":5,"seconds":0.0},{"stage":"look_up","count":1,"seconds":0.0},{"stage":"select","count":5,"seconds":0.0},{"stage":"deliver","count":2,"seconds":0.002},{"stage":"commit","count":5,"seconds":0.0},{"stage":"deactivate","count":1,"seconds":0.002}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 6","progress":{"fingerprint":"fcb827e44452cf6f33577cc6da7ac83c","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":1,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
