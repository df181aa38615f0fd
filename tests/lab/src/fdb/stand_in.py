"""Stands in for fdbcli, or for a kubelet's exec endpoint, and hands each command to the test.

stand_in.py RELAY_PORT fdbcli ARGUMENT...
stand_in.py RELAY_PORT kubelet PORT CERTIFICATE KEY
"""

import json
import socket
import sys


def relay(port: int, pod: str, command: list[str]) -> tuple[int, str, str]:
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.sendall(json.dumps([pod, command]).encode() + b"\n")
        code, stdout, stderr = json.load(connection.makefile("rb"))
    return code, stdout, stderr


def frame(channel: int, text: str) -> bytes:
    payload = bytes([channel]) + text.encode()
    if len(payload) < 126:
        return bytes([0x82, len(payload)]) + payload
    return bytes([0x82, 127]) + len(payload).to_bytes(8, "big") + payload


def ending(code: int) -> str:
    failure = {
        "status": "Failure",
        "reason": "NonZeroExitCode",
        "message": f"exit code {code}",
    }
    return json.dumps(failure if code else {"status": "Success"})


def serve_exec(relay_port: int, port: int, certificate: str, key: str) -> None:
    # Imported here because fdbcli starts for every poll, and needs none of them.
    import base64
    import hashlib
    import http.server
    import ssl
    import urllib.parse

    class Exec(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
            """Every poll is a request, and they would bury the errors."""

        def do_GET(self) -> None:
            url = urllib.parse.urlsplit(self.path)
            pod = url.path.split("/")[3]
            code, stdout, stderr = relay(
                relay_port, pod, urllib.parse.parse_qs(url.query)["command"]
            )
            challenge = (
                self.headers["Sec-WebSocket-Key"]
                + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            )
            accept = base64.b64encode(
                hashlib.sha1(challenge.encode()).digest()
            ).decode()
            self.send_response(101)
            self.send_header("Connection", "Upgrade")
            self.send_header("Upgrade", "websocket")
            self.send_header("Sec-WebSocket-Accept", accept)
            self.send_header("Sec-WebSocket-Protocol", "v4.channel.k8s.io")
            self.end_headers()
            self.wfile.write(
                frame(1, stdout)
                + frame(2, stderr)
                + frame(3, ending(code))
                + b"\x88\x00"
            )
            self.close_connection = True

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Exec)
    server.socket = context.wrap_socket(
        server.socket, server_side=True, do_handshake_on_connect=False
    )
    server.serve_forever()


def main() -> int:
    relay_port, role, *arguments = sys.argv[1:]
    if role == "kubelet":
        serve_exec(int(relay_port), int(arguments[0]), arguments[1], arguments[2])
        return 0
    code, stdout, stderr = relay(int(relay_port), "", ["fdbcli", *arguments])
    sys.stdout.write(stdout)
    sys.stderr.write(stderr)
    return code


if __name__ == "__main__":
    sys.exit(main())
