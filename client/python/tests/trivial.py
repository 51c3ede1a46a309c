"""For tests/bench/python_client.py: applications that answer "ok", through the middleware for the query "on".

/cpu uploads what is recorded, and gives the process's CPU time.
"""

import time

import fastapi
import flask

import stackwell


def cpu():
    assert stackwell.flush(100), stackwell.status().problem
    return str(time.process_time_ns())


async def ok(id: str):
    return "ok"


stackwell.start()
flask_app, fastapi_app = flask.Flask(__name__), fastapi.FastAPI()
flask_app.get("/items/<id>")(lambda id: "ok")
flask_app.get("/cpu")(cpu)
fastapi_app.get("/items/{id}")(ok)
fastapi_app.get("/cpu")(cpu)
wrapped_flask, wrapped_fastapi = stackwell.WSGIMiddleware(flask_app), stackwell.ASGIMiddleware(fastapi_app)


def wsgi(environ, start_response):
    return (wrapped_flask if environ["QUERY_STRING"] == "on" else flask_app)(environ, start_response)


async def asgi(scope, receive, send):
    await (wrapped_fastapi if scope["query_string"] == b"on" else fastapi_app)(scope, receive, send)
