BEGIN TRANSACTION;
CREATE TABLE "products" (
  "sku" TEXT NOT NULL,
  "name" TEXT,
  "price" TEXT,
  PRIMARY KEY ("sku")
);
INSERT INTO "products" VALUES('A','Pump mk2','10.75');
INSERT INTO "products" VALUES('B','Valve','3');
INSERT INTO "products" VALUES('C','Hose',NULL);
COMMIT;
