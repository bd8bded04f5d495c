"""python_sap.py DIR TARGET: one commit a page, change hashes, rejects, resume, deactivation."""

import sys
from collections import Counter
from hashlib import sha1

from lxml import etree

from read_sap import COLUMNS, convert, pages, products
from target import Target

PRODUCTS = COLUMNS | {"hash": "text", "active": "boolean"}
REJECTS = {
    "run": "integer",
    "page": "integer",
    "position": "integer",
    "material_number": "text",
    "reason": "text",
    "excerpt": "text",
}

db = Target(sys.argv[2])
db.create("products", PRODUCTS, ["material_number"])
db.create("rejects", REJECTS, ["run", "page", "position"])
db.create("runs", {"run": "integer", "pages_done": "integer", "finished": "boolean"}, ["run"])
db.create("seen", {"material_number": "text", "run": "integer"}, ["material_number"])
run, done, finished = db.execute("SELECT * FROM runs ORDER BY run DESC").fetchone() or (0, 0, True)
if finished:
    run, done = run + 1, 0
    db.execute("INSERT INTO runs VALUES (?, 0, false)", run)
stored = dict(db.execute("SELECT material_number, CASE WHEN active THEN hash END FROM products"))
counts = Counter(resumed_after_page=done)

for number, page in enumerate(pages(sys.argv[1])[done:], done + 1):
    rows, rejects, seen = {}, [], set()
    for position, element in enumerate(products(page), 1):
        key, xml = element.findtext("MaterialNumber"), etree.tostring(element, with_tail=False)
        seen.add(key)
        digest = sha1(xml).hexdigest()
        if stored.get(key) == digest:
            counts["unchanged"] += 1
            continue
        try:
            rows[key] = *convert(element), digest, True
            counts["updated" if key in stored else "created"] += 1
        except ValueError as error:
            rejects.append((run, number, position, key, str(error), xml[:500].decode()))
            counts["invalid"] += 1
    db.upsert("products", PRODUCTS, ["material_number"], rows.values())
    db.upsert("rejects", REJECTS, ["run", "page", "position"], rejects)
    db.upsert(
        "seen", ["material_number", "run"], ["material_number"], [(key, run) for key in seen if key]
    )
    db.execute("UPDATE runs SET pages_done = ? WHERE run = ?", number, run)
    db.commit()

gone = """UPDATE products SET active = false
    WHERE material_number IN (SELECT material_number FROM seen WHERE run <> ?) AND active"""
counts["deactivated"] = db.execute(gone, run).rowcount
db.execute("UPDATE runs SET finished = true WHERE run = ?", run)
db.commit()
print(dict(counts))
