"""Serves seven products over SOAP with spyne, which checks each request against its own schema.

Takes the SOAP version as its argument, prints its port, and ends when its standard input closes.
"""

import sys
import threading
from typing import Any
from wsgiref.simple_server import make_server

import spyne  # type: ignore
from spyne.protocol.soap import Soap11, Soap12  # type: ignore
from spyne.server.wsgi import WsgiApplication  # type: ignore

NAMESPACE = "urn:example:products"
PLANT = "R&D <1>"
PRODUCTS = [f"M-{number}" for number in range(1, 8)]

Product = spyne.ComplexModel.produce(NAMESPACE, "Product", {"MaterialNumber": spyne.Unicode})


def get_products(context: Any, plant: str, page: int, size: int) -> tuple[list[Any], int]:
    password = context.in_document.findtext("{*}Header/{*}Security/{*}UsernameToken/{*}Password")
    if password != "p<ss&word":
        raise spyne.Fault("Client.FailedAuthentication", "Wrong password")
    if plant != PLANT:
        raise spyne.Fault("Server", "Plant is locked")
    return [Product(MaterialNumber=number) for number in PRODUCTS[(page - 1) * size : page * size]], len(PRODUCTS)


def main() -> None:
    operation = spyne.rpc(
        spyne.Unicode,
        spyne.Integer,
        spyne.Integer,
        _returns=(spyne.Array(Product), spyne.Integer),
        _out_variable_names=("Products", "TotalCount"),
    )(get_products)
    service = type("Products", (spyne.Service,), {"get_products": operation})
    protocol = {"1.1": Soap11, "1.2": Soap12}[sys.argv[1]]
    application = spyne.Application(
        [service], NAMESPACE, in_protocol=protocol(validator="lxml"), out_protocol=protocol()
    )
    server = make_server("127.0.0.1", 0, WsgiApplication(application))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
