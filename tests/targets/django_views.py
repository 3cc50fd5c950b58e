"""A Django site for gunicorn, with a view that computes and a slower one that sleeps."""

import time

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

settings.configure(ALLOWED_HOSTS=["*"], ROOT_URLCONF=__name__)


def computing_view(request):
    return HttpResponse(str(sum(number * number for number in range(20000))))


def sleeping_view(request):
    time.sleep(0.04)
    return HttpResponse("slept")


urlpatterns = [path("compute", computing_view), path("sleep", sleeping_view)]
application = get_wsgi_application()
