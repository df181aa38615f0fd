"""Prints Salve's decisions and outcomes from NATS, and goes on where it stopped.

Needs Python 3.11 and `pip install nats-py`.
Usage: subscriber.py NATS_URL [--fleet NAME] [--name CONSUMER]
"""

import argparse
import asyncio
import json
import os
from typing import Any

import nats
from nats.js.api import ConsumerConfig


def handle(event: dict[str, Any]) -> None:
    """An event can come twice. Anything that must happen once should be keyed by event["id"]."""
    data = event["data"]
    if event["type"] in ("dev.salve.decision", "dev.salve.outcome"):
        line = {
            "id": event["id"],
            "cluster": data["cluster"],
            "target": data["target"]["name"],
            "what": data.get("verdict") or data["result"],
            "message": data["message"],
        }
        print(json.dumps(line), flush=True)


async def follow(url: str, fleet: str, name: str) -> None:
    connection = await nats.connect(
        url.split(","),
        user=os.environ.get("SALVE_NATS_USER"),
        password=os.environ.get("SALVE_NATS_PASSWORD"),
        # The subscriber's permissions allow replies on this prefix only.
        inbox_prefix="_INBOX_subscriber",
        max_reconnect_attempts=-1,
    )
    # The server remembers a durable consumer's place. One unacknowledged event at a time keeps the order.
    subscription = await connection.jetstream().pull_subscribe(
        f"salve.{fleet}.>",
        durable=name,
        stream=f"salve-{fleet}-feed",
        config=ConsumerConfig(max_ack_pending=1),
    )
    while True:
        try:
            messages = await subscription.fetch(timeout=5)
        except TimeoutError:
            continue
        for message in messages:
            handle(json.loads(message.data))
            await message.ack()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--fleet", default="default")
    parser.add_argument("--name", default="example", help="the durable consumer")
    arguments = parser.parse_args()
    asyncio.run(follow(arguments.url, arguments.fleet, arguments.name))
