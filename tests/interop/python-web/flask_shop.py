import flask
import shop

app = flask.Flask(__name__)
for path, work in ("slow", shop.checkout), ("wait", shop.call_bank), ("leak", shop.remember), ("fail", shop.refuse):
    app.add_url_rule(f"/{path}/<id>", path, lambda id, work=work: work())
app.register_error_handler(LookupError, lambda error: ("sorry", 500))

if shop.PROFILED:
    import stackwell
    app.wsgi_app = stackwell.WSGIMiddleware(app.wsgi_app)
