"""Put an httpx transport in the network's place, for tests on a virtual clock."""

from functools import partial

import h11
import httpx

from argus.net.wire import WireError

_TROUBLES = {httpx.ConnectError: "unreachable", httpx.ConnectTimeout: "connect_timeout"}


def in_memory(service):
    """The `transport` of an `HttpClient`."""
    return partial(_Transport, service)


class _Transport:
    def __init__(self, service, route):
        self._service, self._origin = service, route.origin

    async def open(self):
        pass

    async def exchange(self, method, message):
        server = h11.Connection(h11.SERVER)
        server.receive_data(message)
        head, body = server.next_event(), message.partition(b"\r\n\r\n")[2]
        url = httpx.URL(str(self._origin)).join(head.target.decode())
        request = httpx.Request(method, url, headers=head.headers.raw_items(), content=body)
        try:
            response = await self._service.handle_async_request(request)
        except httpx.TransportError as error:
            raise WireError(_TROUBLES.get(type(error), "broken")) from None
        self._chunks = aiter(response.stream)
        return response.status_code, response.headers.raw

    async def read(self):
        return await anext(self._chunks, b"")

    def close(self):
        pass
