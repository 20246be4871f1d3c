"""Runs the commands of the guide to folders on generated mails."""

import json
import re
import shlex
import shutil
from pathlib import Path

GUIDE = (Path(__file__).parents[2] / "docs/folders.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)


def write(name, value):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps(value))


def test_the_commands_give_what_the_guide_shows(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    mails = {n: {"subject": "minutes" if n % 2 else "you won", "links": n % 7} for n in range(1, 41)}
    kinds = {n: "ham" if n % 2 else "spam" for n in mails}
    for n, mail in mails.items():
        write(f"mail/{kinds[n]}/{n:03}.json", mail)
    for n in (1, 2):
        write(f"inbox/{n:03}.json", mails[n])
    shutil.make_archive("inbox", "zip", "inbox")
    shutil.make_archive("checked", "gztar", "mail")
    write("export.json", {"Records": [mail | {"verdict": kinds[n]} for n, mail in mails.items()]})
    Path("labels.csv").write_text("file,label\n" + "".join(f"{n:03},{n % 2 == 1}\n" for n in mails))

    results = [cli(*shlex.split(line)[1:]) for block in blocks("sh") for line in block.splitlines()]

    assert [result.returncode for result in results] == [0] * 5
    rows = [",".join(line.split(",")[:2]) for line in Path("sorted.csv").read_text().splitlines()]
    assert [row.replace('"', "") for row in rows] == blocks("csv")[0].splitlines()
    assert re.search(r"accuracy +1\.0000", results[3].stdout)
    assert blocks("output")[0] in results[4].stderr
