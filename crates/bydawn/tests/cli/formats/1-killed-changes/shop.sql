BEGIN TRANSACTION;
CREATE TABLE "products" (
  "sku" TEXT NOT NULL,
  "name" TEXT,
  "price" TEXT,
  PRIMARY KEY ("sku")
);
INSERT INTO "products" VALUES('A','Pump','1');
INSERT INTO "products" VALUES('B','Valve','2');
COMMIT;
