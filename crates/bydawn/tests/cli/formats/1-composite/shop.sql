BEGIN TRANSACTION;
CREATE TABLE products (plant TEXT COLLATE NOCASE, sku TEXT, size TEXT, price TEXT, active INTEGER, PRIMARY KEY (plant, sku, size));
INSERT INTO "products" VALUES('North','Ab','1.5','1.5',1);
INSERT INTO "products" VALUES('North','Cd','2','2',1);
INSERT INTO "products" VALUES('South','Ab','1.5','3',1);
COMMIT;
