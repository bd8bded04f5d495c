BEGIN TRANSACTION;
CREATE TABLE "products" (
  "sku" TEXT NOT NULL,
  "locale" TEXT NOT NULL,
  "name" TEXT,
  "owner" TEXT,
  PRIMARY KEY ("sku", "locale")
);
INSERT INTO "products" VALUES('A','en','Pump','Ada');
INSERT INTO "products" VALUES('B','en','Valve','Ada');
INSERT INTO "products" VALUES('E','en','Nut','Ada');
CREATE TRIGGER frozen BEFORE UPDATE ON products WHEN new.sku = 'B' BEGIN SELECT raise(ABORT, 'frozen'); END;
COMMIT;
