"""Generated network scans of home devices, for the demo, the examples and the tests."""

from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple
from uuid import UUID


class _Device(NamedTuple):
    ports: tuple[int, ...]
    makers: tuple[str, ...]
    products: tuple[str, ...]
    roles: tuple[str, ...]
    announcements: tuple[str, ...]


_DEVICES = {
    "PRINTER": _Device(
        (515, 631, 9100), ("Inkwell", "Northway"), ("Laser", "Office Jet"), ("Printer",), ("ipp",)
    ),
    "CAMERA": _Device((554, 8000, 8554), ("Owlet", "Northway"), ("Dome", "Door Cam"), ("Basic",), ("rtsp",)),
    "TV": _Device(
        (7000, 8008, 8060), ("Lumen", "Quartz"), ("Panel", "Vision"), ("MediaRenderer",), ("cast",)
    ),
    "SPEAKER": _Device(
        (1400, 7000, 8008), ("Quartz", "Timbre"), ("Sound Bar", "One"), ("MediaRenderer",), ("raop", "cast")
    ),
    "STORAGE": _Device(
        (139, 445, 2049), ("Cellar", "Northway"), ("Vault", "Disk Box"), ("MediaServer",), ("smb",)
    ),
    "ROUTER": _Device(
        (53, 67, 7547), ("Northway", "Owlet"), ("Mesh", "Gateway"), ("WANDevice", "Basic"), ("http",)
    ),
}
_COMMON_PORTS = (22, 80, 443, 1900, 5353, 8080)
_MAKERS = sorted({maker for device in _DEVICES.values() for maker in device.makers})


def generate_scans(count: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Scans with open ports, UPnP and SSDP replies, mDNS names, and the label `device_class`."""
    rng, classes = Random(seed), list(_DEVICES)
    for _ in range(count):
        name = rng.choice(classes)
        yield _scan(_DEVICES[name], rng) | {
            "device_class": name,
            "device_id": str(UUID(int=rng.getrandbits(128))),
        }


def _scan(device: _Device, rng: Random) -> dict[str, Any]:
    maker, ip = rng.choice(device.makers), f"192.168.{rng.randrange(3)}.{rng.randrange(2, 255)}"
    ports = [port for port in (*device.ports, *_COMMON_PORTS) if rng.random() < 0.5]
    ports += [rng.randrange(1024, 65536) for _ in range(rng.randrange(3))]
    scan: dict[str, Any] = {
        "mac": bytes([2, 16, 7 * _MAKERS.index(maker), *rng.randbytes(3)]).hex(":"),
        "ip": ip,
        "services": [
            {"port": port, "protocol": "udp" if port in (53, 67, 1900, 5353) else "tcp"}
            for port in sorted(ports)
        ],
    }
    if rng.random() < 0.4:
        scan["upnp"] = [
            {
                "model_name": f"{rng.choice(device.products)} {rng.choice('ABCX')}{rng.randrange(100, 999)}",
                "manufacturer": maker,
                "device_type": f"urn:schemas-upnp-org:device:{rng.choice(device.roles)}:1",
                "services": [
                    f"urn:upnp-org:serviceId:{each}" for each in ("Status", "Control") if rng.random() < 0.6
                ],
            }
            for _ in range(rng.randint(1, 2))
        ]
    if rng.random() < 0.3:
        server = f"Linux/{rng.randint(3, 6)}.{rng.randrange(20)} UPnP/1.0 {maker}"
        location = f"http://{ip}:{rng.choice(device.ports)}/description.xml"
        scan["ssdp"] = [{"nt": "upnp:rootdevice", "location": location, "server": server}]
    if rng.random() < 0.3:
        scan["mdns_services"] = [f"_{rng.choice((*device.announcements, 'http'))}._tcp.local."]
    return scan
