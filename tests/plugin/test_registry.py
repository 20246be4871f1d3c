"""Discovery through real entry points: broken plugins, clashes, and registration in a notebook."""

import re

import pytest

import hmilkit as hk
from tests.plugin.installing import add_distribution, run_without


def format_plugin(name, document="{}", extra=""):
    return f"""
import hmilkit as hk

class Own(hk.Format):
    name = "{name}"
    suffixes = (".{name}",)
    def read(self, stream, options):
        yield {document}

@hk.hookimpl
def hmilkit_formats():
    return [Own]
{extra}
"""


def failures(cli):
    listing = cli("plugins")
    assert listing.returncode == 0
    return "\n".join(line for line in listing.stdout.splitlines() if line.startswith("failed"))


HOOK = "import hmilkit as hk\n@hk.hookimpl\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise ImportError('no such part')", "ImportError: no such part"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('bye')", "SystemExit: bye"),
        (HOOK + "def hmilkit_formats(): raise SystemExit(3)", "hmilkit_formats: SystemExit: 3"),
        (HOOK + "def hmilkit_formats(registry): return []", "hmilkit_formats.*registry"),
        (
            HOOK + "def hmilkit_leafs(): return []",
            "unknown hook hmilkit_leafs; the hooks are .*hmilkit_leaves",
        ),
        ("def hmilkit_leafs(): return []", "unknown hook hmilkit_leafs"),
        ("def hmilkit_formats(): return []", "hmilkit_formats lacks the @hookimpl decorator"),
        (HOOK + "def hmilkit_formats(): return hk.Format", "hmilkit_formats: TypeError"),
        (HOOK + "def hmilkit_formats(): return [hk.TextInput]", "not a subclass of hmilkit.Format"),
        (HOOK + "def hmilkit_formats(): return [hk.Format]", "needs a class attribute `name`"),
        (
            HOOK + "def hmilkit_leaves(): return [type('L', (hk.Leaf,), {'name': 'l'})]",
            "define inputs, width",
        ),
        ("raise ValueError('\\x1b[2J')", r"\\x1b\[2J"),
    ],
)
def test_one_broken_plugin_is_reported_and_stops_no_other(site, cli, source, cause):
    modules = {"a_good": format_plugin("early", "{'n': 1}"), "m_bad": source, "z_good": format_plugin("late")}
    add_distribution(site, "Three_Plugins", {name: name for name in modules}, modules)
    assert list(hk.read(b"x", format="early")) == list(hk.read(b'[{"n": 1}]')) == [{"n": 1}]
    assert list(hk.read(b"x", format="late")) == [{}]
    assert re.fullmatch(f"failed +m_bad from three-plugins: .*{cause}.*", failures(cli))
    assert re.search(r"^format +late +three-plugins$", cli("plugins").stdout, re.MULTILINE)


def test_a_plugin_with_no_hooks_loads_and_is_listed(site, cli):
    add_distribution(site, "idle", {"a": "idle"}, {"idle": ""})
    assert re.search("^loaded +idle from idle: it has no hooks$", cli("plugins").stdout, re.MULTILINE)
    assert not failures(cli)


def test_one_bad_class_spares_the_others_of_its_hook(site, cli):
    add_distribution(
        site, "mixed", {"a": "mixed"}, {"mixed": format_plugin("own").replace("[Own]", "[int, Own]")}
    )
    assert list(hk.read(b"x", format="own")) == [{}]
    assert "<class 'int'> is not a subclass" in failures(cli)


def test_clashes_are_reported_and_settled_by_name(site, cli):
    for distribution, name in (("zeta", "twin"), ("alpha", "twin"), ("able", "json")):
        source = format_plugin(name, repr(distribution))
        add_distribution(site, distribution, {"a": distribution}, {distribution: source})
    assert list(hk.read(b"x", format="twin")) == ["alpha"]
    assert list(hk.read(b"[1]", format="json")) == [1]
    assert "from zeta: the format name 'twin' is taken by alpha" in failures(cli)
    assert "from able: the format name 'json' is taken by hmilkit" in failures(cli)
    assert "from able: the suffix '.json' is taken by hmilkit" in failures(cli)


def test_a_plugin_that_imports_torch_spares_a_base_install(site):
    modules = {"heavy": "import torch", "light": format_plugin("own", "7")}
    add_distribution(site, "pair", {name: name for name in modules}, modules)
    code = """
import hmilkit as hk, hmilkit.cli
print(list(hk.read(b"x", format="own")), hk.suggest_extractor(hk.infer_schema([{"a": 1.5}, {"a": 2}]))["a"])
hmilkit.cli.main()"""
    output = run_without(["torch"], code, "plugins", site=site)
    assert re.match(r"\[7\] .*NumericLeaf", output)
    assert re.search("heavy from pair: ModuleNotFoundError: .*torch", output)
    assert re.search("aggregation +.needs the 'train' extra", output)


@pytest.mark.parametrize("imported_first", [False, True])
def test_a_packaged_class_may_keep_its_register_decorator(site, cli, imported_first):
    source = format_plugin("own").replace("class Own", "@hk.register\nclass Own")
    add_distribution(site, "kept", {"a": "kept"}, {"kept": source})
    if imported_first:
        __import__("kept")
    assert list(hk.read(b"x", format="own")) == [{}]
    assert not failures(cli)


def define(own_name, document):
    @hk.register
    class Cell(hk.Format):
        name = own_name

        def read(self, stream, options):
            yield document


def test_a_notebook_cell_can_run_again_and_outranks_a_plugin_but_no_built_in(site):
    add_distribution(site, "rival", {"a": "rival"}, {"rival": format_plugin("cell")})
    for document in ("first", "second"):
        define("cell", document)
        assert list(hk.read(b"x", format="cell")) == [document]
    with pytest.raises(hk.PluginError, match="'json' is taken by hmilkit"):
        define("json", 1)


def test_registering_says_what_is_wrong(site):
    with pytest.raises(hk.PluginError, match=r"not a subclass of hmilkit\.Format or"):
        hk.register(len)
    with pytest.raises(hk.PluginError, match="needs the @dataclass decorator"):
        hk.register(type("Own", (hk.Input,), {"name": "own", "convert": len}))


@pytest.mark.parametrize("fault", [{"suitability": lambda values: 0.9}, {"fit": lambda values: 1 / 0}])
def test_a_leaf_that_fails_while_suggesting_is_passed_over(site, caplog, fault):
    numeric = hk.suggest_extractor(schema := hk.infer_schema([{"a": 1.5}, {"a": 2.5}]))["a"].leaves
    members = {"name": "eager", "suitability": lambda values: hk.Suitability(1, "mine")} | fault
    hk.register(type("Eager", (type(numeric[0]),), members))
    assert hk.suggest_extractor(schema)["a"].leaves == numeric
    assert "the leaf 'eager' failed on a" in caplog.text
