"""A small Django site that serves its own requests for some CPU seconds: deep, varied stacks, as real programs have."""

import sys
import time
from decimal import Decimal

import django
from django.conf import settings

PAGE = """<h1>{{ title|title }}</h1>{% for product in products %}
<p>{{ product.name|truncatechars:20 }} {{ product.price|floatformat:2 }} {{ product.category.name }}</p>{% endfor %}"""

settings.configure(
    ALLOWED_HOSTS=["testserver"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
    ROOT_URLCONF=__name__,
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}],
)
django.setup()

from django.db import connection, models  # noqa: E402
from django.http import HttpResponse, JsonResponse  # noqa: E402
from django.template import engines  # noqa: E402
from django.test import Client  # noqa: E402
from django.urls import path  # noqa: E402


class Category(models.Model):
    name = models.CharField(max_length=40)

    class Meta:
        app_label = "shop"


class Product(models.Model):
    name = models.CharField(max_length=80)
    price = models.DecimalField(max_digits=8, decimal_places=2)
    category = models.ForeignKey(Category, models.CASCADE)

    class Meta:
        app_label = "shop"

    def summary(self):
        return {"name": self.name, "price": str(self.price), "category": self.category.name}


def edit_distance(word, other):
    row = list(range(len(other) + 1))
    for i, letter in enumerate(word, 1):
        previous, row = row, [i]
        for j, candidate in enumerate(other, 1):
            replace = previous[j - 1] + (letter != candidate)
            row.append(min(previous[j] + 1, row[-1] + 1, replace))
    return row[-1]


def catalogue(request):
    products = Product.objects.select_related("category").order_by("name")[:40]
    page = engines["django"].from_string(PAGE)
    return HttpResponse(page.render({"title": "all products", "products": products}))


def search(request):
    names = Product.objects.values_list("name", flat=True)
    best = sorted(names, key=lambda name: edit_distance(request.GET["q"], name))[:5]
    return JsonResponse({"results": best})


def offers(request):
    products = Product.objects.filter(price__lt=20)[:12]
    return JsonResponse({"offers": [product.summary() for product in products]})


urlpatterns = [path("", catalogue), path("search", search), path("offers", offers)]


def fill_database():
    with connection.schema_editor() as editor:
        editor.create_model(Category)
        editor.create_model(Product)
    categories = [Category.objects.create(name=f"category {number}") for number in range(8)]
    for number in range(100):
        Product.objects.create(name=f"product {number}", price=Decimal(number) / 2, category=categories[number % 8])


def serve(seconds):
    client = Client()
    end = time.process_time() + seconds
    while time.process_time() < end:
        for url in ("/", "/search?q=prodcut+42", "/offers"):
            assert client.get(url).status_code == 200


fill_database()
serve(float(sys.argv[1]))
