"""A first `.h5i-tui.toml`, guessed from a repository's files. Nothing in the repository is run."""

import re
from pathlib import Path

import tomlkit

from h5i_tui.errors import BadInput
from h5i_tui.sandbox.recipes import Recipe, is_manifest, recipes_for
from h5i_tui.settings.project import PROJECT_FILE

_POSTGRES = """\
[services.postgres]
command = '''
PATH="$PATH:$(ls -d /usr/lib/postgresql/*/bin 2>/dev/null | tail -n 1)"
initdb -D "$DATA" -U postgres -A trust -E UTF8 --no-sync >/dev/null &&
exec postgres -D "$DATA" -p "$PORT" -k "" -F
'''
ready = 'psql -c "select 1"'
[services.postgres.env]
PGHOST = "127.0.0.1"
PGPORT = "$PORT"
PGUSER = "postgres"
DATABASE_URL = "postgresql://postgres@127.0.0.1:$PORT/postgres"
"""
_REDIS = """\
[services.redis]
command = 'redis-server --port "$PORT" --bind 127.0.0.1 --dir "$DATA" --save ""'
env = { REDIS_URL = "redis://127.0.0.1:$PORT" }
"""
_SERVICES = {_POSTGRES: r'psycopg|asyncpg|"pg"|tokio-postgres|jackc/pgx', _REDIS: r"\b(io)?redis\b"}
_TEMPLATE = """\
# What this project needs inside a sandbox. `h5i-tui doctor` tries it out.

# Installs dependencies, with access to package registries. It runs once a run, and again
# for a candidate that changes a manifest or a lock file.
{setup}

# Tests a candidate, with no network and no credentials. Build steps belong here.
{verify}

# Untracked files that the tests need. Dependency folders and .env come by themselves.
# files = ["config/local.yml"]

# Servers to start inside each sandbox. Each has its own $PORT and $DATA folder.
{services}"""


def write_project_file(root: Path, *, force: bool = False) -> Path:
    path = root / PROJECT_FILE
    if (path.exists() or path.is_symlink()) and not force:
        raise BadInput(f"{path} is there already.", remedy="Edit it, or replace it with --force.")
    text = _draft(root)
    path.unlink(missing_ok=True)
    path.write_text(text)
    return path


def _draft(root: Path) -> str:
    names = [path.name for path in root.iterdir()]
    make_test = "make test" if re.search(r"(?m)^test:", _text(root / "Makefile")) else ""
    found = recipes_for(names)
    if not (found or make_test) and any(root.glob("test*/test_*.py")):
        found = recipes_for(["setup.py"])  # Python with no manifest is tested in the same way.
    recipes = [_fitted(recipe, root) for recipe in found]
    verify = " && ".join(recipe.verify for recipe in recipes) or make_test
    # Lock files also name what dependencies could optionally use.
    declared = "".join(
        _text(root / name) for name in names if is_manifest(name) and "lock" not in name
    )
    services = [table for table, sign in _SERVICES.items() if re.search(sign, declared)]
    return _TEMPLATE.format(
        setup=_setting("setup", " && ".join(recipe.setup for recipe in recipes), "make deps"),
        verify=_setting("verify", verify, "make test"),
        services="\n".join(services) or re.sub(r"(?m)^(?=.)", "# ", _REDIS),
    )


def _fitted(recipe: Recipe, root: Path) -> Recipe:
    if recipe.program == "pnpm" and '"test"' not in _text(root / "package.json"):
        return recipe._replace(verify="pnpm --recursive test")
    if recipe.verify.endswith("pytest") and _tests_only_one_folder(root):
        recipe = recipe._replace(verify=f"{recipe.verify} tests")
    if recipe.program != "pip":
        return recipe
    extras = re.findall(r"^(tests?|dev) *= *\[", _extras(root), re.MULTILINE)
    wanted = [f"-r {path.name}" for path in sorted(root.glob("*requirements*.txt"))]
    if (
        re.search(r"^\[project\]", _text(root / "pyproject.toml"), re.M)
        or (root / "setup.py").exists()
    ):
        wanted.append(f'-e ".[{",".join(extras)}]"' if extras else "-e .")
    install = " ".join([".venv/bin/python -m pip install -q pytest", *wanted])
    return recipe._replace(
        setup=f"{{ test -x .venv/bin/python || python3 -m venv .venv; }} && {install}"
    )


def _tests_only_one_folder(root: Path) -> bool:
    """Whether the project's own automation keeps pytest to `tests`."""
    scripts = (root / "tox.ini", root / "Makefile", *root.glob(".github/workflows/*"))
    sign = r"(?m)py\.?test .*(?<= )tests/?( |$)|cd tests/? *&& .*py\.?test|^changedir *= *tests/?$"
    return (root / "tests").is_dir() and any(re.search(sign, _text(path)) for path in scripts)


def _extras(root: Path) -> str:
    after = _text(root / "pyproject.toml").partition("[project.optional-dependencies]")[2]
    return after.partition("\n[")[0]


def _setting(name: str, command: str, example: str) -> str:
    return tomlkit.dumps({name: command}).strip() if command else f'# {name} = "{example}"'


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""
