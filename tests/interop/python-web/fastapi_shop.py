import asyncio

import fastapi
import shop

app, router, mounted = fastapi.FastAPI(), fastapi.APIRouter(), fastapi.FastAPI()


async def call_bank():
    await asyncio.sleep(0.1)
    return "paid"


@app.get("/slow/{id}")
def slow():
    return shop.checkout()


@router.get("/{id}")
async def wait():
    return await call_bank()


@mounted.get("/{id}")
async def leak():
    return shop.remember()


@app.get("/fail/{id}")
async def fail():
    return shop.refuse()


@app.exception_handler(LookupError)
async def apologise(request, error):
    return fastapi.Response("sorry", 500)


app.include_router(router, prefix="/wait")
app.mount("/leak", mounted)

if shop.PROFILED:
    import stackwell
    app.add_middleware(stackwell.ASGIMiddleware)
