"""The gateway's HTTP client: verified TLS, and the operator's proxy and certificate authorities."""

import ssl
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import truststore

CONNECT_TIMEOUT_SECONDS = 30


def create_session() -> aiohttp.ClientSession:
    # trust_env stays off, since it would also send credentials from ~/.netrc.
    return aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("User-Agent", "Content-Type"),
    )


@cache
def create_tls_context(ca_files: tuple[str, ...]) -> ssl.SSLContext:
    """Return a context that trusts the system's certificate authorities and those in `ca_files`."""
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for ca_file in ca_files:
        context.load_verify_locations(ca_file)
    return context


@cache
def find_proxy_url(origin: str) -> str | None:
    """Return the operator's proxy for `origin`. Plain HTTP never uses one, which would see the credential."""
    parts = urlsplit(origin)
    proxies = getproxies()
    proxy_url = proxies.get("https") or proxies.get("all")
    is_loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not proxy_url or parts.scheme != "https" or is_loopback or proxy_bypass(parts.netloc):
        return None
    return proxy_url if "://" in proxy_url else f"http://{proxy_url}"


def describe_connection_error(error: Exception, origin: str) -> str:
    """Return a message for `error` that holds no part of the request, whose headers have the credential."""
    host = urlsplit(origin).hostname
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return (
            f"the TLS certificate of {host} is not trusted; if your network has its own certificate authority, "
            "set SSL_CERT_FILE to its PEM file"
        )
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy in HTTPS_PROXY answered HTTP {error.status} for {host}"
    if isinstance(error, aiohttp.ClientConnectorError):
        return f"cannot connect to {error.host}:{error.port} ({error.strerror or type(error.os_error).__name__})"
    return f"the connection to {host} failed ({type(error).__name__})"
