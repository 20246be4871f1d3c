"""YAML streams for hmilkit, loaded safely."""

import hmilkit as hk


@hk.hookimpl
def hmilkit_formats() -> list[type]:
    from hmilkit_yaml.stream import YamlFormat

    return [YamlFormat]
