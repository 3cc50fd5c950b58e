"""A FastAPI application under uvicorn, on a free port of loopback, which it prints."""

import asyncio
import socket
import time

import uvicorn
from fastapi import FastAPI

app = FastAPI()


async def query_database():
    await asyncio.sleep(0.2)


async def query_cache():
    await asyncio.sleep(0.01)


def call_legacy_service():
    time.sleep(0.15)


@app.get("/orders")
async def orders():
    await query_cache()
    await query_database()


@app.get("/invoice")
async def invoice():
    call_legacy_service()


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
