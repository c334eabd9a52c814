import pytest

from evalapp.reports import read_results


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        (tmp_path / "t.csv").write_text("\n".join(lines), encoding="utf-8")
        return read_results(tmp_path / "t.csv", **options)

    return read
