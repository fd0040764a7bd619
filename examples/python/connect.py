"""Open a Zenoh session to a hub."""

import json

import zenoh

DEFAULT_ENDPOINT = "tcp/127.0.0.1:7447"


def connect(endpoint: str) -> zenoh.Session:
    """Connect to a hub, or to a router in front of several. A lost link is retried."""
    config = zenoh.Config()
    config.insert_json5("mode", '"client"')
    config.insert_json5("connect/endpoints", json.dumps([endpoint]))
    # Both are on by default, and join whoever answers.
    config.insert_json5("scouting/multicast/enabled", "false")
    config.insert_json5("scouting/gossip/enabled", "false")
    return zenoh.open(config)
