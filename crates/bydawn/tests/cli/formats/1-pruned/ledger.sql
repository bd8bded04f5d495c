BEGIN TRANSACTION;
CREATE TABLE deeds (id BIGINT PRIMARY KEY, document TEXT NOT NULL);
CREATE TABLE deliveries (
    id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, run BIGINT NOT NULL, layout TEXT NOT NULL,
    reference TEXT, heads BYTEA NOT NULL
);
INSERT INTO "deliveries" VALUES(1,1,1,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'15EDF87335D46D3A2F2D000000F101010000000203416ACF524F0A80FD87020F00A142712DCB4026CFE75F030F009043073D64784BD4E076');
INSERT INTO "deliveries" VALUES(3,1,2,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'1264D1FADF189FAE150F000000F000010002000203430000000000000000');
INSERT INTO "deliveries" VALUES(5,1,4,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'6E3D3F5CDB5189D2150F000000F00001000000020341BDFEC3152BC323BB');
INSERT INTO "deliveries" VALUES(6,1,5,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'3EB2D10802534286150F000000F000010000000203419ADD2BD27DB95E84');
INSERT INTO "deliveries" VALUES(7,1,6,'5dfa2d650d8918e469c8716b54aa5146',NULL,X'F34691D68C2F3DCF150F000000F00001000000020341505FBF1B81C9C15E');
CREATE TABLE delivery_outcomes (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_outcomes" VALUES(1,X'020202');
INSERT INTO "delivery_outcomes" VALUES(3,X'03');
INSERT INTO "delivery_outcomes" VALUES(5,X'03');
INSERT INTO "delivery_outcomes" VALUES(6,X'03');
INSERT INTO "delivery_outcomes" VALUES(7,X'03');
CREATE TABLE delivery_undo (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_undo" VALUES(6,X'A7877CE5B7FB2318110C000000C00B00077450756D7004743401');
INSERT INTO "delivery_undo" VALUES(7,X'9680E97D2170F333110C000000C00B00077450756D7004743501');
CREATE TABLE delivery_values (delivery BIGINT PRIMARY KEY, content BYTEA NOT NULL);
INSERT INTO "delivery_values" VALUES(1,X'5D7C9572265E978A1F19000000F00A070650756D700331080756616C766503320706486F73650333');
INSERT INTO "delivery_values" VALUES(3,X'BD02A199ECD4DD7F06010000001000');
INSERT INTO "delivery_values" VALUES(5,X'F0FEC4901BDC55E20D0800000080070650756D700334');
INSERT INTO "delivery_values" VALUES(6,X'AD33C98E20761A6B0D0800000080070650756D700335');
INSERT INTO "delivery_values" VALUES(7,X'977C34BCAC945B9E0D0800000080070650756D700336');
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
INSERT INTO "findings" VALUES(4,X'56E080194D5B3E18C0AFDBA87971E290',1,5,'invalid','not_decimal','price','D','',20270101,20270104,4,4,1,3,NULL,'line 4','"cheap" is not a number; if it stands for no value, list it in `null_values`','D,Clamp,cheap');
INSERT INTO "findings" VALUES(5,X'56E080194D5B3E18C0AFDBA87971E290',1,6,'invalid','not_decimal','price','D','',20270101,20270105,5,5,1,3,NULL,'line 4','"cheap" is not a number; if it stands for no value, list it in `null_values`','D,Clamp,cheap');
INSERT INTO "findings" VALUES(6,X'56E080194D5B3E18C0AFDBA87971E290',1,NULL,'invalid','not_decimal','price','D','',20270101,20270106,6,6,1,3,NULL,'line 4','"cheap" is not a number; if it stands for no value, list it in `null_values`','D,Clamp,cheap');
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
INSERT INTO "parts" VALUES(4,1,NULL,'{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":48,\"modified\":1798539686,\"hash\":\"c3c6973832f986ed47f27790b5c0a473\"}"},"status":"committed","records":3,"bytes":48,"started":"2026-12-29T10:21:26.406432238Z","ended":"2026-12-29T10:21:26.407553186Z","file_name":"feed.csv","stored_as":"c3c6973832f986ed47f27790b5c0a473.lz4"}');
INSERT INTO "parts" VALUES(5,1,'374f368821814aad0d2a0394c5567bc0.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":48,\"modified\":1798539686,\"hash\":\"374f368821814aad0d2a0394c5567bc0\"}"},"status":"committed","records":3,"bytes":48,"started":"2026-12-29T10:21:26.425186602Z","ended":"2026-12-29T10:21:26.42634476Z","file_name":"feed.csv","stored_as":"374f368821814aad0d2a0394c5567bc0.lz4"}');
INSERT INTO "parts" VALUES(6,1,'785398ebd8f057889ee0307a09124b95.lz4','{"number":1,"part":{"name":"feed.csv","one_of_many":false,"is_page":false,"shifted":false,"total":null,"stale":false,"bookmark":"{\"path\":\"feed.csv\",\"size\":48,\"modified\":1798539686,\"hash\":\"785398ebd8f057889ee0307a09124b95\"}"},"status":"committed","records":3,"bytes":48,"started":"2026-12-29T10:21:26.444425503Z","ended":"2026-12-29T10:21:26.445550319Z","file_name":"feed.csv","stored_as":"785398ebd8f057889ee0307a09124b95.lz4"}');
CREATE TABLE remarks (
    destination BIGINT NOT NULL, record BYTEA NOT NULL, first_seen BIGINT NOT NULL,
    owner TEXT NOT NULL, document TEXT NOT NULL,
    PRIMARY KEY (destination, record)
);
CREATE TABLE runs (id BIGINT PRIMARY KEY, destination BIGINT NOT NULL, document TEXT NOT NULL);
INSERT INTO "runs" VALUES(4,1,'{"id":4,"destination":1,"night":"2027-01-04","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:26.404314093Z","ended":"2026-12-29T10:21:26.411297916Z","attempts":1,"counts":{"read":3,"created":0,"updated":1,"unchanged":1,"pending":0,"held":0,"skipped":0,"invalid":1,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.007,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":3,"seconds":0.0},{"stage":"select","count":3,"seconds":0.0},{"stage":"deliver","count":1,"seconds":0.002},{"stage":"commit","count":3,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 4","progress":{"fingerprint":"ee0db2e3969ed82db05f622f59e53d32","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":1,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(5,1,'{"id":5,"destination":1,"night":"2027-01-05","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:26.42346526Z","ended":"2026-12-29T10:21:26.430245862Z","attempts":1,"counts":{"read":3,"created":0,"updated":1,"unchanged":1,"pending":0,"held":0,"skipped":0,"invalid":1,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.006,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":3,"seconds":0.0},{"stage":"select","count":3,"seconds":0.0},{"stage":"deliver","count":1,"seconds":0.002},{"stage":"commit","count":3,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 4","progress":{"fingerprint":"ee0db2e3969ed82db05f622f59e53d32","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":1,"newly_refused":0,"half_written":0}}');
INSERT INTO "runs" VALUES(6,1,'{"id":6,"destination":1,"night":"2027-01-06","kind":"night","status":"complete","undo":null,"scheduled":false,"started":"2026-12-29T10:21:26.442776517Z","ended":"2026-12-29T10:21:26.449256255Z","attempts":1,"counts":{"read":3,"created":0,"updated":1,"unchanged":1,"pending":0,"held":0,"skipped":0,"invalid":1,"failed":0,"deactivated":0},"warnings":{},"alerts":[],"error":null,"effort":{"seconds":0.006,"stages":[{"stage":"fetch","count":1,"seconds":0.001},{"stage":"read","count":3,"seconds":0.0},{"stage":"select","count":3,"seconds":0.0},{"stage":"deliver","count":1,"seconds":0.002},{"stage":"commit","count":3,"seconds":0.0}],"source_calls":0,"target_calls":0,"retries":0,"throttled":0,"peak_memory_mb":19,"slowest":[]},"total":null,"checkpoint":"line 4","progress":{"fingerprint":"ee0db2e3969ed82db05f622f59e53d32","force":false,"rejected":false,"fetched_all":true,"usual_fields":["sku","name","price"],"newly_sent":1,"newly_refused":0,"half_written":0}}');
CREATE TABLE told (document TEXT NOT NULL);
CREATE INDEX findings_by_closer ON findings (
    destination, closed_by, kind, code, field, run, part, ordinal, key, record, nights, first_seen
);
CREATE INDEX findings_by_run ON findings (run, destination, kind, code, field);
COMMIT;
