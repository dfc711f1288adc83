"""Django's ORM under a context, on the driver that the argument names. Prints the answer's id."""

import asyncio
import os
import sys
from urllib.parse import urlsplit

if sys.argv[1] == "psycopg2":
    sys.modules["psycopg"] = None  # Django takes psycopg wherever it can be imported.

import django
from django.conf import settings
from django.db import connection, models, transaction

import lineage_client as lineage

url = urlsplit(os.environ["DATABASE_URL"])
login = {"NAME": url.path[1:], "USER": url.username, "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **login}}, DEBUG=True)
django.setup()


class Sale(models.Model):
    region = models.TextField()

    class Meta:
        app_label = "shop"
        db_table = "sales"


total = Sale.objects.count()  # The connection is open before the drivers are instrumented.
assert connection.Database.__name__ == sys.argv[1]
lineage.instrument()
with lineage.context(user_question="100% of sales?") as answer:
    assert 0 < Sale.objects.filter(region__startswith="A").count() < total
    assert asyncio.run(Sale.objects.acount()) == total
    with transaction.atomic():
        assert len(list(Sale.objects.iterator())) == total
print(answer.id)
