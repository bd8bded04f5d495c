BEGIN TRANSACTION;
CREATE TABLE products (sku TEXT COLLATE NOCASE PRIMARY KEY, name TEXT, price TEXT CHECK (price <> '0'), active INTEGER);
INSERT INTO "products" VALUES('Ab','Pump','1.5',1);
INSERT INTO "products" VALUES('Cd','Valve','2',1);
INSERT INTO "products" VALUES('Éf','Hose','3',1);
INSERT INTO "products" VALUES('Kl','Bolt','6',0);
COMMIT;
