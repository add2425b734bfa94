from deqlab.engine import digests

FILES = {
    "mine/__init__.py": "",
    "mine/cell.py": '"""A cell."""\nimport torch\nfrom . import near\n\ndef f():\n    import helper\n',
    "mine/near.py": "from .deep.far import X\n",
    "mine/deep/far.py": "X = 1\n",
    "mine/unused.py": "",
    "helper.py": "",
}


def test_a_digest_follows_a_users_imports_and_only_those(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def digest(edits):
        for name, source in (FILES | edits).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(source)
        digests._read_source.cache_clear()
        return digests.code_digest(["mine.cell"])

    before = digest({})
    assert {name for name, source in FILES.items() if digest({name: source + "Y = 2\n"}) == before} == {
        "mine/unused.py"
    }
    assert digest({"mine/cell.py": "# Hm.\n" + FILES["mine/cell.py"].replace("A cell", "The cell")}) == before
    assert digest({"mine/deep/far.py": "X = 1.0\n"}) != before
