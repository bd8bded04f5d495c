BEGIN TRANSACTION;
CREATE TABLE "products" (
  "sku" TEXT NOT NULL,
  "name" TEXT,
  "price" TEXT,
  "active" INTEGER,
  PRIMARY KEY ("sku")
);
INSERT INTO "products" VALUES('A','Pump','11.00',1);
INSERT INTO "products" VALUES('B','Valve','2',1);
INSERT INTO "products" VALUES('C','Hose','3',0);
INSERT INTO "products" VALUES('E','Écrou','5',1);
COMMIT;
