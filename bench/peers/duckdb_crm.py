"""duckdb_crm.py DIR TARGET: one query stages and types the records, with rejects."""

import sys

from duckdb_target import Target

db = Target(sys.argv[2])
db.sql(
    r"""
CREATE TEMP TABLE staged AS SELECT j.id, j.name, j.stage,
    CASE WHEN regexp_full_match(raw_amount, '-?(\d+|\d{1,3}(,\d{3})+)(\.\d{1,2})?')
         THEN try_cast(replace(raw_amount, ',', '') AS DECIMAL(18,2)) END AS amount,
    coalesce(try_cast(j.closeDate[:10] AS DATE),
             try_strptime(j.closeDate, '%d/%m/%Y')::DATE) AS close_date,
    nullif(j.notes, '') AS notes, raw_amount, j.closeDate AS raw_date
FROM (SELECT from_json(json, '{"id": "TEXT", "name": "TEXT", "stage": "TEXT",
                               "closeDate": "TEXT", "notes": "TEXT"}') AS j,
        -- read_json passes every number through a float, so the amount is cut out of the raw text.
        trim(regexp_extract(json, '"amount"\s*:\s*("[^"]*"|[^,}\s]+)', 1), '"') AS raw_amount
      FROM read_json_objects($1, format = 'array'))
""",
    [f"{sys.argv[1]}/opportunities.json"],
)
db.merge(
    "opportunities",
    "id",
    "SELECT * EXCLUDE (raw_amount, raw_date) FROM staged "
    "WHERE amount IS NOT NULL AND close_date IS NOT NULL",
)
db.sql("""
CREATE OR REPLACE TABLE t.rejects AS
    SELECT id, if(amount IS NULL, 'bad amount', 'bad closeDate') AS reason, raw_amount, raw_date
    FROM staged WHERE amount IS NULL OR close_date IS NULL;
COMMIT""")
