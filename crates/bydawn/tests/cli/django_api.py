"""Products in Django REST framework, which creates only by POST to the list. It prints its port, and then serves."""

from wsgiref.simple_server import make_server

import django
from django.conf import settings

settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "api.db"}},
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "PAGE_SIZE": 2,
        "UNAUTHENTICATED_USER": None,
    },
    ROOT_URLCONF=__name__,
    SECRET_KEY="for tests",
)
django.setup()
urlpatterns: list[object] = []


def main() -> None:
    # These can be imported only once Django has its settings.
    from django.core.wsgi import get_wsgi_application
    from django.db import connection, models
    from rest_framework import routers, serializers, viewsets

    class Product(models.Model):
        sku = models.CharField(max_length=20, unique=True)
        name = models.CharField(max_length=10)
        price = models.DecimalField(max_digits=9, decimal_places=2)
        active = models.BooleanField(default=False)

        class Meta:
            app_label = "shop"

    class ProductSerializer(serializers.ModelSerializer):
        class Meta:
            model = Product
            fields = "__all__"

    class BySku(viewsets.ModelViewSet):
        queryset = Product.objects.order_by("sku")
        serializer_class = ProductSerializer
        lookup_field = "sku"

    class ById(BySku):
        lookup_field = "id"

    with connection.schema_editor() as editor:
        editor.create_model(Product)
    router = routers.SimpleRouter()
    router.register("products", BySku, "products")
    router.register("numbered", ById, "numbered")
    urlpatterns.extend(router.urls)
    server = make_server("127.0.0.1", 0, get_wsgi_application())
    print(server.server_port, flush=True)
    server.serve_forever()


main()
