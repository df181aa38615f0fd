"""What stands before Alertmanager on OpenShift: TLS, and a check of the bearer token.

Arguments: its port, its certificate, its key, the file with the token that it takes, and Alertmanager's port.
"""

import http.client
import http.server
import ssl
import sys
from pathlib import Path

port, certificate, key, token_file, upstream_port = sys.argv[1:]


class Proxy(http.server.BaseHTTPRequestHandler):
    def forward(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, reply = 401, b""
        if (
            self.headers.get("authorization")
            == "Bearer " + Path(token_file).read_text()
        ):
            trusting = ssl.create_default_context(
                cafile=Path(certificate).with_name("authority.pem")
            )
            upstream = http.client.HTTPSConnection(
                "127.0.0.1", int(upstream_port), context=trusting
            )
            upstream.request(
                self.command, self.path, body, {"content-type": "application/json"}
            )
            response = upstream.getresponse()
            status, reply = response.status, response.read()
        self.send_response(status)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = forward


server = http.server.ThreadingHTTPServer(("127.0.0.1", int(port)), Proxy)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(certificate, key)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening", flush=True)
server.serve_forever()
