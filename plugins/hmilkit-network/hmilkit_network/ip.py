"""IPv4 and IPv6 addresses, by their prefixes."""

import re
from dataclasses import dataclass
from ipaddress import ip_interface
from typing import Any, ClassVar

import hmilkit as hk
from hmilkit_network.claims import END, address_claim, matching
from hmilkit_network.parts import PartsLeaf

_OCTET = "[0-9]{1,3}"
_GROUP = "[0-9A-Fa-f]{1,4}:"
_AFTER = f"(?:/[0-9]{{1,3}})?{END}"
_IS_V4 = rf"(?=(?:{_OCTET}\.){{3}}{_OCTET}{_AFTER})"
_IS_V6 = f"(?=(?:{_GROUP}){{7}}|(?:{_GROUP}){{1,6}}:|::)"
_has_form = matching(f"{_IS_V4}|{_IS_V6}")
_NAMES_VERSION = re.compile(
    r"version|firmware|release|build|(?<![a-z])(ver|rev|fw|oid)(?![a-z])", re.IGNORECASE
)


def _prefix(octets: int, groups: int) -> str:
    """The first octets of IPv4, or the first groups of IPv6, as far as a `::`."""
    v6 = f"(?:{_GROUP}){{{groups}}}|(?:{_GROUP}){{0,{groups - 1}}}:"
    return rf"^({_IS_V4}(?:{_OCTET}\.){{{octets}}}|{_IS_V6}(?:{v6}))"


@dataclass
class IpLeaf(PartsLeaf):
    """The /8, /16 and /24 prefixes and last octet of IPv4, or the /32, /48 and /64 prefixes of IPv6."""

    name = "ip"
    patterns: ClassVar[dict[str, str]] = {
        "wide": _prefix(1, 2),
        "middle": _prefix(2, 3),
        "narrow": _prefix(3, 4),
        "host": rf"^(?:{_OCTET}\.){{3}}({_OCTET}){_AFTER}",
    }

    @classmethod
    def suitability(cls, values: hk.Values) -> hk.Suitability | None:
        claim = address_claim(values, _is_address, "IP addresses")
        return None if claim is None or _are_versions(values) else claim


def _is_address(value: Any) -> bool:
    try:
        return bool(_has_form(value) and ip_interface(value))
    except ValueError:
        return False


def _are_versions(values: hk.Values) -> bool:
    """Versions such as 1.4.0.2 are valid addresses, but their name or their small numbers tell them apart."""
    small = matching(rf"[0-9]\.[0-9]{{1,2}}\.|(?:{_OCTET}\.){{3}}0{END}")
    return bool(_NAMES_VERSION.search(values.path.rpartition(".")[2])) or values.share(small) > 0.5
