"""hmilkit leaves for IP addresses, MAC addresses and URLs."""

import hmilkit as hk


@hk.hookimpl
def hmilkit_leaves() -> list[type]:
    from hmilkit_network.ip import IpLeaf
    from hmilkit_network.mac import MacLeaf
    from hmilkit_network.url import UrlLeaf

    return [IpLeaf, MacLeaf, UrlLeaf]
