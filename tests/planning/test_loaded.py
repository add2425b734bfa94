"""Which files count as a user's code once a process has run them."""

from deqlab.planning import loaded


def test_the_code_that_torch_compile_generates_is_not_the_users(tmp_path, monkeypatch):
    hooks = []
    # A real audit hook could never be removed.
    monkeypatch.setattr(loaded.sys, "addaudithook", hooks.append)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "kernels"))
    watch = loaded.Watch()
    for file in (tmp_path / "mine.py", tmp_path / "kernels" / "fused.py"):
        file.parent.mkdir(exist_ok=True)
        file.write_text("x = 1\n")
        hooks[0]("exec", (compile("x = 1", file, "exec"),))
    assert list(watch.files) == ["mine.py"]
