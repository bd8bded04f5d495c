"""duckdb_sap.py DIR TARGET: DuckDB has no XML reader built in, so lxml feeds it Arrow batches."""

import sys

import pyarrow as pa

from duckdb_target import Target
from read_sap import ATTRIBUTES, pages, products

TAGS = [
    "MaterialNumber",
    "Description",
    "UnitOfMeasure",
    "GrossWeight",
    "Price",
    "ValidFrom",
    "Hazardous",
    *ATTRIBUTES,
]
SCHEMA = pa.schema([(tag, pa.string()) for tag in TAGS])

raw = pa.concat_tables(
    pa.Table.from_struct_array(
        pa.array([{c.tag: c.text for c in e} for e in products(page)], pa.struct(SCHEMA))
    )
    for page in pages(sys.argv[1])
)
db = Target(sys.argv[2])
db.db.register("raw", raw)
db.sql(r"""
CREATE TEMP VIEW staged AS SELECT
    MaterialNumber AS material_number, Description AS description,
    UnitOfMeasure AS unit_of_measure,
    try_cast(GrossWeight AS DECIMAL(18,3)) AS gross_weight,
    try_cast(Price AS DECIMAL(18,2)) AS price,
    try_strptime(ValidFrom, '%Y%m%d')::DATE AS valid_from,
    try_cast(Hazardous AS BOOLEAN) AS hazardous,
    COLUMNS('Attribute(\d+)') AS 'attribute_\1', hash(*COLUMNS(*))::TEXT AS hash, true AS active,
    CASE WHEN material_number IS NULL OR unit_of_measure IS NULL
         THEN 'key or unit of measure is missing'
         WHEN gross_weight IS NULL OR price IS NULL OR valid_from IS NULL OR hazardous IS NULL
         THEN 'bad value' END AS reason
FROM raw""")
db.merge("products", "material_number", "SELECT * EXCLUDE reason FROM staged LIMIT 0")
db.sql("""
CREATE TEMP TABLE changed AS SELECT * EXCLUDE reason FROM staged WHERE reason IS NULL
    AND (material_number, hash) NOT IN
        (SELECT (material_number, hash) FROM t.products WHERE active::BOOLEAN)""")
db.merge("products", "material_number", "FROM changed")
db.sql("""
CREATE OR REPLACE TABLE t.rejects AS
    SELECT material_number, reason FROM staged WHERE reason IS NOT NULL;
UPDATE t.products SET active = false WHERE material_number NOT IN
    (SELECT material_number FROM staged WHERE material_number IS NOT NULL);
COMMIT""")
