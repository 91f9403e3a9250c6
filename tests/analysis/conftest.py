import json

import pytest

from hyt_service.cli import main


@pytest.fixture
def fit(tmp_path, capsys):
    """Gives the JSON, or the error."""

    def run(text, *flags, name="table.csv"):
        (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        code = main(["fit", str(path), "--json", *flags])
        out, error = capsys.readouterr()
        return error if code else json.loads(out)

    return run
