import shop
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="test")
urlpatterns = [path(f"{name}/<id>", lambda request, id, work=work: HttpResponse(work())) for name, work in
               [("slow", shop.checkout), ("wait", shop.call_bank), ("leak", shop.remember), ("fail", shop.refuse)]]
wsgi, asgi = get_wsgi_application(), get_asgi_application()

if shop.PROFILED:
    import stackwell
    wsgi, asgi = stackwell.WSGIMiddleware(wsgi), stackwell.ASGIMiddleware(asgi)
