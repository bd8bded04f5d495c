BEGIN TRANSACTION;
CREATE TABLE "products" (
  "sku" TEXT NOT NULL,
  "name" TEXT,
  "price" TEXT,
  "active" INTEGER,
  PRIMARY KEY ("sku")
);
INSERT INTO "products" VALUES('A','Pump','1.5',1);
INSERT INTO "products" VALUES('B','Valve','2',1);
INSERT INTO "products" VALUES('C','Hose','3.5',1);
INSERT INTO "products" VALUES('D','Clamp','4',1);
INSERT INTO "products" VALUES('E','Nut','5',1);
INSERT INTO "products" VALUES('F','Bolt','6',1);
COMMIT;
