"""dlt_sap.py DIR TARGET: merge on the material number, rejects, deactivation."""

import sys
import time

from dlt_target import batches, load
from read_sap import COLUMNS, convert, pages, products

run = time.time_ns()
elements = (element for page in pages(sys.argv[1]) for element in products(page))
data = batches(
    elements,
    lambda e: (*convert(e), True, run),
    COLUMNS | {"active": "boolean", "run": "bigint"},
    lambda e: e.findtext("MaterialNumber"),
)
with load(data, "products", "material_number", sys.argv[2]).sql_client() as sql:
    sql.execute_sql(
        f"UPDATE products SET active = false WHERE run <> {run} "
        "AND material_number NOT IN (SELECT key FROM rejects WHERE key IS NOT NULL)"
    )
